"""Times `grade board` over made-up records of a real GPU record's size.

python benchmarks/board.py [--records 10000] [--users 1000] [--keep FOLDER]
"""

import argparse
import contextlib
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from grader.core.options import Options
from grader.core.result import CaseResult, Ceilings, Clock, Host, ProblemInfo, Result, SubmissionInfo, Verdict, Work
from grader.records.keys import ensure_key
from grader.records.record import sign_record

TARGET_SECONDS = 10
CASES = 15


def make_case(rng: random.Random, number: int, slowness: float) -> CaseResult:
    time_us = round(slowness * (3.5 + 2**number / 200), 3)
    return CaseResult(
        name=f"rows{2**number}_d8192",
        verdict=Verdict.ACCEPTED,
        params={"rows": 2**number, "d": 8192},
        weight=float(number >= CASES - 2),
        time_us=time_us,
        low_us=time_us - 0.2,
        high_us=time_us + 0.2,
        mean_us=time_us,
        samples_us=tuple(round(time_us + rng.random() - 0.5, 3) for _ in range(rng.randint(50, 300))),
        work=Work(elements=512 * 2**number, bytes=1024 * 2**number),
    )


def make_result(rng: random.Random, number: int, users: int) -> Result:
    slowness = 1 + rng.expovariate(1)
    return Result(
        verdict=Verdict.ACCEPTED,
        message="Made up for a benchmark.",
        score_us=61 * slowness,
        score_low_us=61 * slowness - 0.2,
        score_high_us=61 * slowness + 0.2,
        cases=tuple(make_case(rng, case, slowness) for case in range(CASES)),
        complete=number % 50 > 0,
        rankable=number % 50 > 0,
        submission=SubmissionInfo(name="submission.py", sha256=rng.randbytes(32).hex()),
        problem=ProblemInfo(
            name=f"problem{number % 3}", sha256=f"{number % 3:064}", format="native", ranking="geomean"
        ),
        options=Options(user=f"user{rng.randrange(users)}"),
        host=Host(device="Made-up GPU"),
        clock=Clock(name="outside"),
        ceilings=Ceilings(bytes_per_second=3e12),
        grader_version="0",
        date="2026-01-01T00:00:00+00:00",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=10_000)
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--keep", help="write the records to this new folder, and leave them")
    args = parser.parse_args()
    with contextlib.nullcontext(args.keep) if args.keep else tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), random.Random(0)
        key = ensure_key(folder / "key.pem")
        size = sum(
            (folder / f"{number}.json").write_bytes(sign_record(make_result(rng, number, args.users), key))
            for number in range(args.records)
        )
        print(f"{args.records:,} records of {size / args.records / 1000:.0f} kB, {args.users:,} users, 3 problems")
        command = [sys.executable, "-m", "grader", "board", name, "--key", str(folder / "key.pem.pub")]
        for label, flags in {"terminal": [], "JSON": ["--json"], "HTML": ["--html", f"{name}/board.html"]}.items():
            before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            output = subprocess.run([*command, *flags], check=True, stdout=subprocess.PIPE).stdout
            wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
            if label == "JSON" and len(json.loads(output)["excluded"]) != len(range(0, args.records, 50)):
                sys.exit("The board did not exclude exactly the partial records.")
            cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            print(f"{label:9}{wall:6.2f} s wall, {cpu:5.2f} s CPU (target: under {TARGET_SECONDS} s for 10,000)")
        print(f"Peak memory of one process: {after.ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    main()
