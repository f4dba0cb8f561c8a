"""The digest by which a torch extension that was built ahead is found again.

It covers the compilers' flags and the contents of the sources and of the headers that they name. It leaves out the
module's name and all paths, which often differ from run to run.
"""

import hashlib
import os
import platform
import re
import sysconfig
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch

from grader.player.building.ninja import sources_of
from grader.player.building.scratch import Scratch

_SETTINGS = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")
_FLAGS = re.compile(r"(?m)^(?:cxx|nvcc|\w*flags) = .*$")
_PATH = re.compile(r"(?<=')/[^']*(?=')|/[^\s',]+")
_FILE_NAME = re.compile(rb"[\w+-]+(?:\.[\w+-]+)+")


def extension_key(ninja: str, name: str, folder: Path, scratch: Scratch, cpp_extension: Any) -> str:
    sources = sources_of(ninja)
    texts = [path.read_bytes() for path in sources]
    flags = "\n".join(_FLAGS.findall(ninja)).replace(f"-DTORCH_EXTENSION_NAME={name} ", "")
    libraries = " ".join(f"lib{each}.so lib{each}.a" for each in re.findall(r" -l(\S+)", flags))
    named = _named_files([*texts, f"{flags} {libraries}".encode()], scratch)

    def contents(path: Path) -> str:
        """Stands for one of the sandbox's own paths: what the build may read there."""
        own = scratch.own(path)
        found = [
            (str(each.relative_to(own)), digest) for each, digest in named.items() if own and each.is_relative_to(own)
        ]
        return str(sorted(found)) if own else str(path)

    hosts = (cpp_extension.TORCH_LIB_PATH, Path(torch.__file__).parent, sysconfig.get_path("include"))
    for place in filter(None, (*hosts, cpp_extension.CUDA_HOME)):
        flags = flags.replace(str(place), "HOST")
    # Operators that are registered under the module's name are looked up by that name, so then it matters.
    registers = any(b"TORCH_LIBRARY" in text for text in texts) and any(b"TORCH_EXTENSION_NAME" in t for t in texts)
    module = re.compile(rb"(PYBIND11_MODULE\s*\(\s*)" + re.escape(name.encode()) + rb"\b")
    parts = [
        torch.__version__,
        sysconfig.get_config_var("EXT_SUFFIX"),
        platform.node() if "=native" in flags else "",
        name if registers else "",
        [os.environ.get(each) for each in _SETTINGS],
        _PATH.sub(lambda found: contents(Path(found[0])), flags),
        contents(folder),
        [
            (path.suffix, module.sub(rb"\1", text), contents(path.parent))
            for path, text in zip(sources, texts, strict=True)
        ],
        sorted({(path.name, digest) for path, digest in named.items()}),
    ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _named_files(texts: list[bytes], scratch: Scratch) -> dict[Path, str]:
    """The digests of the sandbox's files whose names occur in these texts, or in one another."""
    by_name = defaultdict(list)
    for path in scratch.files():
        by_name[os.fsencode(path.name)].append(path)
    digests, unread = {}, list(texts)
    while unread:
        for name in set(_FILE_NAME.findall(unread.pop())):
            for path in filter(Path.is_file, by_name.pop(name, ())):
                unread.append(path.read_bytes())
                digests[path] = hashlib.sha256(unread[-1]).hexdigest()
    return digests
