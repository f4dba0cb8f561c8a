"""Facts about the host that a record states."""

import dataclasses
import os
import platform
from pathlib import Path

import torch

from grader.core.result import Host, Isolation, Verdict
from grader.host import advice
from grader.host.gpus import Gpu, driver_version, model_of
from grader.referee.stop import Stop
from grader.sandbox import Confinement, landlock
from grader.sandbox.linux import explain
from grader.wire.protocol import Judgement


def describe(gpu: Gpu | None, other_processes: int = 0) -> Host:
    return Host(
        device=gpu.name if gpu else "cpu",
        device_type=model_of(gpu.name) if gpu else "cpu",
        card=gpu.uuid if gpu else None,
        driver=driver_version() if gpu else None,
        cuda=torch.version.cuda if gpu else None,
        torch=str(torch.__version__),
        python=platform.python_version(),
        kernel=os.uname().release,
        other_gpu_processes=other_processes,
    )


def isolation(confinement: Confinement, *, required: bool) -> Isolation:
    if confinement.gaps and required:
        reasons = "; ".join(f"{layer}: {why}" for layer, why in confinement.missing.items() if layer != "cgroup")
        raise Stop(
            Verdict.GRADER_ERROR,
            f"This host cannot protect its {', '.join(confinement.gaps)} from a submission ({reasons}). "
            f"{advice.to_close_gaps(confinement.missing)} "
            "Run `grade doctor` for more, or pass --allow-weak-isolation, which the record will show. "
            "It does not apply to a problem that was sent to the grader.",
        )
    return Isolation(layers=confinement.layers, missing=confinement.missing, gaps=confinement.gaps)


def hide_key(key: str | None) -> str | None:
    """Keep this process, which runs the problem's code, from reading the key. Returns the reason if it still can."""
    if key is not None:
        try:
            landlock.hide(Path(key))
        except OSError as error:
            return explain(error)
    return None


def with_exposed_key(judgement: Judgement, why: str | None) -> Judgement:
    """The problem's code is trusted, so this is recorded as a missing layer and not as a gap."""
    if why is None:
        return judgement
    missing = judgement.isolation.missing | {"hidden_key": why}
    return dataclasses.replace(judgement, isolation=dataclasses.replace(judgement.isolation, missing=missing))
