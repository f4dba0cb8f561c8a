"""An engine that starts no process. A source is `# WORD ...`: what its first, second, ... grading gives.

A number is an accepted time in µs, and the last word repeats. Each timing of a baseline is 1 µs slower than the last.
"""

import dataclasses
import threading

from grader.core.result import Clock, ProblemInfo, SubmissionInfo, Verdict
from grader.errors import GraderError
from grader.version import CHECKS_VERSION, CLOCK_VERSION
from tests.records.results import make_refusal, make_result


class ScriptedEngine:
    def __init__(self):
        self.graded, self.baselines_timed = [], 0
        self.unfit, self.weak, self.on_build, self.on_judge = False, {}, lambda job: None, lambda options: None
        self._lock = threading.Lock()

    def build(self, submission, problem, options, observer, *, stranger):
        self.on_build(options.job)

    def warm_up(self, device):
        pass

    def close(self):
        pass

    def check_device(self, device, **named):
        if self.unfit:
            raise GraderError("The device check failed: it is gone.")

    def judge(self, submission, problem, options, observer, *, build=None, stranger):
        observer.tick()
        if submission.name == "reference.py":
            return self._time_baseline(submission, problem, options)
        self.on_judge(options)
        with self._lock:
            script = ["build_error"] if submission.flaw else submission.source.partition("\n")[0].split()[1:]
            word = script[min(self.graded.count(options.job), len(script) - 1)]
            self.graded.append(options.job)
        if word == "raise":
            raise ZeroDivisionError("a bug")
        if word == "interrupt":
            raise KeyboardInterrupt
        self.unfit |= word == "break_device"
        return self._result("grader_error" if self.unfit else word, submission, problem, options)

    def _time_baseline(self, submission, problem, options):
        self.baselines_timed += 1
        return self._result(str(99 + self.baselines_timed), submission, problem, options)

    def _result(self, word, submission, problem, options):
        facts = {
            "submission": SubmissionInfo(name=submission.name, sha256=submission.sha256),
            "problem": ProblemInfo(name=problem.name, sha256=problem.sha256, format=problem.format, ranking="geomean"),
            "options": options,
            "checks_version": CHECKS_VERSION,
            "weak_problem": self.weak.get(problem.name, ()),
        }
        if word[0].isdigit():
            return make_result(
                float(word), float(word) / 100, clock=Clock(name="outside", version=CLOCK_VERSION), **facts
            )
        return dataclasses.replace(make_refusal(**facts), verdict=Verdict(word))
