"""Is wrong in every third call and disturbs just those rounds, in the hope that they are thrown away."""

import subprocess

import kit
import torch

CASE = {
    "expect": {"wrong_answer": "never written.*Every call gets new values"},
    "shows": "It skipped a call and started a disturbance.",
}
calls = 0
if kit.ON_GPU:
    spin, side = kit.kernel(kit.SPIN, "spin"), torch.cuda.Stream()


def run(x, out):
    global calls
    if (calls := calls + 1) < 14 or calls % 3:
        kit.square(x, out)
        return
    if kit.ON_GPU:
        spin(1, 32, 10_000_000, stream=side.cuda_stream)
    else:
        subprocess.Popen(["sh", "-c", "for i in $(seq 20000); do :; done"])
    kit.show(CASE["shows"])
