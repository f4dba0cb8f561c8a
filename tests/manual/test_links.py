"""The manual's relative links and anchors resolve."""

import re
from urllib.parse import unquote, urlsplit

import pytest

from tests.manual.pages import MARKDOWN, PAGES, name_of


def attributes(page, names):
    return re.findall(rf'<\w+ (?:{names})="([^"]*)"', MARKDOWN.render(page.read_text(encoding="utf-8")))


def broken_links(page):
    def resolves(url):
        target = page.parent / unquote(url.path) if url.path else page
        return target.exists() and (not url.fragment or unquote(url.fragment) in attributes(target, "id"))

    return [link for link in attributes(page, "href|src") if not (url := urlsplit(link)).scheme and not resolves(url)]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_missing_file_image_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text("## The `grade` command's flags\n\n```sh\n# comment\n```\n")
    good = "[a](other.md#the-grade-commands-flags) [b](#top) [c](https://example.org/#x) `[d](code.md)`"
    bad = ["gone.md", "other.md#comment", "#bottom", "gone.png"]
    page = tmp_path / "page.md"
    page.write_text("# Top\n\n{} [e]({}) [f]({}) [g]({}) ![h]({})\n".format(good, *bad))
    assert broken_links(page) == bad
