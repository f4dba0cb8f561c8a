"""A submission as bytes, read once: what is hashed is exactly what is graded. Nothing here runs or parses its code."""

import codecs
import hashlib
import io
import os
import tokenize
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from grader.core.files import MIB, StrPath, TooLarge, explained, read_file, without_bom
from grader.core.languages import LANGUAGES, LIBRARY, PYTHON, SOLUTION, Language, language_of
from grader.core.problem import digest_files
from grader.core.text import one_line, valid
from grader.errors import UsageError

MAIN = PYTHON.main
MAX_FILE_BYTES = 8 * MIB
MAX_FOLDER_BYTES = 256 * MIB
MAX_ENTRIES = 4096
MAX_DEPTH = 16
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 1024
_SINGLE_FILES = {each.main: each for each in LANGUAGES.values()}
_MAINS = {MAIN: PYTHON, "__init__.py": PYTHON, **_SINGLE_FILES, "solution.json": SOLUTION}
_SKIPPED = frozenset({".git", "__pycache__", "Icon\r"})
_SOURCE_SUFFIXES = tuple(suffix for each in LANGUAGES.values() for suffix in each.suffixes if each is not SOLUTION)


@dataclass(frozen=True, kw_only=True)
class Submission:
    """One file, or a folder of source or of built kernels. Make one with a `from_` method."""

    name: str
    sha256: str
    """Of a single file's exact bytes, or of a folder's `sha256sum` listing."""
    files: dict[str, bytes] = field(repr=False)
    """By relative path. A single file is `submission.py`, `submission.cu` and so on, whatever its name."""
    folder: bool
    flaw: str | None = None
    """Why this is no source at all: it is empty, binary or in the wrong encoding. Grading it gives `build_error`."""

    @classmethod
    def from_path(cls, path: StrPath) -> "Submission":
        if os.path.isdir(path):
            root = Path(os.path.realpath(path))
            return cls.from_folder(Path(os.path.abspath(path)).name or "/", read_folder(root))
        return cls.from_bytes(read_file(path, "submission", MAX_FILE_BYTES), Path(path).name)

    @classmethod
    def from_folder(cls, name: str, files: Mapping[str, bytes]) -> "Submission":
        """A folder as people make it: its only source file is its main file, whatever that is called."""
        sources = [path for path in files if path.lower().endswith(_SOURCE_SUFFIXES) and not path.startswith(".")]
        if len(sources) == 1 and "/" not in (only := sources[0]) and not files.keys() & _MAINS.keys():
            if len(files) == 1:
                return cls.from_bytes(files[only], only)
            files = {language_of(only).main if path == only else path: data for path, data in files.items()}
        return cls.from_files(name, files, folder=True)

    @classmethod
    def from_source(cls, text: str, name: str = MAIN) -> "Submission":
        """The text is stored as UTF-8, unless it is Python whose coding line names another encoding."""
        try:
            encoding = python_encoding(text.encode()).removesuffix("-sig") if language_of(name) is PYTHON else "utf-8"
            return cls.from_bytes(text.encode(encoding), name)
        except (SyntaxError, UnicodeError, LookupError) as error:
            flaw = f"The submission {one_line(name)} is not valid text: {error}."
            return replace(cls.from_bytes(text.encode(errors="surrogatepass"), name), flaw=flaw)

    @classmethod
    def from_bytes(cls, data: bytes, name: str = MAIN) -> "Submission":
        """A single file, in the language that the suffix of `name` shows."""
        return cls.from_files(name, {language_of(name).main: data})

    @classmethod
    def from_files(cls, name: str, files: Mapping[str, bytes], *, folder: bool | None = None) -> "Submission":
        """Unless `folder` says otherwise, `submission.py` or its like alone is a single file."""
        if not 0 < len(name) <= 6 * MAX_NAME_BYTES:
            raise UsageError(f"A submission's name must have from 1 to {6 * MAX_NAME_BYTES} characters.")
        files = dict(files)
        if folder or len(files) != 1 or not files.keys() <= _SINGLE_FILES.keys():
            check_files(one_line(name), files)
            if not files.keys() & _MAINS.keys() and not any(data and p.endswith(".py") for p, data in files.items()):
                raise UsageError(
                    f"The submission {one_line(name)} is empty, or has no Python file. "
                    f"A folder needs a {MAIN}, or a submission.cu, submission.cpp or submission.mojo."
                )
            return cls(name=valid(name), sha256=digest_files(files.items()), files=files, folder=True)
        ((main, data),) = files.items()
        if len(data) > MAX_FILE_BYTES:
            raise UsageError(f"The submission {one_line(name)} is over the limit of {MAX_FILE_BYTES // MIB} MiB.")
        flaw = _flaw(one_line(name), data, _SINGLE_FILES[main])
        return cls(name=valid(name), sha256=hashlib.sha256(data).hexdigest(), files=files, folder=False, flaw=flaw)

    @property
    def main(self) -> str | None:
        """The path of the main file. None for a bundle that has none at its top."""
        return next((path for path in _MAINS if path in self.files), None)

    @property
    def language(self) -> Language:
        return _MAINS[self.main or MAIN]

    @property
    def source(self) -> str:
        """The text of the main file, for its header comments. Empty for a bundle that has none at its top."""
        data = self.files[self.main] if self.main and self.language is not LIBRARY else b""
        if self.language is not PYTHON:
            return without_bom(data).decode(errors="replace").replace("\r\n", "\n")
        try:
            return decode_python(data)
        except (SyntaxError, UnicodeError, LookupError):
            return ""


