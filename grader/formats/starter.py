"""Writes the small working problem that an author starts from."""

import os
import re
import unicodedata
from pathlib import Path

from grader.core.new_folder import new_folder
from grader.formats.find import BUNDLED
from grader.formats.native.describe import SPEC_FILE
from grader.formats.sources import read_text

_STARTER = BUNDLED / "_starter"


def write_starter(folder: Path) -> None:
    """The problem takes its name from `folder`, which must be new or empty."""
    letters = unicodedata.normalize("NFKD", os.path.basename(os.path.abspath(folder))).encode("ascii", "ignore")
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", letters.decode()).lstrip(".-")[:64] or "problem"
    with new_folder(folder, "problem"):
        for source in sorted(_STARTER.rglob("*")):
            if source.suffix in (".toml", ".py", ".md"):
                text = read_text(source)
                target = folder / source.relative_to(_STARTER)
                target.parent.mkdir(parents=True, exist_ok=True)
                named = text.replace('name = "axpy"', f'name = "{name}"') if source.name == SPEC_FILE else text
                target.write_text(named, encoding="utf-8")
