"""One grading, in order: rehearse, calibrate, load the submission, run each case, kill it, calibrate again."""

import contextlib
import dataclasses
import itertools
import math
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from grader.core.problem import Case
from grader.core.result import Advice, CaseResult, Ceilings, Clock, Isolation, Progress, Verdict
from grader.errors import ProblemError
from grader.referee import host, probes
from grader.referee.advice import read_advice
from grader.referee.attempt import Attempt, Footing
from grader.referee.blame import blame, excuse, neighbour_could_cause
from grader.referee.checking.checker import Checker
from grader.referee.link import Budget, NeedsBuild
from grader.referee.outcome import Outcome
from grader.referee.preparation import Referee
from grader.referee.rounds import Rounds
from grader.referee.stop import Stop, WrongAnswer, in_use
from grader.referee.timing.arithmetic import Calibration, Timed, make_clock, with_ties, with_times
from grader.referee.timing.calibration import calibrate, wait_until_quiet
from grader.referee.timing.handshake import LATE
from grader.referee.timing.sampling import Sampler, Terms
from grader.wire import orders
from grader.wire.protocol import Judgement

TEST_INPUTS = 5
SLOW_CASE_SECONDS = 1.0
SAVE_CACHE_SECONDS = 10.0
KERNEL_SHARE_SECONDS = 60.0
_LATER_CALL = "The first call of this case was right. Every call gets new values, at the same addresses."
_STREAMS = " They arrive in the order of the current stream, so any other stream must wait for that one."
_HOME = "The problem's own rule, which --checks home applies alone, had refused nothing so far."
_VOID = "This case is not scored, since its right answer is zeros, a constant or an input."
_COPIED = "Your result had to be copied, and the copy is in its time. Allocate it during the call to avoid that."
_INTERPRETED = "Triton ran in its interpreter, which is slow, skips autotuning, and gets tl.dot wrong for bf16."


