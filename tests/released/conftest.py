"""Each folder named for a release holds what that release made (see make.py). Commit 41045f9 signed as 0.1.0 too.

These tests use only the public API and the `grade` command, so moving internal modules must not change them.
"""

import json
import shutil
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/offered.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def released(request, tmp_path, monkeypatch):
    """Works in a copy of a release's folder, and gives its digests and what its commands answered."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    for key in tmp_path.glob("*.pem"):
        key.chmod(0o600)  # As it was made. Git does not keep that.
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("offered.json").read_text())
