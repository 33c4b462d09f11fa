"""The manual's pages, taken apart."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


@cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def blocks(page, *languages):
    """The page's fenced code, in these languages or in any."""
    fences = [token for token in _tokens(page) if token.type == "fence" and (not languages or token.info in languages)]
    return [Block(page, fence.map[0] + 1, fence.info, fence.content) for fence in fences]


def _inline(page, *types):
    return [child for token in _tokens(page) for child in token.children or () if child.type in types]


def code_spans(page):
    return [span.content for span in _inline(page, "code_inline")]


def links(page):
    return [link.attrs.get("href") or link.attrs["src"] for link in _inline(page, "link_open", "image")]


def anchors(page):
    """The headings, as GitHub names them."""
    tokens = _tokens(page)
    headings = [tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open"]
    titles = ["".join(part.content for part in heading.children) for heading in headings]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
