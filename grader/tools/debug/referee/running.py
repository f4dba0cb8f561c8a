"""One debugging session: the referee's own steps and the player's own loaders, with nothing between them."""

import bdb
import contextlib
import ctypes
import faulthandler
import itertools
import os
import pkgutil
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from grader.arena import tree
from grader.arena.randomness import seeded
from grader.core.problem import Case, select_cases
from grader.core.result import Verdict
from grader.core.text import count
from grader.errors import Cancelled, ProblemError
from grader.player import failure, repairs
from grader.player.building.extensions import Extensions
from grader.player.languages import KINDS
from grader.player.loading import Loaded
from grader.referee import steps
from grader.referee.checking.checker import Checker, Question
from grader.referee.checking.reference import DeviceBroken, Reference, Unbearable
from grader.referee.checking.survey import survey
from grader.referee.checking.variations import OWN, VARIATIONS
from grader.referee.hosting import flags
from grader.referee.hosting.values import plain
from grader.referee.memory.guards import Guards
from grader.referee.outcome import Outcome
from grader.referee.seeds import case_seeds
from grader.referee.task import Answer, Call, Task
from grader.referee.watch import Watch
from grader.tools.debug.referee.arguments import Copies, save
from grader.tools.debug.session import Conclusion, Session

_RETURNED_INSTEAD = "The call returned a tensor, which is ignored. Write the result into the output argument."


class _Failed(Exception):
    """The submission is at fault."""

    def __init__(self, verdict: Verdict, message: str) -> None:
        self.ending = Conclusion(verdict, message)


def run(session: Session) -> Conclusion:
    """Raises `ProblemError` and `UsageError` as a grading would report them."""
    faulthandler.enable(2)
    repairs.install(interpret_triton=not session.on_gpu)
    if session.on_gpu:
        torch.cuda.synchronize()  # makes the context that the next line applies to
        torch.cuda.profiler.stop()  # so that ncu passes over the generator's and the checker's kernels
    with open(os.devnull, "wb") as nobody:
        try:
            return _Debugging(session, Watch(nobody.fileno(), 0, 0)).run()
        except _Failed as failed:
            return failed.ending
        except DeviceBroken:
            raise ProblemError("The reference breaks the GPU on changed inputs. Add --checks home.") from None


