"""One grading, in order: rehearse, calibrate, load the submission, run each case, kill it, calibrate again."""

import dataclasses
from collections.abc import Callable

import torch

from grader.errors import ProblemError, is_out_of_gpu_memory
from grader.gpus import Gpu
from grader.problem.model import Case
from grader.protocol import Findings, Job
from grader.referee import calibration, host, probes
from grader.referee.calibration import Timed
from grader.referee.link import Budget, Link
from grader.referee.neighbours import Neighbours, in_use
from grader.referee.rehearsal import Needs, arena_bytes, choose_cases, rehearse
from grader.referee.rig import CpuRig, Rig
from grader.referee.rounds import Rounds
from grader.referee.sampling import SCORED_SECONDS, UNSCORED_SECONDS, Sampler, Terms
from grader.referee.stop import Disturbed, Stop, WrongAnswer
from grader.referee.task import Task
from grader.referee.watch import Watch
from grader.result import CaseResult, Ceilings, Clock, Isolation, Progress, Verdict

SAVE_CACHE_SECONDS = 10.0
_LATER_CALL = "The first call of this case was right. Every call gets new values, at the same addresses."
_STREAMS = " They arrive in the order of the current stream, so any other stream must wait for that one."
_COPIED = "In some or all calls the returned value lay outside the arena, so their times include copying it in."
_INTERPRETED = "Triton ran in its interpreter, which is slow, skips autotuning, and gets tl.dot wrong for bf16."


