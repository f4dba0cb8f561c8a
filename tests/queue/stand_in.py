"""The `grade` command with a scripted engine and a short lease, for faults that the real one cannot show on demand.

Usage: stand_in.py FOLDER ARGUMENT...  A submission's first comment lists what its first, second, ... grading does;
the last word repeats. Every call is logged in FOLDER/calls. The device is unfit while FOLDER/unfit exists.
"""

import dataclasses
import json
import os
import signal
import sys
import time
from pathlib import Path

from grader.core.result import Host, ProblemInfo, Progress, Result, SubmissionInfo, Verdict
from grader.errors import Cancelled, DiskError, ProblemError, UsageError
from grader.grading import engine

FOLDER = Path(sys.argv.pop(1))


def note(**call):
    with open(FOLDER / "calls", "a+") as calls:
        print(json.dumps({"pid": os.getpid(), **call}), file=calls)
        calls.seek(0)
        return [json.loads(line) for line in calls if line.endswith("\n")]


class StandIn(engine.Engine):
    def close(self):
        note(call="close")

    def warm_up(self, device):
        pass

    def build(self, *arguments, **named):
        return None

    def judge(self, submission, problem, options, observer, **named):
        if options.job is None:
            note(call="check")
            word = "grader_error" if (FOLDER / "unfit").exists() else "accepted"
        else:
            facts = {"foreign": problem.foreign, "sha256": problem.sha256}
            earlier = sum(call.get("job") == options.job for call in note(call="grade", job=options.job, **facts)) - 1
            observer.tick(Progress(stage="timing", case=problem.name, done=1, total=3))
            script = submission.source.partition("\n")[0].split()[1:]
            word = script[min(earlier, len(script) - 1)]
        return Result(
            verdict=self.act(word, observer.cancel),
            message=word,
            submission=SubmissionInfo(name=submission.name, sha256=submission.sha256),
            problem=ProblemInfo(name=problem.name, sha256="1" * 64, format="native", ranking="geomean"),
            options=options,
            host=Host(
                device_type=os.environ.get("STAND_IN_TYPE", "cpu"), device=os.environ.get("STAND_IN_MODEL", "cpu")
            ),
            grader_version="0",
            date="2026-01-01T00:00:00+00:00",
        )

    def act(self, word, cancel):
        match word:
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
            case "raise":
                raise ZeroDivisionError("a bug")
            case "bad_problem":
                raise ProblemError("The reference is broken.")
            case "bad_request":
                raise UsageError("No case matches.")
            case "small_disk":
                raise DiskError("No space is left for this one.")
            case "break_device":
                (FOLDER / "unfit").touch()
                return Verdict.GRADER_ERROR
            case "fill_disk":
                (FOLDER / "unfit").touch()
                raise UsageError("Cannot write the record.")
            case "die_of_the_stop":
                cancel.wait()
                return Verdict.RUNTIME_ERROR
            case "slow":
                time.sleep(0.3)
            case "hold":
                while not (FOLDER / "release").exists():
                    if cancel.wait(0.02):
                        raise Cancelled("Cancelled.")
            case _:
                return Verdict(word)
        return Verdict.ACCEPTED


if __name__ == "__main__":
    engine.Engine = StandIn
    from grader.cli.main import main
    from grader.grading import failures
    from grader.grading.lineup import Lineup
    from grader.queue import opening, worker

    worker.LEASE_SECONDS = 1.5
    failures.MAX_LOSSES = int(os.environ.get("STAND_IN_LOSSES", failures.MAX_LOSSES))
    if "STAND_IN_AHEAD" in os.environ:  # As if on a GPU.
        ahead = int(os.environ["STAND_IN_AHEAD"])
        lineup = Lineup(["cpu"] * (1 + ahead))
        opening.Worker = lambda runner, _: worker.Worker(dataclasses.replace(runner, lineup=lineup), ahead)
    main()
