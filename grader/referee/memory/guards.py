"""Finds what a call wrote where it may not: beside a tensor, or in an input that must stay unchanged.

All of it happens before and after a round, so it is in no time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from grader.arena import tree
from grader.arena.memory import BAND, View
from grader.core.text import count
from grader.referee.compare import Rule, compare
from grader.referee.names import name_of
from grader.referee.task import Call, poison

_TOUCHING = 16
"""Damage that begins within so many bytes of a tensor begins at its edge, since a byte can match by chance."""


@dataclass(frozen=True)
class Slot:
    """Where the submission has its copy of one storage among the arguments."""

    tensor: torch.Tensor
    """The first of the referee's own tensors in that storage."""
    memory: torch.Tensor
    at: int

    @property
    def end(self) -> int:
        return self.at + self.tensor.untyped_storage().nbytes()

    def storage(self) -> torch.UntypedStorage:
        storage: torch.UntypedStorage = self.memory.untyped_storage()[self.at : self.end]
        return storage

    def edges(self) -> tuple["Edge", "Edge"]:
        owner, size = self.tensor, self.tensor.element_size()
        return Edge(owner, size, self.memory, self.at, False), Edge(owner, size, self.memory, self.end, True)


@dataclass(frozen=True)
class Edge:
    """The start or the end of a tensor, beyond which `BAND` bytes belong to nobody."""

    owner: torch.Tensor | str
    """An argument, or the name of a returned tensor."""
    element_size: int
    memory: torch.Tensor
    at: int
    is_end: bool

    def band(self) -> torch.Tensor:
        return self.memory[self.at : self.at + BAND] if self.is_end else self.memory[self.at - BAND : self.at]


class Guards:
    """For one call. Making it fills each band with random bytes of its own, so that none can pass for another."""

    def __init__(
        self, call: Call, signature: str, slots: Sequence[Slot], edges: Sequence[Edge], rng: torch.Generator
    ) -> None:
        self._call, self._signature, self._edges = call, signature, edges
        self._slots = {slot.tensor.untyped_storage()._cdata: slot for slot in slots}
        self._bands = [edge.band() for edge in edges]
        self._written = poison(torch.empty((len(edges), BAND), dtype=torch.uint8, device=rng.device), rng)
        if edges:
            torch._foreach_copy_(self._bands, list(self._written.unbind()))

    def fault(self) -> str | None:
        """Ask once the call is over. Intact bands cost one gather and one host sync."""
        if self._edges:
            found = torch.stack(self._bands)
            if not torch.equal(found.view(torch.int64), self._written.view(torch.int64)):
                return self._breach((found != self._written).cpu())
        for tensor in self._call.unchanged:
            if change := self._change(tensor):
                return f"The call changed {self._name(tensor)}, which must stay unchanged.\n{change}"
        return None

    def overwritten(self) -> str | None:
        """A likely cause of a wrong answer. It is no fault by itself: a submission may repack its constants."""
        if names := [self._name(tensor) for tensor in self._call.constants if self._change(tensor)]:
            return (
                f"The submission has overwritten {', '.join(names[:8])}. A constant is handed over once for each case, "
                "so later calls get it as it was left. Work on a copy."
            )
        return None

    def _name(self, tensor: torch.Tensor) -> str:
        return name_of(tensor, self._call, self._signature)

    def _change(self, tensor: torch.Tensor) -> str | None:
        if (slot := self._slots.get(tensor.untyped_storage()._cdata)) is None:  # a CPU tensor in a call on a GPU
            return None
        now = tree.marked(View.of(tensor).over(slot.storage()), tree.marks(tensor))
        return compare("input", now.detach(), tensor.detach(), Rule()).fault

    def _breach(self, changed: torch.Tensor) -> str:
        """A long overrun reaches the next tensor's band too, so the damage that is nearest to its tensor is named.

        Among equals, an output is likelier than an input, and an end than a start.
        """
        written = {id(each) for each in (*self._call.outputs.values(), *self._call.buffers)}
        damage = []
        for edge, row in zip(self._edges, changed, strict=True):
            if len(distances := (row if edge.is_end else row.flip(0)).nonzero()):
                is_input = not (isinstance(edge.owner, str) or id(edge.owner) in written)
                rank = int(distances[0]) // _TOUCHING, is_input, not edge.is_end
                damage.append((rank, edge, int(distances[-1]) + 1))
        _, edge, reach = min(damage, key=lambda each: each[0])
        if isinstance(owner := edge.owner, torch.Tensor):
            is_part = owner.storage_offset() or View.of(owner).extent() < owner.untyped_storage().nbytes()
            owner = ("the storage of " if is_part else "") + self._name(owner)
        elements = -(-reach // edge.element_size)
        distance = f"{count(elements, 'element')} ({count(elements * edge.element_size, 'byte')})"
        return (
            f"The call wrote {'past the end' if edge.is_end else 'before the start'} of {owner}, "
            f"by {'at least' if reach > BAND - _TOUCHING else 'up to'} {distance}. Check the bounds of its writes."
        )