class _Debugging:
    def __init__(self, session: Session, watch: Watch) -> None:
        self._session, self._watch = session, watch
        self._problem, self._options = session.problem, session.options
        self._device = torch.device("cuda:0" if session.on_gpu else "cpu")
        self._flags = flags.snapshot()
        self._loaded, self._copies = Loaded(session.load), Copies()
        self._function: Any = None
        with self._doing("loading the problem"):
            self._task: Task = pkgutil.resolve_name(self._problem.task)(self._problem, self._device)

    def run(self) -> Conclusion:
        session, case, passed, made = self._session, self._choose_case(), Outcome(), 0
        seeds = case_seeds(self._options.seed)
        asked = list(itertools.islice(seeds, session.calls))
        reference = Reference(self._task, self._doing, case)
        checker = Checker(reference, survey(reference, self._options, replace(asked[0], variation=OWN)), self._options)
        for number, seed in enumerate(asked, 1):
            session.say(f"Case {case.name}, call {number} of {session.calls}, on {self._device.type}: --seed {seed}")
            question = checker.ask(seed)
            self._save(case, question.call)
            if (passed := passed.then(self._call(checker, question, last=number == session.calls))).fault:
                break
        for variation in [] if passed.fault or self._options.seed else checker.changed_inputs:
            with contextlib.suppress(Unbearable):
                question = checker.ask(seed := replace(next(seeds), variation=variation), optional=True)
                session.say(f"On changed inputs ({VARIATIONS[variation].words}): --seed {seed}")
                made += 1
                if (passed := passed.then(self._call(checker, question, last=False))).fault:
                    break
        if passed.fault:
            return Conclusion(Verdict.WRONG_ANSWER, f"Case {case.name}: {passed.fault}")
        used = "" if passed.tolerance_used is None else f", using {passed.tolerance_used:.1%} of the tolerance"
        return Conclusion(Verdict.ACCEPTED, f"Case {case.name}: right in {count(session.calls + made, 'call')}{used}.")

    def _choose_case(self) -> Case:
        options = self._options
        with self._doing("listing the cases"):
            every = self._task.cases()
        if not every:
            raise ProblemError("The problem has no cases.")
        first, *others = sorted(select_cases(every, options.cases), key=lambda case: case.hidden)
        if others:
            replay = " A seed gives a failure's inputs only in the case that failed." if options.seed else ""
            self._session.say(f"This is the first of {len(others) + 1} cases. --case picks another.{replay}")
        return first

    def _save(self, case: Case, call: Call) -> None:
        """Before the call, since the submission may end the process."""
        if path := self._session.save:
            own = steps.reference(self._task, self._doing, case, call)
            save(path, call, own, problem=self._problem.name, case=case.name, seed=str(call.seed))
            self._session.say(f"Saved its inputs and the expected answer to {path}")

    def _call(self, checker: Checker, question: Question, *, last: bool) -> Outcome:
        call, seed = question.call, question.call.seed
        if self._function is None:
            self._load(call)
        handed, guards = self._copies.of(call, self._problem.signature, seed.generator(self._device, "guards"))
        with self._blamed(Verdict.RUNTIME_ERROR), seeded(call.shared_seed), self._marked_for_profilers(last):
            value = self._function(*handed.args, **handed.kwargs)
        outcome = self._judge(checker, question, handed, guards, value)
        if outcome.fault is None:
            checker.advance(call)
        return outcome

    def _load(self, call: Call) -> None:
        loaded, order = self._loaded, self._session.build
        with self._blamed(Verdict.BUILD_ERROR):
            if loaded.source.built.exists():  # a folder from `grade build --out` brings its extensions
                Extensions(loaded.source).install()
            if order and (build := KINDS[loaded.source.plan.language].build):
                build(loaded.source, order)
            loaded.load()
        with self._blamed(Verdict.RUNTIME_ERROR):
            self._function = loaded.bind(call.setup)

    def _judge(self, checker: Checker, question: Question, handed: Call, guards: Guards, value: Any) -> Outcome:
        call = question.call
        returned = value if call.returns else None
        try:
            tree.encode_returned(returned, lambda leaf: None)
        except TypeError as error:
            return Outcome(f"The call must return tensors, numbers or strings, and {error}.")
        if fault := (checker.strict and guards.fault()) or tree.wrong_device(
            tree.leaves(returned), self._device, self._task.results_on_host
        ):
            return Outcome(fault)
        answer = Answer(plain(handed.outputs), tree.map_tensors(plain(returned), lambda each: each.to(self._device)))
        if (outcome := checker.judge(question, answer)).fault is None or outcome.passes_home:
            return outcome
        with self._doing("looking for the cause of a wrong answer"):
            cause = self._task.explain(call, getattr(self._loaded.driver, "explain", lambda: None))
        ignored = isinstance(value, torch.Tensor) and not call.returns
        elsewhere = ignored and all(value.data_ptr() != each.data_ptr() for each in handed.outputs.values())
        slip = _RETURNED_INSTEAD if elsewhere else None
        return Outcome("\n".join(filter(None, (outcome.fault, slip, guards.overwritten(), cause))))

    @contextlib.contextmanager
    def _doing(self, place: str, *_: object) -> Iterator[None]:
        """Problem and submission each keep their own setting of torch's switches, as they do in a grading."""
        with flags.set_to(self._flags), self._watch.doing(place):
            yield
            self._flags = flags.snapshot()

    @contextlib.contextmanager
    def _blamed(self, verdict: Verdict) -> Iterator[None]:
        try:
            yield
        except bdb.BdbQuit:
            raise Cancelled from None
        except (Exception, SystemExit) as error:
            raise _Failed(verdict, failure.describe(error, self._loaded.source)["text"]) from None
        finally:
            ctypes.CDLL(None).fflush(None)  # what it printed from C belongs before our next line

    @contextlib.contextmanager
    def _marked_for_profilers(self, last: bool) -> Iterator[None]:
        """Only the last call is profiled, so that with `--calls 2` no autotuning is."""
        if not self._session.on_gpu:
            yield
            return
        torch.cuda.synchronize()
        if last:
            torch.cuda.profiler.start()
        with torch.cuda.nvtx.range("submission"):
            yield
            torch.cuda.synchronize()  # a kernel's fault shows here
        torch.cuda.profiler.stop()
