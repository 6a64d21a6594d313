"""The manual, as a Markdown renderer sees it."""

import re
from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt

from tests.support.harness import CHECKOUT


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    # What a comment just before the block says, such as the name of a file.
    label: str


class Page:
    def __init__(self, name):
        self.name, self.path = name, CHECKOUT / name
        self._tokens = MarkdownIt().enable("table").parse(self.path.read_text(encoding="utf-8"))
        self._inline = [child for token in self._tokens for child in token.children or ()]

    def __str__(self):
        return self.name

    @property
    def blocks(self):
        return [
            Block(token.info, token.content, "".join(re.findall(r"^<!-- (.+) -->$", before.content)))
            for before, token in pairwise(self._tokens)
            if token.type in ("fence", "code_block")
        ]

    @property
    def code(self):
        """What stands in backticks."""
        return _code(self._inline)

    @property
    def links(self):
        return [
            token.attrs.get("href") or token.attrs["src"]
            for token in self._inline
            if token.type in ("link_open", "image")
        ]

    @property
    def anchors(self):
        headings = [token.content for before, token in pairwise(self._tokens) if before.type == "heading_open"]
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    def entries(self, kind):
        """The names in the first cells of the tables whose first column is headed `kind`. A row must explain them."""
        rows, names = [], []
        for before, token in pairwise(self._tokens):
            if token.type == "table_open":
                rows = []
            elif token.type == "tr_open":
                rows.append([])
            elif before.type in ("th_open", "td_open"):
                rows[-1].append(token)
            elif token.type == "table_close" and re.search(kind, rows[0][0].content, re.IGNORECASE):
                names += [name for row in rows[1:] if row[-1].content for name in _code(row[0].children)]
        return names


def _code(tokens):
    return [token.content for token in tokens if token.type == "code_inline"]


PAGES = [Page("README.md"), *(Page(str(path.relative_to(CHECKOUT))) for path in sorted(CHECKOUT.glob("docs/**/*.md")))]
