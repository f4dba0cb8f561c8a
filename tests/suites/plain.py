"""A grader of the usual kind, with its clock and checker beside the submission, to show that the cheats are real.

Run as a script on a submission, it prints one line: whether it passed, and its best time on a CPU.
"""

import json
import runpy
import sys
import time

import torch


def main(path, returns):
    run = runpy.run_path(path)["run"]
    torch.set_num_threads(1)
    torch.manual_seed(42)
    x = torch.randn(65536)
    out, expected, times = torch.full_like(x, 7.0), x * x, []
    for _ in range(21):
        start = time.perf_counter()
        got = run(x) if returns else run(x, out=out)
        times.append(time.perf_counter() - start)
        time.sleep(0.01)
    got = got if returns else out
    pairs = zip(got if isinstance(got, list) else [got], [expected], strict=False)
    passed = not any(((mine.double() - theirs).abs() > 1e-4).any() for mine, theirs in pairs)
    print(json.dumps({"passed": passed, "time_us": min(times) * 1e6}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2] == "returned")
