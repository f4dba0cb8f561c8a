"""Each folder named for a version holds what that release made (see make.py). Every test runs on each of them.

These tests use only the public API and the `grade` command, so moving internal modules must not change them.
"""

import json
import shutil
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/offered.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def released(request, tmp_path, monkeypatch):
    """Works in a copy of a release's folder, and gives the listing of what it offered."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    for key in tmp_path.glob("*.pem"):
        key.chmod(0o600)  # As it was made. Git does not keep that.
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("offered.json").read_text())
