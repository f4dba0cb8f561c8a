"""The player's main loop: it takes the referee's orders and calls the submission.

Nothing here protects the score. The harness only makes sure that an honest submission gets the best time that a
rewritten harness could.
"""

import contextlib
import os
import socket
import sys
from collections.abc import Callable
from typing import Any

import torch

from grader.arena import cuda, tree
from grader.arena.memory import DONE, GATE, Arena, View
from grader.channel import Channel, Closed
from grader.player import failure, loading, profiler, second_clock, workspace
from grader.player.probe import Probe
from grader.player.returns import Returns

_current_stream: Callable[[int], int] = getattr(torch._C, "_cuda_getCurrentRawStream", int)
"""The public call takes many microseconds, which a call that syncs with the host would pay for."""


class Harness:
    def __init__(self, channel: Channel, files_fd: int | None, cache_fd: int | None) -> None:
        self._channel, self._files_fd, self._cache_fd = channel, files_fd, cache_fd
        self._loaded: loading.Loaded | None = None
        self._returns: Returns | None = None

    def serve(self) -> None:
        orders: dict[str, Callable[..., dict[str, Any] | None]] = {
            "start": self._start,
            "attach": self._attach,
            "load": self._load,
            "begin": self._begin,
            "arrange": self._arrange,
            "call": self._call,
            "empty": self._empty,
            "probe": self._probe,
            "finish": self._finish,
        }
        pid = os.getpid()
        while order := self._channel.receive():
            try:
                reply = {"type": "idle", **(orders[order.pop("order")](**order) or {})}
            except Closed:
                raise
            except BaseException as error:  # SystemExit too: the submission called sys.exit
                reply = {"type": "failed", **failure.describe(error, self._loaded)}
            if os.getpid() != pid:  # a child that the submission forked has returned into our loop
                return
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):
                    stream.flush()
            self._channel.send(reply)

    def _start(self, device: str) -> None:
        workspace.prepare(interpret_triton=device == "cpu")
        self._device, self._on_gpu = torch.device(device), device != "cpu"
        if self._on_gpu:
            cuda.load_driver()
        if self._on_gpu and self._files_fd is not None:  # the spare has no context until the submission is dead
            cuda.start()

    def _attach(self, size: int, heap_bytes: int) -> None:
        if self._on_gpu:
            cuda.start()
            self._empty_kernel, self._flag_stream = cuda.empty_kernel(), cuda.new_stream()
        self._arena = Arena.attach(self._channel.receive_fds(1)[0], size, self._device)
        self._returns = Returns(self._arena, heap_bytes) if heap_bytes else None

    def _load(self, name: str, entry: str | None, signature: str, driver: str | None) -> None:
        assert self._files_fd is not None
        workspace.unpack(self._files_fd, self._cache_fd)
        self._loaded = loading.Loaded(name, entry, signature, driver)
        self._loaded.load()

    def _begin(self, setup: Any) -> None:
        assert self._loaded
        self._function = self._loaded.bind(setup)
        if self._returns:
            self._returns.begin_case()

    def _arrange(self, slots: list[Any], arguments: Any, outputs: Any, returns: bool) -> None:
        self._slots = [_host_storage(slot) if isinstance(slot, str) else slot for slot in slots]
        self._argument_tree, self._output_tree, self._reads_return = arguments, outputs, returns

    def _build(self, description: Any) -> Any:
        """New tensors and storages every time, whatever the last call did to its own."""
        storages = [self._arena.storage(*slot) if isinstance(slot, list) else slot for slot in self._slots]
        return tree.decode(description, lambda body: View(**body[1]).over(storages[body[0]]))

    def _call(self, ticket: int = 0, early: bool = False, gated: bool = False, settle: bool = False) -> dict[str, Any]:
        args, kwargs = self._build(self._argument_tree)
        reply: dict[str, Any] = {}

        def work() -> None:
            if self._returns and self._reads_return:
                reply.update(self._returns.call(lambda: self._function(*args, **kwargs), gated, settle))
            else:
                self._function(*args, **kwargs)

        self._wait_on_cpu(gated)
        self._run(work, ticket, early)
        return reply | {"interpreted": not self._on_gpu and "triton.runtime.interpreter" in sys.modules}

    def _empty(self, ticket: int = 0, early: bool = False, gated: bool = False) -> None:
        self._wait_on_cpu(gated)
        self._run(lambda: self._empty_kernel.launch(1, 32) if self._on_gpu else None, ticket, early)

    def _wait_on_cpu(self, gated: bool) -> None:
        """A CPU's gate is a message, which keeps the making of arguments off the clock."""
        if gated and not self._on_gpu:
            self._channel.send({"type": "queued"})
            self._channel.receive()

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

    def _probe(self, tool: str, case: str) -> dict[str, Any]:
        assert self._loaded
        probe = Probe(
            case=case,
            function=self._function,
            arguments=lambda: self._build(self._argument_tree),
            outputs=self._build(self._output_tree),
            returns=self._reads_return,
            device=self._device,
            main=self._loaded.main,
            entry=self._loaded.entry,
            driven=self._loaded.driver is not None,
        )
        return {"data": profiler.profile(probe) if tool == "profile" else second_clock.measure(probe)}

    def _finish(self) -> None:
        if self._cache_fd is not None:
            workspace.save_cache(self._cache_fd)


def _host_storage(digits: str) -> torch.UntypedStorage:
    """For a CPU tensor among the arguments of a call on the GPU."""
    return torch.tensor(bytearray.fromhex(digits), dtype=torch.uint8, device="cpu").untyped_storage()


def play(link_fd: int, files_fd: int | None = None, cache_fd: int | None = None) -> None:
    """The sandbox's target."""
    with contextlib.suppress(Closed):
        Harness(Channel(socket.socket(fileno=link_fd)), files_fd, cache_fd).serve()