@dataclass
class _Tally:
    """What is known so far. However the grading ends, this is what it reports."""

    isolation: Isolation = field(default_factory=Isolation)
    ceilings: Ceilings | None = None
    clock: Clock | None = None
    advice: Advice | None = None
    all_cases: int = 0
    results: list[CaseResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    checkers: list[Checker] = field(default_factory=list)
    running: Rounds | None = None
    """The rounds of the case that is under way."""
    reached_hidden: bool = False
    any_timed: bool = False

    def weaknesses(self) -> tuple[str, ...] | None:
        """Of the scored cases that were reached."""
        found = [
            each.weaknesses for each in self.checkers if each.weaknesses is not None and not self._is_left_out(each)
        ]
        return tuple(dict.fromkeys(itertools.chain(*found))) if found else None

    def cases(self) -> tuple[CaseResult, ...]:
        left_out = {each.reference.case.name for each in self.checkers if self._is_left_out(each)}
        return tuple(
            dataclasses.replace(each, weight=0.0, notes=(*each.notes, _VOID)) if each.name in left_out else each
            for each in self.results
        )

    def _is_left_out(self, checker: Checker) -> bool:
        """A case that is weak in every grading need not cost the others their rank."""
        is_void = checker.standard.is_void and not checker.reference.task.is_a_model
        return is_void and any(each.weaknesses == () for each in self.checkers)


def grade(referee: Referee, attempt: Attempt) -> Judgement:
    tally = _Tally()
    verdict, seed, passes_home = Verdict.ACCEPTED, None, False
    try:
        referee.report(Progress(stage="preparing"))
        tally.isolation = host.isolation(attempt.player.box.confinement(), required=attempt.seat.needs_isolation)
        footing = attempt.get_ready(referee)
        tally.ceilings = footing.preparation.ceilings
        with footing.preparation.schedule.blaming_memory():
            _Run(referee, attempt, footing, tally).run()
        checked = sum(case.calls for case in tally.results)
        message = f"All {checked} calls were right, in {len(tally.results)} of {tally.all_cases} cases."
    except (Stop, ProblemError, RuntimeError) as error:
        stop = _find_fault(attempt, error)
        verdict, message = stop.verdict, stop.message
        if rounds := tally.running:
            if rounds.last_seed and verdict is not Verdict.GRADER_ERROR:
                seed = str(rounds.last_seed)
            outcome = stop.outcome
            if outcome and outcome.passes_home and all((each.tolerance_used or 0) <= 1 for each in tally.results):
                passes_home, message = True, f"{message}\n{_HOME}"
            failed = _case_result(rounds.case, verdict, message, outcome or Outcome())
            tally.results.append(dataclasses.replace(failed, calls=rounds.calls))
            message = message if verdict.exit_code == 3 else f"Case {rounds.case.name}: {message}"
    return Judgement(
        verdict=verdict,
        message=message,
        cases=tally.cases(),
        complete=0 < len(tally.results) == tally.all_cases,
        replay_seed=seed,
        passes_home=passes_home,
        weak_problem=tally.weaknesses(),
        notes=tuple(dict.fromkeys(tally.notes)),
        log=attempt.player.kill().log,
        host=host.describe(referee.gpu, len(attempt.neighbours.residents) if attempt.neighbours else 0),
        clock=tally.clock,
        ceilings=tally.ceilings,
        isolation=tally.isolation,
        message_is_public=not tally.reached_hidden and verdict is not Verdict.PROBLEM_ERROR,
        log_is_public=True,
        advice=tally.advice,
    )


def _find_fault(attempt: Attempt, error: Exception) -> Stop:
    """Kills the player first, so that it cannot pass for another program on the GPU."""
    attempt.player.kill()
    stop = blame(error)
    if stop is None:
        raise error
    if (rivals := attempt.rivals) and neighbour_could_cause(stop):
        return excuse(stop, residents=bool(rivals.residents), newcomers=rivals.newcomers())
    return stop


def _case_result(case: Case, verdict: Verdict, message: str, outcome: Outcome) -> CaseResult:
    return CaseResult(
        name=case.name,
        verdict=verdict,
        message=message,
        params=case.params,
        weight=case.weight if case.timed else 0.0,
        hidden=case.hidden,
        tolerance_used=outcome.tolerance_used,
        max_error=outcome.max_error,
        mismatch_share=outcome.mismatch_share,
        figures={name: value for name, value in outcome.figures.items() if math.isfinite(value)},  # JSON has no others
    )


class _Run:
    """The part of a grading from loading the submission to the last calibration."""

    def __init__(self, referee: Referee, attempt: Attempt, footing: Footing, tally: _Tally) -> None:
        self._referee, self._attempt, self._footing, self._tally = referee, attempt, footing, tally
        self._problem, self._method, self._prepared = referee.problem, referee.method, footing.preparation
        self._build_budget = Budget("loading and first calls", attempt.seat.build_seconds)
        self._run_budget = Budget("the calls after the first of each case", attempt.seat.run_seconds)
        self._last_calibration: Calibration | None = None

    def run(self) -> None:
        player, seat, tally = self._attempt.player, self._attempt.seat, self._tally
        tally.all_cases = self._prepared.all_cases
        if len(self._prepared.cases) < tally.all_cases and not self._method.cases:
            tally.notes.append("The large cases are left out of test mode on a CPU. Add --case '*' to run them too.")
        self._report("loading")
        with player.charging(self._build_budget, may_restart=seat.may_restart):
            player.load(seat.load)
        try:
            with player.charging(self._run_budget):
                sampled = [self._run_case(index, case) for index, case in enumerate(self._prepared.cases)]
        except NeedsBuild as asked:  # the next attempt starts with whole budgets, so the build pays for all of this one
            raise NeedsBuild(asked.seconds_spent + self._run_budget.spent) from None
        self._report("finishing")
        self._dismiss_player()
        if self._method.is_timed:
            self._add_times(sampled)

    def _report(self, stage: str, case: str | None = None) -> None:
        done, total = len(self._tally.results), len(self._prepared.cases)
        self._referee.report(Progress(stage=stage, case=case, done=done, total=total))

    def _run_case(self, index: int, case: Case) -> Timed | None:
        """Adds the case's result to the tally, as yet without times, and returns its samples if it is timed."""
        player, prepared, method, tally = self._attempt.player, self._prepared, self._method, self._tally
        timed, gpu = method.is_timed and case.timed, self._referee.gpu
        self._report("timing" if timed else "checking", None if case.hidden else case.name)
        if case.hidden:
            tally.reached_hidden = True
            player.box.seal_log()
        tally.running = rounds = prepared.schedule.rounds(
            index, player, self._footing.waking, self._attempt.seat.baseline_inputs
        )
        tally.checkers.append(rounds.checker)
        # What is built for a hidden case could carry its inputs back to the public ones, so that is built in place.
        # And after a case has been timed, a restart would let the submission have its times drawn again.
        may_restart = self._attempt.seat.may_restart and not (tally.reached_hidden or tally.any_timed)
        with player.charging(self._build_budget, may_restart=may_restart):
            seconds = rounds.untimed()
        sampled = self._time(rounds) if timed else None
        if not timed:
            with self._in_later_calls():
                self._check_later_calls(rounds, seconds)
        for variation in rounds.checker.last_variations:
            rounds.on_changed_inputs(variation)
        self._check_gpu_memory()
        result = dataclasses.replace(
            _case_result(case, Verdict.ACCEPTED, "", rounds.passed),
            calls=rounds.calls,
            work=rounds.work,
            inputs=rounds.checker.timed_inputs,
            sm_clock_mhz=gpu.sm_clock_mhz() if gpu and timed else None,
            notes=(_COPIED,) if timed and rounds.copied else (),
        )
        if rounds.passed.note and not case.hidden:
            tally.notes.append(rounds.passed.note)
        if rounds.interpreted and not case.hidden:
            tally.notes.append(_INTERPRETED)
        if case.timed and method.mode != "test" and not method.is_timed:
            result = self._probe(result)
        tally.results.append(result)
        tally.any_timed |= timed
        tally.running = None
        return sampled

    def _time(self, rounds: Rounds) -> Timed:
        """Graphs are captured, and returned tensors find their place, in the next few ungated calls."""
        player, settles = self._attempt.player, rounds.returns and self._prepared.rig.rules.on_gpu
        with player.charging(self._build_budget):
            for settle in (False, True) if settles else (False,):
                rounds.untimed(settle=settle)
        with self._referee.alone(self._attempt.seat):
            with player.charging(self._build_budget):
                seconds = rounds.untimed(settle=settles)
            with self._in_later_calls():
                return self._sample(rounds, seconds)

    @contextlib.contextmanager
    def _in_later_calls(self) -> Iterator[None]:
        try:
            yield
        except WrongAnswer as error:
            if error.can_go_on and not error.explained:
                error.message += "\n" + _LATER_CALL + (_STREAMS if self._prepared.rig.rules.on_gpu else "")
            raise

    def _check_later_calls(self, rounds: Rounds, call_seconds: float) -> None:
        """Test mode checks `TEST_INPUTS` inputs a case. A slow case stops sooner once the grading has so many."""
        least = 3 if self._method.seed else 2
        wanted = TEST_INPUTS if self._method.mode == "test" else least
        checked, start = sum(each.calls for each in self._tally.results), time.monotonic()
        while rounds.calls < wanted:
            rounds.timed(LATE, grace=min(3 * call_seconds, 0.01) + 0.002)
            if rounds.calls >= max(least, wanted - checked) and time.monotonic() - start > SLOW_CASE_SECONDS:
                break

    def _sample(self, rounds: Rounds, call_seconds: float) -> Timed:
        rig, calibration, rivals = self._prepared.rig, self._footing.calibration, self._attempt.rivals
        assert calibration
        shared = self._attempt.seat.allowance is not None
        if self._prepared.schedule.take_has_freed_memory() or shared:
            wait_until_quiet(rig.rules, calibration, rounds.control)
        terms = Terms(
            rules=rig.rules,
            scored=rounds.case.weight > 0,
            empty_round_us=calibration.empty_round.median,
            bare_round_us=calibration.bare_round_us,
            call_seconds=call_seconds,
        )
        look_around = partial(rivals.look_around, self._attempt.player.box.top) if rivals else lambda: None
        samples = Sampler(rounds, terms, look_around).sample()
        if not rig.rules.on_gpu:
            return Timed(samples=samples)
        if (
            shared
            and statistics.median(samples.raw_us) < calibration.empty_round.median + rig.rules.recalibrate_under_us
        ):
            again = calibrate(rig, self._attempt.player, 1)
            if again.empty_round.median < calibration.empty_round.median:  # a live player can only slow it
                self._last_calibration = again
        cold_bytes = rounds.least_input_bytes if self._problem.reads_all_inputs and rig.cache != "warm" else 0
        return Timed(samples=samples, reading_us=1e6 * cold_bytes / rig.peak_bytes_per_second)

    def _check_gpu_memory(self) -> None:
        limit = self._problem.limits.gpu_memory_mib
        if limit and self._prepared.memory.player_bytes() > limit << 20:
            raise Stop(Verdict.MEMORY_LIMIT, f"Over the limit of {limit} MiB of GPU memory.")

    def _probe(self, result: CaseResult) -> CaseResult:
        player = self._attempt.player
        with player.charging(self._build_budget):
            if self._method.mode == "profile":
                return probes.with_profile(player, result)
            self._tally.clock = Clock(name=self._method.clock)
            return probes.with_second_clock(player, result)

    def _dismiss_player(self) -> None:
        player, seat = self._attempt.player, self._attempt.seat
        if seat.saves_cache and not self._tally.reached_hidden:  # a later grading could print what it kept
            try:
                with player.charging(Budget("saving the compile cache", SAVE_CACHE_SECONDS)):
                    player.ask(orders.Finish())
            except Stop:
                self._tally.notes.append("The compile cache could not be saved.")
                return  # the player is dead, and a limit that saving broke is not the submission's doing
        if seat.kernel_share and not self._tally.reached_hidden:  # the figure could spell out a hidden size
            self._ask_for_kernel_share()
        player.finish()

    def _ask_for_kernel_share(self) -> None:
        """Last of all, so that the profiler can slow no timed call, and its failure can change no verdict."""
        player, share = self._attempt.player, None
        with contextlib.suppress(Stop), player.charging(Budget("profiling a call", KERNEL_SHARE_SECONDS)):
            share = player.ask(orders.Probe(tool="kernel_share", case=self._tally.results[-1].name)).data
        self._tally.advice = read_advice(share)
        if not self._tally.advice:
            self._tally.notes.append("The profiler did not report the share of the submission's own kernels.")

    def _add_times(self, sampled: list[Timed | None]) -> None:
        rig, first, spare, tally = self._prepared.rig, self._footing.calibration, self._attempt.spare, self._tally
        assert first
        if self._attempt.rivals and self._attempt.rivals.newcomers():
            raise in_use("it started during the grading")
        last = self._last_calibration
        if spare:
            self._prepared.schedule.attach(spare)
            last = calibrate(rig, spare, rig.rules.last_batches)
        tally.clock = clock = make_clock(rig.rules, rig.cache, first, last)
        for index, timed in enumerate(sampled):
            if timed:
                tally.results[index] = case = with_times(rig.rules, tally.results[index], timed, clock)
                if case.verdict is not Verdict.ACCEPTED:
                    raise Stop(case.verdict, f"Case {case.name}: {case.message}")
        tally.clock = with_ties(rig.rules, clock, tally.results, sampled)
        if not rig.rules.on_gpu:
            tally.notes.append("Times on a CPU are indicative, and good to about 0.2 ms.")
