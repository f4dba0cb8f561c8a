"""A referee on a shared GPU asks the driver for fewer queues, and its rounds must not notice."""

import subprocess
import sys

import pytest

HELD_ROUND = """
import os, time
from grader.arena import cuda
from grader.arena.memory import DONE, GATE
from grader.referee.timing.cuda_rig import FEWEST_QUEUES, CudaRig

cuda.limit_queues({count})
rig = CudaRig()
rig.open_arena(4 << 20)
rig._hold()
rig._watch.queue(rig.arena.address, [], 1, rig.arena.address + GATE)
for flag in (GATE, DONE):
    cuda.post(rig.arena.address + flag, 1, rig._side)
time.sleep(0.5)
print(rig._watch.is_done(1), flush=True)
os._exit(0)
"""


@pytest.mark.gpu
@pytest.mark.parametrize(("count", "seen"), [("FEWEST_QUEUES", "True"), (1, "False")])
def test_the_done_flag_is_raised_and_seen_while_the_main_stream_is_held(count, seen):
    command = [sys.executable, "-c", HELD_ROUND.format(count=count)]
    assert subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout.strip() == seen