class Match:
    def __init__(
        self, job: Job, gpu: Gpu | None, players: list[Link], watch: Watch, report: Callable[[Progress], None]
    ) -> None:
        """`players` holds the one for the submission and, if it is to be timed, a spare for the last calibration."""
        self._job, self._gpu, self._players, self._watch, self._report = job, gpu, players, watch, report
        self._link, self._timing = players[0], len(players) > 1
        limits, timeout = job.problem.limits, job.options.timeout
        self._build = Budget("loading and first calls", timeout or limits.build_seconds)
        self._run = Budget("the calls after the first of each case", timeout or limits.run_seconds)
        self._neighbours = Neighbours(gpu) if gpu else None
        self._cases: list[Case] = []
        self._case: Case | None = None
        self._rounds: Rounds | None = None
        self._results: list[CaseResult] = []
        self._timed: dict[int, Timed] = {}
        self._notes: list[str] = []
        self._total = 0
        self._isolation = Isolation()
        self._clock: Clock | None = None
        self._ceilings: Ceilings | None = None

    def judge(self, load_task: Callable[[], Task]) -> Findings:
        verdict, message, seed = Verdict.ACCEPTED, "", None
        try:
            self._prepare(load_task)
            self._play()
            self._finish()
            checked = sum(case.calls for case in self._results)
            message = f"All {checked} calls were right, in {len(self._results)} of {self._total} cases."
        except (Stop, ProblemError, RuntimeError) as error:
            stop = self._blame(error)
            verdict, message = stop.verdict, stop.message
            if self._case:
                if self._rounds and self._rounds.last_seed and verdict is not Verdict.GRADER_ERROR:
                    seed = str(self._rounds.last_seed)
                self._results.append(self._result(self._case, verdict, message))
                message = message if verdict.exit_code == 3 else f"Case {self._case.name}: {message}"
        others = len(self._neighbours.residents) if self._neighbours else 0
        return Findings(
            verdict=verdict,
            message=message,
            cases=tuple(self._results),
            complete=0 < len(self._results) == self._total,
            replay_seed=seed,
            notes=tuple(dict.fromkeys(self._notes)),
            log=self._link.kill().log,
            host=host.describe(self._gpu, others),
            clock=self._clock,
            ceilings=self._ceilings,
            isolation=self._isolation,
        )

    def _progress(self, stage: str) -> None:
        case = self._case.name if self._case else None
        self._report(Progress(stage=stage, case=case, done=len(self._results), total=len(self._cases)))

    def _prepare(self, load_task: Callable[[], Task]) -> None:
        """Everything that must be over before a submission runs."""
        self._progress("preparing")
        self._isolation = host.isolation(self._link.box.confinement(), required=self._job.needs_isolation)
        if self._neighbours and self._timing:
            self._neighbours.require_idle()
        for player in self._players:
            player.order("start", device="cuda" if self._gpu else "cpu")
        self._rig = rig = self._make_rig()
        if self._job.options.mode != "test":
            self._ceilings = rig.ceilings(self._job.problem.flops_type)
        if self._gpu:
            torch.cuda.reset_peak_memory_stats()
        self._task = load_task()
        self._cases, self._total = choose_cases(self._task, self._watch, self._job.options)
        if len(self._cases) < self._total and not self._job.options.cases:
            self._notes.append("The large cases are left out of test mode on a CPU. Add --case '*' to run them too.")
        self._needs = [rehearse(self._task, self._watch, case) for case in self._cases]
        size, self._heap = arena_bytes(self._needs)
        rig.open_arena(size)
        rig.reserve()
        for player in self._players:
            player.expect("idle")
        self._attach(self._link)
        if self._neighbours and self._timing:
            self._neighbours.recognise_own()
        if self._timing:
            self._progress("calibrating")
            self._before = calibration.calibrate(rig, self._link, calibration.FIRST_BATCHES)

    def _make_rig(self) -> Rig:
        if not self._gpu:
            return CpuRig(torch.device("cpu"))
        from grader.referee.cuda_rig import CudaRig

        options = self._job.options
        warm = options.warm_cache or self._job.problem.cache == "warm"
        return CudaRig(torch.device("cuda", 0), "warm" if warm else "cold" if options.discard else "dirty")

    def _attach(self, link: Link) -> None:
        link.order("attach", fd=self._rig.arena.fd, size=self._rig.arena.size, heap_bytes=self._heap)
        link.expect("idle")

    def _play(self) -> None:
        problem, link = self._job.problem, self._link
        self._progress("loading")
        self._free_before = self._rig.free_bytes()
        link.budget, link.crash = self._build, Verdict.BUILD_ERROR
        name = self._job.submission_name
        link.ask("load", name=name, entry=problem.entry, signature=problem.signature, driver=problem.driver)
        link.crash = Verdict.RUNTIME_ERROR
        for case, needs in zip(self._cases, self._needs, strict=True):
            self._case = case
            self._results.append(self._play_case(case, needs))
        self._case = None

    def _result(self, case: Case, verdict: Verdict, message: str = "") -> CaseResult:
        weight = case.weight if case.timed else 0.0
        return CaseResult(name=case.name, verdict=verdict, message=message, params=case.params, weight=weight)

    def _play_case(self, case: Case, needs: Needs) -> CaseResult:
        rig, link, options = self._rig, self._link, self._job.options
        timed = self._timing and case.timed
        self._progress("timing" if timed else "checking")
        self._rounds = rounds = Rounds(self._task, case, rig, link, self._watch, self._heap, options.seed)
        link.budget = self._build
        seconds = rounds.untimed()
        if timed:  # graphs are captured, and returned tensors find their place, in the next few calls
            for settle in (False, True, True) if rounds.returns and rig.has_gate else (False, False):
                seconds = rounds.untimed(settle=settle)
        link.budget = self._run
        try:
            if timed:
                self._sample(rounds, case, needs, seconds)
            else:
                for _ in range(2 if options.seed else 1):
                    rounds.timed(early=False, grace=min(3 * seconds, 0.01) + 0.002)
        except WrongAnswer as error:
            if error.can_go_on:
                error.message += "\n" + _LATER_CALL + (_STREAMS if rig.has_gate else "")
            raise
        self._check_gpu_memory()
        result = dataclasses.replace(
            self._result(case, Verdict.ACCEPTED),
            calls=rounds.calls,
            work=needs.work,
            sm_clock_mhz=self._gpu.sm_clock_mhz() if self._gpu and timed else None,
            notes=(_COPIED,) if timed and rounds.copied else (),
        )
        if rounds.interpreted:
            self._notes.append(_INTERPRETED)
        return self._probe(result) if case.timed and options.mode != "test" and not self._timing else result

    def _sample(self, rounds: Rounds, case: Case, needs: Needs, call_seconds: float) -> None:
        terms = Terms(
            has_gate=self._rig.has_gate,
            empty_round_us=self._before.empty_round.median,
            resolution=self._rig.resolution,
            seconds=SCORED_SECONDS if case.weight else UNSCORED_SECONDS,
            call_seconds=call_seconds,
        )
        samples = Sampler(rounds, terms, self._neighbours.look_around if self._neighbours else lambda: None).sample()
        cold = self._job.problem.reads_all_inputs and self._rig.cache != "warm"
        share = (needs.work.bytes or 0) / self._rig.l2_bytes if self._rig.l2_bytes else 0.0
        self._timed[len(self._results)] = Timed(samples, needs.input_bytes if cold else 0, share)

    def _check_gpu_memory(self) -> None:
        limit = self._job.problem.limits.gpu_memory_mib
        if limit and self._gpu and self._free_before - self._rig.free_bytes() > limit << 20:
            raise Stop(Verdict.MEMORY_LIMIT, f"Over the limit of {limit} MiB of GPU memory.")

    def _probe(self, result: CaseResult) -> CaseResult:
        self._link.budget = self._build
        if self._job.options.mode == "profile":
            return probes.with_profile(self._link, result)
        self._clock = Clock(name=self._job.options.clock)
        return probes.with_second_clock(self._link, result)

    def _finish(self) -> None:
        self._progress("finishing")
        if self._job.options.compile_cache:
            self._link.budget = Budget("saving the compile cache", SAVE_CACHE_SECONDS)
            try:
                self._link.ask("finish")
            except Stop:
                self._notes.append("The compile cache could not be saved.")
        self._link.finish()
        if not self._timing:
            return
        if self._neighbours and self._neighbours.newcomers():
            raise in_use("it started during the grading")
        spare = self._players[1]
        self._attach(spare)
        after = calibration.calibrate(self._rig, spare, calibration.LAST_BATCHES)
        self._clock = clock = calibration.make_clock(self._rig, self._before, after)
        for index, timed in self._timed.items():
            case = calibration.with_times(self._results[index], timed, clock, self._rig.peak_bytes_per_second)
            self._results[index] = case
            if case.verdict is not Verdict.ACCEPTED:
                raise Stop(case.verdict, f"Case {case.name}: {case.message}")
        if not self._gpu:
            self._notes.append("Times on a CPU are indicative, and good to about 0.2 ms.")

    def _blame(self, error: Stop | ProblemError | RuntimeError) -> Stop:
        """Kill the player, and see whether someone else caused what looks like its fault, or the reverse."""
        self._link.kill()
        loaded = self._link.crash is not Verdict.GRADER_ERROR and self._case is not None
        if isinstance(error, Stop):
            stop = error
        elif loaded and self._gpu and is_out_of_gpu_memory(str(error)):
            stop = Stop(Verdict.MEMORY_LIMIT, "The submission left the referee no GPU memory.")
        elif isinstance(error, ProblemError):
            stop = Stop(Verdict.PROBLEM_ERROR, str(error))
        else:
            raise error
        if self._neighbours and self._timing:
            if isinstance(stop, Disturbed) and (self._neighbours.residents or self._neighbours.newcomers()):
                return in_use(stop.evidence)
            if stop.verdict in (Verdict.TIME_LIMIT, Verdict.MEMORY_LIMIT) and self._neighbours.newcomers():
                return in_use("it started during the grading")
        return stop
