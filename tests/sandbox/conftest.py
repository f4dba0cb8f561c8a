import os
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def folder():
    """Open to every user, unlike pytest's own."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)
