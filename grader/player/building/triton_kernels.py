"""Compiles Triton's kernels for a card that is not there, and says what a compiled one needs."""

import contextlib
import dataclasses
import io
import sys
import tempfile
import types
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from grader.core.findings import Kernel
from grader.player import repairs
from grader.player.building.no_gpu import capability_of, properties_of
from grader.player.building.resources import keep_listing, keep_machine_code, kernels_in
from grader.player.source import Source


def resources_of(kernel: Any) -> list[Kernel]:
    """Triton drops ptxas's report, so this assembles the kernel's PTX again."""
    from triton import compiler, knobs

    facts, report = kernel.metadata, io.StringIO()
    backend = compiler.make_backend(facts.target)
    options = backend.parse_options({name: getattr(facts, name) for name in ("enable_fp_fusion", "ptx_options")})
    with knobs.nvidia.scope(), contextlib.redirect_stdout(report):
        knobs.nvidia.dump_ptxas_log = True
        backend.make_cubin(kernel.asm["ptx"], {}, options, facts.target.arch)
    return [dataclasses.replace(each, shared_bytes=facts.shared) for each in kernels_in(report.getvalue())]


@contextlib.contextmanager
def watching_launches() -> Iterator[set[Any]]:
    """The compiled kernels that Triton launches meanwhile, so of an autotuner's only the one that it chose."""
    launched: set[Any] = set()
    if not (function := getattr(sys.modules.get("triton"), "JITFunction", None)):
        yield launched
        return
    run = function.run

    def watched(*args: Any, **kwargs: Any) -> Any:
        if (kernel := run(*args, **kwargs)) is not None:
            launched.add(kernel)
        return kernel

    function.run = watched
    try:
        yield launched
    finally:
        function.run = run


class Driver(types.SimpleNamespace):
    """Stands in for Triton's. An error about something that it lacks names it, which `NoGpu` excuses."""


class OnlyCompiling:
    """Each launch compiles its kernel and runs nothing. Without `thorough`, an autotuner stops at one that fits."""

    def __init__(self, source: Source, *, thorough: bool, listings: bool) -> None:
        self._source, self._thorough, self._listings = source, thorough, listings
        self._card = properties_of(source.plan.arch)
        self._seen: set[str] = set()
        self._failure: BaseException | None = None
        warnings.filterwarnings("ignore", module="triton")
        repairs.after_import("triton", self._install)

    def caused(self, error: BaseException) -> bool:
        """Whether a launch raised this, as it would have on the card."""
        return self._failure is not None and self._failure in (error, error.__cause__)

    def _install(self, triton: Any) -> None:
        run, bench = triton.JITFunction.run, triton.runtime.Autotuner._bench
        tuned: set[Any] = set()

        def compile_only(function: Any, *args: Any, **kwargs: Any) -> Any:
            try:
                return self._note(triton, run(function, *args, **kwargs | {"warmup": True}))
            except Exception as error:
                self._failure = error
                raise

        def try_configuration(tuner: Any, *args: Any, **kwargs: Any) -> Any:
            def once(launch: Any, **_: Any) -> list[float]:
                if self._thorough or tuner not in tuned:
                    launch()
                    tuned.add(tuner)
                return [1.0] * 3

            vars(tuner)["do_bench"] = once
            return bench(tuner, *args, **kwargs)

        triton.JITFunction.run, triton.runtime.Autotuner._bench = compile_only, try_configuration
        major, minor = capability_of(self._source.plan.arch)
        target, card = triton.backends.compiler.GPUTarget("cuda", 10 * major + minor, 32), self._card
        facts = {"max_shared_mem": card.shared_memory_per_block_optin, "max_num_regs": card.regs_per_multiprocessor}
        facts |= {"multiprocessor_count": card.multi_processor_count, "warpSize": card.warp_size}
        triton.runtime.driver.set_active(
            Driver(
                get_current_target=lambda: target,
                get_current_device=lambda: 0,
                get_current_stream=lambda _=0: 0,
                get_active_torch_device=lambda: torch.device("cuda", 0),
                utils=Driver(get_device_properties=lambda _: facts),
            )
        )

    def _note(self, triton: Any, kernel: Any) -> Any:
        if (shared := kernel.metadata.shared) > (most := self._card.shared_memory_per_block_optin):
            raise triton.runtime.OutOfResources(shared, most, "shared memory")
        if self._thorough and kernel.hash not in self._seen:
            self._seen.add(kernel.hash)
            self._source.findings.kernels += resources_of(kernel)
            if self._listings:
                keep_listing(self._source, f"{kernel.name}.ptx", kernel.asm["ptx"].encode())
                (cubin := Path(tempfile.gettempdir(), f"{kernel.name[:200]}.cubin")).write_bytes(kernel.asm["cubin"])
                keep_machine_code(self._source, cubin)
        return kernel
