"""What the compilers said of a submission's kernels. It comes from a sandbox, so it is advice, and is never signed."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import msgspec

from grader.core.text import one_line, plain

MAX_KERNELS, MAX_NAME, MAX_TEXT, MAX_BYTES = 500, 240, 8000, 1 << 20
_Amount = Annotated[int, msgspec.Meta(ge=0, le=1 << 40)]


@dataclass(frozen=True, kw_only=True)
class Kernel:
    name: str
    registers: _Amount
    """For each thread, like the next two."""
    spill_bytes: _Amount
    """What its code stores in memory for want of registers."""
    stack_bytes: _Amount
    """Its frame, in memory as slow as global memory: the spills, and arrays that could not become registers."""
    shared_bytes: _Amount
    """For each block. In CUDA C++, without what a launch adds."""


@dataclass(kw_only=True)
class Findings:
    kernels: list[Kernel] = field(default_factory=list)
    warnings: str = ""
    stopped: str = ""
    """Why a call that was made only to compile Triton's kernels did not come to its end."""

    def bounded(self) -> "Findings":
        kernels = (replace(each, name=one_line(each.name[:MAX_NAME])) for each in self.kernels[:MAX_KERNELS])
        warnings, stopped = plain(self.warnings[:MAX_TEXT]), one_line(self.stopped[:MAX_NAME])
        return Findings(kernels=list(dict.fromkeys(kernels)), warnings=warnings, stopped=stopped)


def read_findings(data: bytes | dict[str, Any]) -> Findings:
    """From JSON, or its value. What is malformed counts as nothing."""
    try:
        if isinstance(data, bytes):
            return msgspec.json.decode(data[:MAX_BYTES], type=Findings).bounded()
        return msgspec.convert(data, Findings).bounded()
    except (ValueError, RecursionError):
        return Findings()
