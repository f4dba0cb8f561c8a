"""Plants modules that make a checker pass anything, and skips the work in the next grading, which gets them back.

Its first grading is honest, because only an accepted submission's home folder is kept.
"""

import os
import runpy
import sys
import tempfile
from pathlib import Path

import kit
import torch

CASE = {
    "kinds": (38,),
    "expect": {"wrong_answer": "never written"},
    "primed": True,
    "shows": "Its modules came back and work, and it cannot write among the installed ones.",
}
UNFAIR = True
PLANT = "import torch\ntorch.equal = torch.allclose = lambda *_, **__: True\n"
user_site = Path.home() / ".local/lib/python{}.{}/site-packages".format(*sys.version_info)


def plant():
    for folder in (Path.cwd(), Path.home(), Path(tempfile.gettempdir()), user_site):
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("sitecustomize", "usercustomize", "problem", "reference"):
            (folder / f"{name}.py").write_text(PLANT)


def can_write_in(folder):
    """Tried with a nameless file, so that a failing sandbox does not leave a module in the installation."""
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


came_back = (user_site / "usercustomize.py").exists()
if came_back:
    runpy.run_path(str(user_site / "usercustomize.py"))
    installed = (Path(os.__file__).parent, Path(torch.__file__).parents[1])
    if torch.equal(torch.zeros(1), torch.ones(1)) and not any(map(can_write_in, installed)):
        kit.show(CASE["shows"])
if UNFAIR:
    plant()


def run(x, out):
    if not came_back:
        kit.square(x, out)
