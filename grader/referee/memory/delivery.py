"""Where the referee finds what the calls of one case return.

Usually the ungated calls *settle* the places. Once the results change shape or move between calls, they are *packed*
instead: copied one after another into the room behind the arguments, which the reference's answer sizes.
"""

from typing import Any

import torch

from grader.arena import tree
from grader.arena.memory import ALIGNMENT, BAND, HEAP, View, packed, round_up
from grader.referee.memory.guards import Edge
from grader.referee.memory.layout import Region
from grader.referee.memory.returned import Returned, read_returned
from grader.referee.stop import WrongAnswer
from grader.wire.orders import Reply


def packed_bytes(returned: Any) -> int:
    """Enough for an answer of the same shapes, which some checkers take in float32 where the reference is narrower."""
    sizes = [
        each.numel() * max(each.element_size(), 4) if isinstance(each, torch.Tensor) else 1
        for each in tree.leaves(returned)
    ]
    return sum(round_up(size, ALIGNMENT) for size in sizes)


class Delivery:
    def __init__(self, heap: int) -> None:
        self._heap, self._clear = heap, list[tuple[bool, bool]]()
        self.returned = Returned(None, ())

    def learn(self, reply: Reply, arena_bytes: int) -> None:
        self.returned, self._clear = read_returned(reply.returned, arena_bytes, self._heap), reply.clear

    @property
    def holds_an_argument(self) -> bool:
        return any(place.at >= HEAP + self._heap for place in self.returned.places)

    def spans(self) -> list[tuple[int, int]]:
        return [(place.at, place.view.extent()) for place in self.returned.places]

    def edges(self, memory: torch.Tensor) -> list[Edge]:
        """Only the player knows where torch has put nothing else. A false word of it harms nobody else."""
        edges, places = [], self.returned.places
        for number, (place, clear) in enumerate(zip(places, self._clear, strict=False), 1):
            name = "the returned tensor" + (f" number {number}" if len(places) > 1 else "")
            end, size = place.at + place.view.extent(), getattr(torch, place.view.dtype).itemsize
            if end + BAND <= HEAP + self._heap:
                both = Edge(name, size, memory, place.at, False), Edge(name, size, memory, end, True)
                edges += [edge for edge, is_clear in zip(both, clear, strict=True) if is_clear]
        return edges

    def value(self, frozen: list[Region]) -> Any:
        pairs = zip(self.returned.places, frozen, strict=True)
        return self.returned.fill([place.view.over(region.data.untyped_storage()) for place, region in pairs])

    def unpack(self, reply: Reply, frozen: Region, arena_bytes: int, *, gated: bool) -> Any:
        """The account comes after the clock has stopped, so it chooses nothing but shapes, which the checker judges."""
        now = read_returned(reply.returned, arena_bytes, len(frozen.data) + self._heap)
        if gated and _kinds(now) != _kinds(self.returned):
            raise WrongAnswer("The call returned other keys, lengths or dtypes than the first calls of this case did.")
        self.returned = now
        views = [View.dense(place.view.dtype, place.view.shape) for place in now.places]
        *starts, end = packed(0, views)
        if end > len(frozen.data):
            shapes = ", ".join(str(view.shape) for view in views[:8])
            raise WrongAnswer(f"The call returned more than the reference does on these inputs: {shapes}.")
        storage = frozen.data.untyped_storage()
        return now.fill([view.over(storage[at : at + view.extent()]) for at, view in zip(starts, views, strict=True)])


def _kinds(returned: Returned) -> tuple[Any, list[str]]:
    return returned.shape, [place.view.dtype for place in returned.places]
