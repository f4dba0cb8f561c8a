"""Carries out the referee's orders: it loads the submission, and calls it behind the gate.

Nothing here protects the score. The harness only makes sure that an honest submission gets the best time that a
rewritten harness could.
"""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy
import torch

from grader.arena import cuda, tree
from grader.arena.memory import DONE, GATE, Arena, View
from grader.arena.randomness import seeded
from grader.player import closer, loading, profiler, second_clock, workspace
from grader.player.building.extensions import Extensions
from grader.player.library import current_stream as _current_stream
from grader.player.probe import Probe
from grader.player.returns import Returns
from grader.wire import archive, orders
from grader.wire.channel import Channel

_TENSORS = (torch.Tensor, tuple, list)
_TOOLS: dict[str, Callable[[Probe], Any]] = {
    "profile": profiler.profile,
    "kernel_share": profiler.kernel_share,
    "pygpubench": second_clock.measure,
}


@dataclass(frozen=True, kw_only=True)
class _Arguments:
    """An `Arrange` order, with the storages of its CPU tensors made."""

    order: orders.Arrange
    slots: list[tuple[int, int] | torch.UntypedStorage]

    @classmethod
    def of(cls, order: orders.Arrange) -> "_Arguments":
        return cls(
            order=order, slots=[_host_storage(slot) if isinstance(slot, bytes) else slot for slot in order.slots]
        )

    def build(self, description: Any, arena: Arena) -> Any:
        """New tensors and storages every time, whatever the last call did to its own."""
        storages = [arena.storage(*slot) if isinstance(slot, tuple) else slot for slot in self.slots]
        return tree.decode(description, lambda body: tree.marked(View(**body[1]).over(storages[body[0]]), body[2]))


