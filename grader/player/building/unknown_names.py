"""Shows by the preprocessor alone that errors met with stand-ins for torch's headers are those of the build as written.

Most sources that fail use a name which nothing declares. If the whole headers never spell it, and leave the source's
own code as the stand-ins did, they cannot declare it either. That takes a second to see, and compiling twenty.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from grader.player.building.diagnostics import error_lines

_UNKNOWN = re.compile(
    r"""
    error:\ (?: identifier\ "(\w+)"\ is\ undefined$ | namespace\ "[\w:]+"\ has\ no\ member\ "(\w+)"$   # nvcc
      | \W(\w+)\W\ (?:was\ not\ declared\ in\ this\ scope|is\ not\ a\ member\ of) )                    # g++
    """,
    re.VERBOSE,
)
_LINE_MARKER = re.compile(r'(?m)^# \d+ "(.*)".*\n')


def unknown_names(output: str) -> set[str]:
    """There are none unless each of the compiler's errors is about such a name."""
    found = [_UNKNOWN.search(line) for line in error_lines(output)]
    return {"".join(each.groups("")) for each in found if each} if all(found) else set()


@dataclass(frozen=True)
class Preprocessed:
    own_code: list[str]
    headers: str

    @classmethod
    def read(cls, path: Path) -> "Preprocessed":
        """The first line marker names the source."""
        _, *parts = _LINE_MARKER.split(path.read_text(encoding="utf-8", errors="replace"))
        pieces = list(zip(parts[::2], parts[1::2], strict=True))
        own = " ".join(text for file, text in pieces if file == parts[0])
        return cls(re.findall(r"\w+|\S", own), "".join(text for file, text in pieces if file != parts[0]))

    def also_lacks(self, names: set[str], with_stand_ins: "Preprocessed") -> bool:
        same_code = bool(self.own_code) and self.own_code == with_stand_ins.own_code
        return same_code and not any(name in self.headers and re.search(rf"\b{name}\b", self.headers) for name in names)
