"""What a reader gets from Markdown, by GitHub's own parser and a browser's rules for HTML.

It shares no code with the cleaner. GitHub's later steps are not public, so its rules for mentions
and tags are modelled here on those of the html-pipeline library.
"""

import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import urljoin, urlsplit
from xml.etree.ElementTree import Element

import cmarkgfm
import html5lib
from cmarkgfm.cmark import Options

HOME = "https://github.com/owner/name/"
EXTENSIONS = ["autolink", "strikethrough", "table", "tagfilter", "tasklist"]
# GitHub keeps these, or at least shows what they hold.
SHOWN = """
    a abbr b bdo big blockquote br caption center cite code col colgroup dd del details dfn div
    dl dt em figcaption figure font h1 h2 h3 h4 h5 h6 hr i img input ins kbd li mark ol p picture
    pre q rt ruby s samp section small source span strike strong sub summary sup table tbody td
    tfoot th thead time tr tt u ul var wbr
"""
INLINE = {"a", "b", "br", "del", "em", "i", "span", "strong", "sub", "sup"}
MENTION = re.compile(
    r"(?:^|\W)@(?>[a-z0-9][a-z0-9-]*)(?=\.+\W|\.+$|[^\w.]|$)", re.ASCII | re.IGNORECASE
)
KEYWORD = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)"
CLOSING = re.compile(
    KEYWORD + r":?\s+(?:[\w./-]*#|gh-|http\S+/(?:issues|pull)/)\d", re.ASCII | re.IGNORECASE
)


class Page:
    def __init__(self, markdown: str) -> None:
        options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
        self.html: str = cmarkgfm.markdown_to_html_with_extensions(markdown, options, EXTENSIONS)
        self.root: Element = html5lib.parseFragment(self.html, namespaceHTMLElements=False)

    def acts(self, hosts: list[str]) -> set[str]:
        """The ways in which it can act on a reader. With no `hosts`, all are allowed."""
        found = set()
        for element in self.root.iterfind(".//*"):
            if not isinstance(element.tag, str):
                found |= {"comment"} if (element.text or "").strip() else set()
            elif element.tag not in SHOWN.split() or "hidden" in element.attrib:
                found.add("tag")
            urls = [element.get("href"), element.get("src"), *element.get("srcset", "").split(",")]
            if not all(may_link(url, hosts) for url in urls if url):
                found.add("link")
        if any(MENTION.search(text) for text in texts(self.root, {"a", "code", "pre"})):
            found.add("mention")
        words = "".join(texts(self.root, {"code", "pre"}, "\0"))
        if CLOSING.search(words):
            found.add("keyword")
        words = "".join(texts(self.root, set()))
        for before, c, after in re.findall(r"(?=(.)([^\0-~])(.))", f" {words} ", re.DOTALL):
            if unicodedata.category(c) == "Cf" and (before + after).isascii():
                found.add("invisible")
        return found

    def look(self) -> str:
        """Its HTML, without what nobody sees and what defusing a mention or a keyword changes."""
        html = re.sub(r"<!--.*?-->", "", self.html, flags=re.DOTALL).replace("＠", "@")
        html = re.sub(f"(?i)({KEYWORD}) issue", r"\1", html)
        html = "".join(c for c in html if c.isascii() or unicodedata.category(c) != "Cf")
        parts = re.split(r"(<pre.*?</pre>)", html, flags=re.DOTALL)
        parts[::2] = [
            re.sub(r" ?(</?(?:p|h\d|li|td)>) ?", r"\1", " ".join(p.split())) for p in parts[::2]
        ]
        return "".join(parts)


def texts(element: Element, skipped: set[str], between_blocks: str = "") -> Iterator[str]:
    yield element.text or ""
    for child in element:
        edge = "" if child.tag in INLINE or not isinstance(child.tag, str) else between_blocks
        yield edge
        if isinstance(child.tag, str) and child.tag not in skipped:
            yield from texts(child, skipped, between_blocks)
        yield edge
        yield child.tail or ""


def may_link(url: str, hosts: list[str]) -> bool:
    try:
        whole = urljoin(HOME + "issues/1", url.strip(" \t\r\n").replace("\\", "/"))
        parts = urlsplit(whole)
    except ValueError:
        return False
    if parts.scheme in ("mailto", "xmpp"):
        return not parts.query
    if re.fullmatch(r"(?!https?:|ftp:)[\w.+-]+::[^/%?@]*", url):  # GitHub drops a path in code.
        return True
    if whole == "http://www":  # What GitHub makes of a sentence that ends in "www." is no site.
        return True
    is_allowed = not hosts or parts.hostname in hosts or whole.startswith(HOME)
    return parts.scheme in ("http", "https", "ftp") and is_allowed and "@" not in parts.netloc
