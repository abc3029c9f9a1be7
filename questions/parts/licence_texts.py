"""Recognises the text of the common licences, however it is wrapped or marked up."""

from __future__ import annotations

import re

MIT_GRANT = "permission is hereby granted free of charge to any person obtaining a copy of"
MIT_RIGHTS = "without restriction including without limitation the rights to use copy modify merge"
ISC_GRANT = "permission to use copy modify and (or )?distribute this software for any purpose with"
BSD_GRANT = (
    "redistribution and use in source and binary forms with or without modification are permitted"
    " provided that the following conditions are met … redistributions of source code must retain"
    " … redistributions in binary form must reproduce … provided with the distribution"
)
BSD_END = "this software is provided … possibility of such damage"
END_OF_TERMS = "end of terms and conditions"

# By SPDX identifier: the most words that the licence has, and its phrases from first to last.
LICENCE_TEXTS = {
    "MIT": (
        170,
        (
            f"{MIT_GRANT} … {MIT_RIGHTS} … subject to the following conditions the above copyright"
            " … portions of the software the software is provided … dealings in the software"
        ),
    ),
    "MIT-0": (
        140,
        f"{MIT_GRANT} … {MIT_RIGHTS} … to do so the software is … dealings in the software",
    ),
    "ISC": (
        120,
        (
            f"{ISC_GRANT} or without fee is hereby granted provided that the above copyright notice"
            " … appear in all copies the software is … performance of this software"
        ),
    ),
    "0BSD": (
        105,
        f"{ISC_GRANT} or without fee is hereby granted the … performance of this software",
    ),
    "BSD-2-Clause": (195, f"{BSD_GRANT} {BSD_END}"),
    "BSD-3-Clause": (
        235,
        f"{BSD_GRANT} (3 )?(neither|the names?) … endorse or promote … permission {BSD_END}",
    ),
    "Apache-2.0": (
        1450,
        (
            "apache license version 2 0 january 2004"
            f" … any such warranty or additional liability( {END_OF_TERMS})?"
        ),
    ),
    "MPL-2.0": (2440, "mozilla public license version 2 0 1 … defined by the mozilla … v 2 0"),
    "EPL-2.0": (2170, "eclipse public license v 2 0 the … notices of copyright ownership"),
    "GPL-2.0": (2560, f"gnu general public license version 2 june 1991 … {END_OF_TERMS}"),
    "GPL-3.0": (5300, f"gnu general public license version 3 29 june 2007 … {END_OF_TERMS}"),
    "AGPL-3.0": (5280, f"gnu affero general public license version 3 19 november … {END_OF_TERMS}"),
    "LGPL-2.0": (3900, f"gnu library general public license version 2 june 1991 … {END_OF_TERMS}"),
    "LGPL-2.1": (4100, f"gnu lesser general public license version 2 1 february … {END_OF_TERMS}"),
    "LGPL-3.0": (
        1260,
        "gnu lesser general public license version 3 29 june … choose that version for the library",
    ),
    "Unlicense": (205, "this is free and unencumbered software … dealings in the software"),
    "CC0-1.0": (1100, "cc0 1 0 universal … statement of purpose … this cc0 or use of the work"),
    "BSL-1.0": (220, "boost software license version 1 0 … dealings in the software"),
    "Unicode-3.0": (330, "unicode license v3 … written authorization of the copyright holder"),
    "Zlib": (135, "this software is provided as is without any … from any source distribution"),
}
APACHE_NOTICE = "licensed under the apache license version 2 0 … limitations under the license"
# Advice that follows a licence, and is no part of its terms.
APPENDICES = [
    (220, "appendix how to apply the apache license … limitations under the license"),
    (520, "how to apply these terms to your new … (instead of this license|all there is to it)"),
    (450, "how to apply these terms to your new … follow the gnu agpl"),
]
# Beside a licence there is room for a title and a sentence or two, but not for further terms.
MAX_OTHER_WORDS = 50
FURTHER_TERMS = re.compile(
    r"\b(\w*commercial\w*|commons clause|except\w*|restrict\w*|prohibit\w*|must|shall|may not"
    r"|only|proprietary|enterprise|additional|condition)\b"
)


def cut_out(words: str, most: int, phrases: str) -> str:
    """`words` without each passage that has these phrases and at most `most` words."""
    opening, *rest = (re.compile(phrase) for phrase in phrases.split(" … "))
    for start in reversed(list(opening.finditer(words))):
        found: re.Match[str] | None = start
        for phrase in rest:
            found = found and phrase.search(words, found.end())
        if found and words.count(" ", start.start(), found.end()) < most:
            words = words[: start.start()] + words[found.end() :]
    return words


def licences_in(text: str) -> tuple[set[str], bool]:
    """The licences whose text is here, and whether they account for all of it."""
    text = re.sub(r"(?im)^\W*(copyright|\(c\)|©)(?=.*(\d{4}|\(c\)|©)).{0,100}$", "", text)
    words = " ".join(re.findall(r"[a-z\d]+", text.lower()))
    for appendix in APPENDICES:
        words = cut_out(words, *appendix)
    names = set()
    for name, passage in [*LICENCE_TEXTS.items(), ("Apache-2.0", (90, APACHE_NOTICE))]:
        if (rest := cut_out(words, *passage)) != words:
            names.add(name)
            words = rest
    is_whole = len(words.split()) <= MAX_OTHER_WORDS and not FURTHER_TERMS.search(words)
    return names, bool(names) and is_whole
