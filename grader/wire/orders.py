"""What a referee may tell its player to do, and the one shape in which a player may answer."""

from typing import Any, Literal

import msgspec

from grader.core.building import BuildRun, Plan
from grader.wire.channel import Malformed


class _Order(msgspec.Struct, frozen=True, tag_field="order", tag=str.lower):
    pass


class Start(_Order, frozen=True, kw_only=True):
    on_gpu: bool
    spare: bool
    """The spare makes no GPU context until it attaches, which is after the submission is dead."""


class Attach(_Order, frozen=True, kw_only=True):
    """Map the arena, whose descriptor follows on the socket."""

    size: int
    heap_bytes: int


class Load(_Order, frozen=True, kw_only=True):
    name: str
    entry: str | None
    signature: str
    driver: str | None
    plan: Plan = Plan()


class Build(_Order, frozen=True, kw_only=True):
    """The only order of a sandbox that has no GPU: compile what `load` will need."""

    load: Load
    build_run: BuildRun


class Begin(_Order, frozen=True, kw_only=True):
    """A new case. `setup` is for the problem's driver."""

    setup: Any


class Arrange(_Order, frozen=True, kw_only=True):
    """Where the arguments of the coming calls lie. It holds nothing secret."""

    slots: list[tuple[int, int] | bytes]
    """For each storage, its offset and size in the arena or, for a CPU tensor in a GPU call, its bytes."""
    arguments: Any
    outputs: Any
    returns: bool
    on_host: int = 0
    """How many of the returned values may be numbers or CPU tensors."""
    pack_at: int | None = None
    """Where what a call returns must be copied to, if it cannot lie where the last call's did."""


class Gate(msgspec.Struct, frozen=True, kw_only=True):
    """Makes a call wait until the referee has started the clock."""

    ticket: int = 0
    """The value that opens the gate on a GPU. On a CPU, `Go` opens it."""
    early: bool = False
    """Raise the done flag as the gate opens, and not after the work."""
    holds_host: bool = False
    """On a GPU, begin the call only once the gate is open, and raise the done flag late."""
    closes: bool = False
    """A `Go` follows: then queue the done flag, even if the call is blocked, and say "queued" once more."""


class Call(_Order, frozen=True, kw_only=True):
    gate: Gate | None = None
    settle: bool = False
    """Caches and workspaces are built by now, so what this call returns may be allocated in the arena."""
    seed: int = 0
    """For the global generators, as the reference had them. No input comes from it."""


class Empty(_Order, frozen=True, kw_only=True):
    """A round in which only a short kernel of known length runs."""

    gate: Gate
    bare: bool = False
    """Not even that kernel runs."""


class Go(_Order, frozen=True):
    """Opens a CPU's gate, or closes a GPU's round. It also tells a player that asked for a build to do that itself."""


class Probe(_Order, frozen=True, kw_only=True):
    tool: Literal["profile", "pygpubench", "kernel_share"]
    case: str


class Explain(_Order, frozen=True):
    """After a wrong answer: ask the problem's driver for what may help to name the cause."""


class Finish(_Order, frozen=True):
    """Save the compile cache."""


Order = Start | Attach | Build | Load | Begin | Arrange | Call | Empty | Go | Probe | Explain | Finish


class Reply(msgspec.Struct, frozen=True, kw_only=True):
    """It comes from the sandbox, so its types are checked and its contents are still not to be believed."""

    type: Literal["queued", "idle", "failed", "needs_build"]
    cause: Literal["error", "memory", "scratch", "output", "build", "unsupported"] = "error"
    text: str = ""
    returned: Any = None
    clear: list[tuple[bool, bool]] = []
    """For each returned value, whether the band before it and the band after it belong to no other tensor."""
    returned_tensor: bool = False
    """A call whose return value is not read returned a tensor all the same."""
    copied: bool = False
    interpreted: bool = False
    data: Any = None


def read_order(message: dict[str, Any]) -> Order:
    order: Order = msgspec.convert(message, Order)
    return order


def read_reply(message: dict[str, Any]) -> Reply:
    try:
        return msgspec.convert(message, Reply)
    except msgspec.ValidationError as error:
        raise Malformed(f"a malformed message ({error!s:.200})") from None
