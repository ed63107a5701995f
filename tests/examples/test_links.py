"""Every relative link in the manual leads to a file that exists, and to a heading that it has."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """The anchors that GitHub gives the page's headings. It numbers a heading that comes again."""
    tokens, seen = blocks(page), Counter()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def links(page):
    """Each relative link or image: its address, its file and its anchor."""
    for child in (child for block in blocks(page) for child in block.children or ()):
        address = child.attrs.get("href") or child.attrs.get("src")
        if address and not (url := urlsplit(address)).scheme:
            file = page.parent / unquote(url.path) if url.path else page
            yield address, file.resolve(), unquote(url.fragment)


def broken(page):
    found = list(links(page))
    headings = {file: set(anchors(file)) for file in {f for _, f, anchor in found if anchor and f.is_file()}}
    return [
        address
        for address, file, anchor in found
        if not file.exists() or (anchor and anchor not in headings.get(file, ()))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert broken(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# It's `here`\n\n```sh\n# comment\n```\n\n"
        "[a](#its-here) [b](page.md#comment) ![c](gone.png) [d](https://example.com) `[e](code.md)`\n"
    )
    assert broken(page) == ["page.md#comment", "gone.png"]


def test_the_readme_leads_to_every_page():
    linked = {file for _, file, _ in links(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page.resolve() not in linked] == []