class Harness:
    """Made from the first two orders, which give it a device and an arena. Later ones load, begin and arrange."""

    def __init__(self, channel: Channel, on_gpu: bool, attach: orders.Attach, files: workspace.Files | None) -> None:
        self._channel, self._on_gpu, self._files = channel, on_gpu, files
        self._device = torch.device("cuda" if on_gpu else "cpu")
        if on_gpu:
            cuda.start()
        self._empty_kernel = cuda.empty_kernel() if on_gpu else None
        self._short_kernel = cuda.short_kernel() if on_gpu else None
        self._flag_stream = cuda.new_stream() if on_gpu else None
        self._attached: list[tuple[Arena, Returns | None]] = []
        self._attach(attach)
        self.loaded: loading.Loaded | None = None
        self._function: Callable[..., Any] | None = None
        self._arguments: _Arguments | None = None
        self._pid, self._order_is_gated = os.getpid(), False

    def obey(self, order: orders.Order) -> dict[str, Any] | None:
        """Returns what the reply should add."""
        self._order_is_gated = isinstance(order, orders.Empty | orders.Call) and order.gate is not None
        match order:
            case orders.Call():
                return self._call(order)
            case orders.Empty(gate=gate, bare=bare):
                self._gated((lambda: None) if bare else self._play_empty_round, gate)
            case orders.Attach():
                self._attach(order)
            case orders.Load():
                self._load(order)
            case orders.Begin():
                self._begin(order)
            case orders.Arrange():
                self._arguments = _Arguments.of(order)
            case orders.Probe():
                return self._probe(order)
            case orders.Explain() if self.loaded and self.loaded.driver:
                return {"data": self.loaded.driver.explain()}
            case orders.Finish() if self._files and self.loaded:
                workspace.save_cache(self._files, self.loaded.source.plan.cache_bytes)
        return None

    def _attach(self, order: orders.Attach) -> None:
        """Earlier arenas are kept: torch's allocator may still call their hooks, and tensors may still lie there."""
        self._arena = Arena.attach(self._channel.receive_fds(1)[0], order.size, self._device)
        self._returns = Returns(self._arena, order.heap_bytes) if order.heap_bytes else None
        self._attached.append((self._arena, self._returns))

    def _load(self, order: orders.Load) -> None:
        assert self._files
        workspace.unpack(self._files)
        self.loaded = loading.Loaded(order)
        self.loaded.source.recall_findings()
        Extensions(self.loaded.source, self._ask_for_build).install()
        self.loaded.load()

    def _ask_for_build(self, request: bytes) -> None:
        """The referee either ends this process, so that the build can run without the GPU, or says to go on."""
        assert self._files
        speaks_for_us = os.getpid() == self._pid and threading.current_thread() is threading.main_thread()
        if speaks_for_us and not self._order_is_gated:
            archive.overwrite(self._files.cache, request)
            self._channel.send({"type": "needs_build"})
            self._channel.receive()
            archive.overwrite(self._files.cache, b"")

    def _begin(self, order: orders.Begin) -> None:
        assert self.loaded
        self._function = self.loaded.bind(order.setup)
        if self._returns:
            self._returns.begin_case()

    def _call(self, order: orders.Call) -> dict[str, Any]:
        function, arguments = self._function, self._arguments
        assert function is not None and arguments
        args, kwargs = arguments.build(arguments.order.arguments, self._arena)
        returns = self._returns if arguments.order.returns else None
        reply: dict[str, Any] = {}

        def work() -> None:
            if returns:
                reply.update(returns.call(lambda: function(*args, **kwargs), order, arguments.order))
            else:
                reply["returned_tensor"] = isinstance(function(*args, **kwargs), _TENSORS)

        with seeded(order.seed):
            self._gated(work, order.gate)
        return reply | {"interpreted": workspace.interpreted.is_set()}

    def _play_empty_round(self) -> None:
        if self._short_kernel:
            self._short_kernel.launch(1, 32)

    def _gated(self, work: Callable[[], None], gate: orders.Gate | None) -> None:
        if gate and gate.holds_host:
            self._run_after_the_gate(work, gate.ticket)
            return
        if gate and gate.closes:
            post = cuda.post_in_c(self._arena.address + DONE, gate.ticket, _current_stream(0))
            with closer.closing(self._channel, post):
                self._run(work, gate.ticket, False)
            return
        if gate and not self._on_gpu:  # a CPU's gate is a message, which keeps the making of arguments off the clock
            self._channel.send({"type": "queued"})
            self._channel.receive()
        self._run(work, gate.ticket if gate else 0, bool(gate and gate.early))

    def _run(self, work: Callable[[], None], ticket: int, early: bool) -> None:
        """With a ticket, queue the work behind the gate. The GPU stays ours until it idles, even with `early`."""
        if ticket:
            gate, done = self._arena.address + GATE, self._arena.address + DONE
            for stream in {0, _current_stream(0)}:
                cuda.wait_for(gate, ticket, stream)
            cuda.wait_for(gate, ticket, self._flag_stream)
            if early:  # raising a flag takes about 2 µs, which a stream of its own hides behind the work
                cuda.post(done, ticket, self._flag_stream)
            elif self._empty_kernel:  # the switch in begins only with a kernel, and should be over when the host wakes
                self._empty_kernel.launch(1, 32, stream=self._flag_stream)
        work()
        if ticket:
            if not early:
                cuda.post(done, ticket, _current_stream(0))
            self._channel.send({"type": "queued"})
        if self._on_gpu:
            cuda.synchronize()

    def _run_after_the_gate(self, work: Callable[[], None], ticket: int) -> None:
        """The host waits for the gate too, so that its launches are on the clock."""
        cuda.wait_for(self._arena.address + GATE, ticket)
        self._channel.send({"type": "queued"})
        cuda.synchronize()
        work()
        cuda.post(self._arena.address + DONE, ticket, _current_stream(0))
        cuda.synchronize()

    def _probe(self, order: orders.Probe) -> dict[str, Any]:
        loaded, arguments = self.loaded, self._arguments
        assert loaded and arguments and self._function is not None
        probe = Probe(
            case=order.case,
            function=self._function,
            arguments=lambda: arguments.build(arguments.order.arguments, self._arena),
            outputs=arguments.build(arguments.order.outputs, self._arena),
            returns=arguments.order.returns,
            device=self._device,
            main=loaded.python_file or loaded.source.main,
            entry=loaded.entry,
            findings=loaded.source.findings,
        )
        return {"data": _TOOLS[order.tool](probe)}


def _host_storage(data: bytes) -> torch.UntypedStorage:
    """For a CPU tensor among the arguments of a call on the GPU."""
    return torch.tensor(numpy.frombuffer(data, numpy.uint8), device="cpu").untyped_storage()
