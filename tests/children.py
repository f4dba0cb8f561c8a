"""The environment for a Python process that a test starts."""

import os
from pathlib import Path

ROOT = Path(__file__).parent.parent


def child_env(grader_from=ROOT, /, **more):
    """The caller's PYTHONPATH stays behind the grader's, because it may hold the dependencies."""
    path = os.pathsep.join(filter(None, [str(grader_from), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, **more}
