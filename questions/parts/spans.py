"""A requirement such as `>=1.2,<2` as spans of versions, whatever the ecosystem."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

# A parsed version. Those of one ecosystem compare with `<` and `==` in its own order.
Version = Any


class Span(NamedTuple):
    """From `low` up to `high`, where `None` is no bound.

    A span may hold more than its requirement allows (`>1` holds 1, and `!=` leaves no hole) but
    never less, so what is true of all its versions is true of the requirement.
    """

    low: Version = None
    high: Version = None
    includes_high: bool = False

    def holds(self, version: Version) -> bool:
        return not self.is_below(version) and (self.low is None or not version < self.low)

    def is_below(self, version: Version) -> bool:
        if self.high is None:
            return False
        return bool(self.high < version or (self.high == version and not self.includes_high))


def exactly(version: Version) -> Span:
    return Span(version, version, True)


def overlap(spans: Iterable[Span]) -> Span:
    spans = list(spans)
    low = max((span.low for span in spans if span.low is not None), default=None)
    highs = [(span.high, span.includes_high) for span in spans if span.high is not None]
    return Span(low, *min(highs, default=(None, False)))


def next_release(numbers: Sequence[int], position: int) -> str:
    """For 1.2.3, this is 2 at position 0 and 1.3 at position 1."""
    return ".".join(map(str, [*numbers[:position], numbers[position] + 1]))


def caret_position(numbers: Sequence[int]) -> int:
    """`^` allows every change that keeps the first number that is not zero."""
    return next((index for index, number in enumerate(numbers) if number), len(numbers) - 1)
