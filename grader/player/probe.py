"""What the harness hands to the tools that measure from inside the sandbox: the profiler and the second clock."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from grader.core.findings import Findings


@dataclass(frozen=True, kw_only=True)
class Probe:
    """A case whose calls have just passed the referee's checks."""

    case: str
    function: Callable[..., Any]
    arguments: Callable[[], tuple[tuple[Any, ...], dict[str, Any]]]
    """New views, as (args, kwargs), of the last call's arguments as that call left them."""
    outputs: dict[str, torch.Tensor]
    """The arguments that the referee reads back."""
    returns: bool
    device: torch.device
    main: Path
    """The submission's main file. Its folder is writable and on `sys.path`, and holds the support files."""
    entry: str | None
    findings: Findings = field(default_factory=Findings)
    """What the compilers said of the submission."""
