"""Carries out the referee's orders: it loads the submission, and calls it behind the gate.

Nothing here protects the score. The harness only makes sure that an honest submission gets the best time that a
rewritten harness could.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from grader.arena import cuda, tree
from grader.arena.memory import DONE, GATE, Arena, View
from grader.player import loading, profiler, second_clock, workspace
from grader.player.probe import Probe
from grader.player.returns import Returns
from grader.wire import orders
from grader.wire.channel import Channel

_current_stream: Callable[[int], int] = getattr(torch._C, "_cuda_getCurrentRawStream", int)
"""The public call takes many microseconds, which a call that syncs with the host would pay for."""


@dataclass(frozen=True, kw_only=True)
class _Arguments:
    """An `Arrange` order, with the storages of its CPU tensors made."""

    order: orders.Arrange
    slots: list[tuple[int, int] | torch.UntypedStorage]

    @classmethod
    def of(cls, order: orders.Arrange) -> "_Arguments":
        return cls(order=order, slots=[_host_storage(slot) if isinstance(slot, str) else slot for slot in order.slots])

    def build(self, description: Any, arena: Arena) -> Any:
        """New tensors and storages every time, whatever the last call did to its own."""
        storages = [arena.storage(*slot) if isinstance(slot, tuple) else slot for slot in self.slots]
        return tree.decode(description, lambda body: View(**body[1]).over(storages[body[0]]))


class Harness:
    """Made from the first two orders, which give it a device and an arena. Later ones load, begin and arrange."""

    def __init__(self, channel: Channel, on_gpu: bool, attach: orders.Attach, files: workspace.Files | None) -> None:
        self._channel, self._on_gpu, self._files = channel, on_gpu, files
        self._device = torch.device("cuda" if on_gpu else "cpu")
        if on_gpu:
            cuda.start()
        self._empty_kernel = cuda.empty_kernel() if on_gpu else None
        self._flag_stream = cuda.new_stream() if on_gpu else None
        self._arena = Arena.attach(channel.receive_fds(1)[0], attach.size, self._device)
        self._returns = Returns(self._arena, attach.heap_bytes) if attach.heap_bytes else None
        self.loaded: loading.Loaded | None = None
        self._function: Callable[..., Any] | None = None
        self._arguments: _Arguments | None = None

    def obey(self, order: orders.Order) -> dict[str, Any] | None:
        """Returns what the reply should add."""
        match order:
            case orders.Call():
                return self._call(order)
            case orders.Empty(gate=gate):
                self._gated(self._launch_empty_kernel, gate)
            case orders.Load():
                self._load(order)
            case orders.Begin():
                self._begin(order)
            case orders.Arrange():
                self._arguments = _Arguments.of(order)
            case orders.Probe():
                return self._probe(order)
            case orders.Finish() if self._files:
                workspace.save_cache(self._files)
        return None

    def _load(self, order: orders.Load) -> None:
        assert self._files
        workspace.unpack(self._files)
        self.loaded = loading.Loaded(order)
        self.loaded.load()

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
                reply.update(returns.call(lambda: function(*args, **kwargs), order.gate is not None, order.settle))
            else:
                function(*args, **kwargs)

        self._gated(work, order.gate)
        return reply | {"interpreted": not self._on_gpu and "triton.runtime.interpreter" in sys.modules}

    def _launch_empty_kernel(self) -> None:
        if self._empty_kernel:
            self._empty_kernel.launch(1, 32)

    def _gated(self, work: Callable[[], None], gate: orders.Gate | None) -> None:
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
            if early:  # raising a flag takes about 2 µs, which a stream of its own hides behind the work
                cuda.wait_for(gate, ticket, self._flag_stream)
                cuda.post(done, ticket, self._flag_stream)
        work()
        if ticket:
            if not early:
                cuda.post(done, ticket, _current_stream(0))
            self._channel.send({"type": "queued"})
        if self._on_gpu:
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
            main=loaded.main,
            entry=loaded.entry,
            driven=loaded.driver is not None,
        )
        return {"data": profiler.profile(probe) if order.tool == "profile" else second_clock.measure(probe)}


def _host_storage(digits: str) -> torch.UntypedStorage:
    """For a CPU tensor among the arguments of a call on the GPU."""
    return torch.tensor(bytearray.fromhex(digits), dtype=torch.uint8, device="cpu").untyped_storage()
