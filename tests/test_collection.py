"""A test that pytest never finds cannot fail."""

import fnmatch
from pathlib import Path


def test_no_folder_of_tests_is_skipped(pytestconfig):
    top = Path(__file__).parent
    folders = {name for path in top.rglob("test_*.py") for name in path.relative_to(top).parent.parts}
    skipped = [name for pattern in pytestconfig.getini("norecursedirs") for name in fnmatch.filter(folders, pattern)]
    assert folders and skipped == []
