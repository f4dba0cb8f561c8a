"""The manual's pages, and their parser."""

from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin

from tests.children import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
MARKDOWN = MarkdownIt("commonmark").enable("table").use(anchors_plugin, max_level=6)


def name_of(page):
    return str(page.relative_to(ROOT))


def tokens_of(page):
    blocks = MARKDOWN.parse(page.read_text(encoding="utf-8"))
    return [each for block in blocks for each in block.children or [block]]
