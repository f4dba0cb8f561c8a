"""An extension that is ready for ninja, and the two things by which an earlier build of it is found again.

The key is known beforehand: the flags and the sources. The inputs are known afterwards: all else that the compilers
and the linker read. Both leave out the module's name and the sandbox's paths, which often differ from run to run.
"""

import hashlib
import os
import platform
import re
import sysconfig
from collections.abc import Iterable
from pathlib import Path

import msgspec
import torch

from grader.core.building import stamp
from grader.player.building import ninja
from grader.player.building.scratch import Scratch

_SETTINGS = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")
_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
_PATH = re.compile(r"(?<!\S)-D\S+|((?<=')/[^']*(?=')|/[^\s',]+)")
"""A path in a macro is passed over, because it may end up in the library."""
_WORD = re.compile(rb"[\w+.-]+")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")
_TORCH = Path(torch.__file__).parent


class Inputs(msgspec.Struct, frozen=True, kw_only=True):
    """What a build depended on, besides its key."""

    places: list[tuple[int, str]]
    """The sandbox's files that it read, each as the number of one of the extension's roots and the way from there."""
    names: list[str]
    """A file of such a name could be found in place of one that was read, or be read with no report, as by .incbin."""
    any_header: bool
    """It failed, or asked whether a header exists. So any new one may matter."""
    digest: str = ""
    host_files: list[str]
    host_stamp: str

    @property
    def host_has_changed(self) -> bool:
        return stamp(self.host_files) != self.host_stamp


class Extension:
    """`folder` holds the build.ninja that torch or tvm-ffi wrote."""

    def __init__(self, folder: Path, scratch: Scratch) -> None:
        self.folder, self._scratch = folder, scratch
        self._script = (folder / "build.ninja").read_text(encoding="utf-8")
        self.target = folder / ninja.target_of(self._script)
        self._sources = ninja.sources_of(self._script)
        searched = (each for name in _SEARCH_PATHS for each in os.environ.get(name, "").split(os.pathsep))
        own = [each for each in searched if os.path.isabs(each) and scratch.own(Path(each))]
        self._flags = "\n".join([*ninja.settings_of(self._script), *own])
        named = (Path(each) for each in _PATH.findall(self._flags) if each)
        places = (folder, *(source.parent for source in self._sources), *named)
        self._roots = list(filter(None, map(scratch.own, places)))
        """The sandbox's folders that are searched, and its files that a flag names."""

    def key(self, version: str, installed: Iterable[str | None]) -> str:
        """`version` is that of the script's writer. Another host has the `installed` folders elsewhere."""
        name, texts = self.target.stem, [path.read_bytes() for path in self._sources]
        flags = self._flags.replace(f"-DTORCH_EXTENSION_NAME={name} ", "")
        for place in filter(None, (*installed, _TORCH, sysconfig.get_path("include"))):
            flags = flags.replace(str(place), "HOST")
        # Operators that are registered under the module's name are looked up by that name, so then it matters.
        registers = all(any(word in text for text in texts) for word in (b"TORCH_LIBRARY", b"TORCH_EXTENSION_NAME"))
        module = re.compile(rb"(PYBIND11_MODULE\s*\(\s*)" + re.escape(name.encode()) + rb"\b")
        parts = [
            version,
            sysconfig.get_config_var("EXT_SUFFIX"),
            platform.node() if "=native" in flags else "",
            self.target.name if registers else self.target.suffix,
            [os.environ.get(each) for each in _SETTINGS],
            _PATH.sub(lambda found: "OWN" if found[1] and self._scratch.own(Path(found[1])) else found[0], flags),
            [(path.suffix, module.sub(rb"\1", text)) for path, text in zip(self._sources, texts, strict=True)],
        ]
        return _digest(repr(parts).encode())

    def inputs(self, *, failed: bool, portable: bool) -> Inputs:
        """Once ninja has run. A `portable` build is for another host, whose own files would never match."""
        outputs = ninja.outputs_of(self._script)
        read = ninja.files_read(self.folder, outputs)
        # Torch's files are the most by far, and its version stands for them.
        own = {path: self._scratch.own(path) for path in read if not path.is_relative_to(_TORCH) and path.is_file()}
        files = {path for path in (*own.values(), *self._roots) if path and path.is_file()}
        files = {path for path in files if not path.resolve().is_relative_to(_TORCH)}
        texts = [data for path in (*self._sources, *files) if not _is_linked(data := path.read_bytes())]
        words = {os.fsdecode(word) for text in (*texts, self._flags.encode()) for word in _WORD.findall(text)}
        libraries = {f"lib{word[2:]}{suffix}" for word in words if word[:2] == "-l" for suffix in (".so", ".a")}
        mentioned = {word for word in words if "." in word} | libraries
        names = (mentioned - {*outputs, *(path.name for path in self._sources)}) | {path.name for path in read}
        host = sorted(str(path) for path in own if not (portable or own[path]))
        inputs = Inputs(
            places=sorted(map(self._place, files)),
            names=sorted(names),
            any_header=failed or any(b"__has_include" in text for text in texts),
            host_files=host,
            host_stamp=stamp(host),
        )
        return msgspec.structs.replace(inputs, digest=self._state(inputs))

    def is_unchanged(self, inputs: Inputs) -> bool:
        return self._state(inputs) == inputs.digest

    def _state(self, inputs: Inputs) -> str:
        """A digest of the sandbox's files that `inputs` describes, as they are now."""
        names, files = set(inputs.names), list(self._scratch.files())
        anywhere = {path: _contents(path) for path in files if path.name in names}
        headers = [path for path in files if inputs.any_header and path.suffix in _HEADERS]
        under = {
            root: sorted(
                (str(path.relative_to(root)), anywhere.get(path) or _contents(path))
                for path in {*anywhere, *headers}
                if path.is_relative_to(root)
            )
            for root in set(self._roots)
        }
        roots = dict(enumerate(self._roots))
        parts = [
            [root in roots and _contents(roots[root] / way) for root, way in inputs.places],
            [under[root] for root in self._roots],
            sorted({(path.name, digest) for path, digest in anywhere.items()}),
        ]
        return _digest(repr(parts).encode())

    def _place(self, path: Path) -> tuple[int, str]:
        ways = [(number, os.path.relpath(path, root)) for number, root in enumerate(self._roots)]
        usable = (each for each in ways if each[1] == "." or self._roots[each[0]].is_dir())
        return min(usable, key=lambda each: (each[1].count("../"), len(each[1])), default=(0, str(path)))


def _is_linked(data: bytes) -> bool:
    return data.startswith((b"\x7fELF", b"!<arch>"))


def _contents(path: Path) -> str:
    return _digest(path.read_bytes()) if path.is_file() else ""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