def python_encoding(data: bytes) -> str:
    encoding = tokenize.detect_encoding(io.BytesIO(data.decode(errors="replace").encode()).readline)[0]
    if codecs.lookup(encoding).name in ("punycode", "idna"):  # for host names: a large file would take hours
        raise LookupError(encoding)
    return encoding


def decode_python(data: bytes) -> str:
    return data.decode(python_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")


def _flaw(name: str, data: bytes, language: Language) -> str | None:
    if language is LIBRARY:
        return None if data.startswith(b"\x7fELF") else f"The submission {name} is not a shared library for Linux."
    if language is not PYTHON:
        data = without_bom(data)
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        return f"The submission {name} is UTF-16 or UTF-32, which Python cannot load. Save it as UTF-8."
    if b"\0" in data:
        return f"The submission {name} is a binary file. Give source in UTF-8, or a folder."
    try:
        text = decode_python(data) if language is PYTHON else data.decode(errors="replace")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        return f"The submission {name} is binary, or line {line} is not {error.encoding} text. Save it as UTF-8."
    except (SyntaxError, UnicodeError, LookupError):
        return f"The coding line of the submission {name} does not fit it. Save it as UTF-8."
    return None if text.strip() else f"The submission {name} is empty."


def check_files(name: str, files: Mapping[str, bytes]) -> None:
    """Raise `UsageError` unless these are within a folder's limits, and can all be written inside one folder."""
    if len(files) > MAX_ENTRIES:
        raise _over(name, f"{MAX_ENTRIES} files and folders")
    if sum(map(len, files.values())) > MAX_FOLDER_BYTES:
        raise _over(name, f"{MAX_FOLDER_BYTES // MIB} MiB")
    for path in files:
        _check_path(name, path)
        if clash := next((str(parent) for parent in PurePosixPath(path).parents if str(parent) in files), None):
            raise UsageError(f"In the submission {name}, {one_line(clash)} is both a file and a folder.")


def _check_path(name: str, path: str) -> None:
    parts = path.split("/")
    if len(parts) > MAX_DEPTH:
        raise _over(name, f"{MAX_DEPTH} levels of folders")
    if one_line(path) != path or "\\" in path:  # a line feed or a backslash would make the digest's listing ambiguous
        why = "has a control character, a backslash, or bytes that are not UTF-8"
    elif {"", ".", ".."}.intersection(parts):
        why = "is not a plain relative path"
    elif len(path.encode()) > MAX_PATH_BYTES or any(len(part.encode()) > MAX_NAME_BYTES for part in parts):
        why = "is too long"
    else:
        return
    raise UsageError(f"In the submission {name}, the file name '{one_line(path[:200])}' {why}.")


def _over(name: str, limit: str) -> UsageError:
    return UsageError(f"The submission {one_line(name)} is over a folder's limit of {limit}.")


def read_folder(root: Path) -> dict[str, bytes]:
    paths = []
    for number, path in enumerate(_walk(root, root), 1):
        if number > MAX_ENTRIES:
            raise _over(root.name, f"{MAX_ENTRIES} files and folders")
        if not path.is_dir():
            paths.append(path)
    files, room = {}, MAX_FOLDER_BYTES
    for path in sorted(paths):
        try:
            data = read_file(path, "submission's file", room)
        except TooLarge:
            raise _over(root.name, f"{MAX_FOLDER_BYTES // MIB} MiB") from None
        files[path.relative_to(root).as_posix()] = data
        room -= len(data)
    return files


def _walk(root: Path, folder: Path) -> Iterator[Path]:
    if len(folder.parts) - len(root.parts) >= MAX_DEPTH:
        raise _over(root.name, f"{MAX_DEPTH} levels of folders")
    with explained("read the submission's folder", folder), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name in _SKIPPED:
                continue
            if entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(root):
                raise UsageError(
                    f"{one_line(entry.path)} is a link that leaves the submission's folder. Put a copy in its place."
                )
            is_folder = entry.is_dir()
            yield Path(entry)
            if is_folder:
                yield from _walk(root, Path(entry))
