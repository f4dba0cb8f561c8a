"""The languages that a submission may be in. `grader.player.languages` gives each its builder and its loader."""

from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True, kw_only=True)
class Language:
    name: str
    title: str
    suffixes: tuple[str, ...]
    compiled: bool = False
    """It runs as a shared library, which is called through the problem's C entry."""

    @property
    def main(self) -> str:
        """The name of a single file inside the sandbox, and of a folder's main file."""
        return f"submission{self.suffixes[0]}"


PYTHON = Language(name="python", title="Python", suffixes=(".py",))
LIBRARY = Language(name="library", title="a shared library", suffixes=(".so",), compiled=True)
CUDA = Language(name="cuda", title="CUDA C++", suffixes=(".cu",), compiled=True)
CPP = Language(name="cpp", title="C++", suffixes=(".cpp", ".cc", ".cxx"), compiled=True)
MOJO = Language(name="mojo", title="Mojo", suffixes=(".mojo",), compiled=True)
SOLUTION = Language(name="solution", title="a solution's JSON", suffixes=(".json",))

LANGUAGES = {each.name: each for each in (PYTHON, LIBRARY, CUDA, CPP, MOJO, SOLUTION)}
"""A folder that has the main files of several is in the first of them."""


def language_of(file_name: str) -> Language:
    """By its suffix. Any other name is Python's."""
    suffix = PurePosixPath(file_name).suffix.lower()
    return next((each for each in LANGUAGES.values() if suffix in each.suffixes), PYTHON)
