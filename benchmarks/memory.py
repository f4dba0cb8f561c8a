"""How much GPU memory the referee holds, by the size of a call and by the number of rounds. Needs a GPU.

python benchmarks/memory.py
"""

import os
import tempfile
from pathlib import Path

import peer

from grader import Grader, Options, Submission, load_problem
from grader.host.devices import choose

RELU = load_problem("relu")
SOURCE = "import torch\nZERO = torch.tensor(0.0)\ndef relu(x, out): torch.fmax(x, ZERO, out=out)"


def held(grader, case, mode):
    """The most MiB that NVML shows for one process once the case is over, and the calls. The player allocates none."""
    gpu, seen = choose("cuda"), []

    def look(step):
        if step.stage == "finishing":
            seen.extend(each.usedGpuMemory for each in gpu.ask("ComputeRunningProcesses"))

    options = Options(device="cuda", mode=mode, cases=(case.name,))
    result = grader.grade(Submission.from_source(SOURCE), RELU, options, on_progress=look)
    assert result.accepted, result.message
    return max(seen) >> 20, result.cases[0].calls


def needed(case):
    """MiB for a call's arguments, and for the reference's answer and temporaries."""
    import torch

    problem = peer.load(Path(RELU.path, "problem.py"))
    made = problem.generate(torch.Generator("cuda"), **case.params)
    torch.cuda.reset_peak_memory_stats()
    problem.reference(made["x"])
    reference = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    return sum(each.nbytes for each in made.values()) >> 20, reference >> 20


def main():
    cases = [case for case in RELU.cases if case.timed]
    with Grader() as grader:  # first, so that this process has no context yet
        rows = [[held(grader, case, mode) for mode in ("test", "ranked")] for case in cases]
    print(f"{choose('cuda').name}, MiB\n\n| relu | Arguments | Reference | Held in test mode | Held in ranked mode |")
    for case, row in zip(cases, rows, strict=True):
        cells = [case.name, *needed(case), *(f"{size} after {calls} calls" for size, calls in row)]
        print(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main()
