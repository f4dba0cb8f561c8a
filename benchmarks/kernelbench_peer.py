"""What it takes to run KernelBench's own evaluator from a checkout."""

import importlib.util
import os
import re
from pathlib import Path

import click

CHECKOUT = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
KERNEL_FILE = re.compile(r"level_(\d+)_problem_(\d+)_sample_(\d+)_kernel\.py")
UNUSED_CLIENTS = ("modal", "litellm", "openai", "dotenv")
"""The evaluator imports these, and never calls them on a local GPU. Stand-ins only make it start sooner."""
STAND_IN = "import sys\nfrom unittest.mock import MagicMock\n\nsys.modules[__name__] = MagicMock()\n"


def environment_of_peer(checkout, work):
    """The variables to add. `work` is an empty folder, or one of the caller's own."""
    (work / "stand-ins").mkdir()
    for name in UNUSED_CLIENTS:
        if importlib.util.find_spec(name) is None:
            (work / "stand-ins" / f"{name}.py").write_text(STAND_IN)
    folders = [checkout / "src", work / "stand-ins", *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    return {"PYTHONPATH": os.pathsep.join(map(str, folders)), "TRITON_CACHE_DIR": str(work / "triton")}
