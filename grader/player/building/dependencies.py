"""Reads the list of files that a compiler read, which `-MD` has it write as a rule for make."""

import os
import re
from pathlib import Path

_NAME = re.compile(r"(?:\\[ #]|\S)+")


def prerequisites(rule_file: Path) -> list[str]:
    """The source comes first. There are none if the compiler gave up before it wrote the file."""
    rules = os.fsdecode(rule_file.read_bytes()) if rule_file.is_file() else ""
    names = _NAME.findall(rules.replace("\\\n", " ").partition("\n")[0].partition(": ")[2])
    return [name.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$") for name in names]
