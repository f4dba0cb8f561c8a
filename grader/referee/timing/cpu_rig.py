"""The clock on a CPU, where the arena is shared memory and the player is held still by signals."""

import os
import time

import torch

from grader.referee.link import Link
from grader.referee.timing.reading import Reading
from grader.referee.timing.rig import Rig, Script
from grader.referee.timing.rules import CPU_RULES, TimingRules
from grader.wire.orders import Gate, Go, Reply

_AWAKE_SECONDS = 0.01
_STOLEN_SECONDS = 100e-6
"""A stopped player may seem to use this much CPU time, as the kernel counts a thread's last moments late."""


class CpuRig(Rig):
    """Every process of the player is stopped while inputs are written and outputs frozen."""

    cache = "untouched"

    def __init__(self, rules: TimingRules = CPU_RULES) -> None:
        super().__init__(torch.device("cpu"), rules)

    def run(self, link: Link, script: Script) -> tuple[Reading, Reply]:
        freezer = link.box.freezer()
        link.order(script.order(Gate()))
        link.expect("queued")
        link.freeze(freezer)
        self.write(script.writes)
        link.order(Go())
        stolen = freezer.stolen_seconds()
        start = time.perf_counter()
        freezer.thaw()
        # Waking from sleep can take a virtual machine 0.3 ms, which the short empty round would not show.
        while not (reply := link.expect_within("idle", 0)) and time.perf_counter() < start + _AWAKE_SECONDS:
            os.sched_yield()
        reply = reply or link.expect("idle")
        stop = link.freeze(freezer)
        self.read(script.reads)
        stolen = max(stolen, freezer.stolen_seconds())
        freezer.thaw()
        intrusion = float("inf") if stolen > _STOLEN_SECONDS else 0.0
        return Reading(raw_us=(stop - start) * 1e6, intrusion_us=intrusion), reply
