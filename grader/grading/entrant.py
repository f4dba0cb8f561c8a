"""One submission's way through its builds and its attempts on a card, to a result."""

import contextlib
import dataclasses

from grader.build import cache
from grader.build.hints import explain
from grader.build.recipe import Recipe
from grader.build.stage import Build, BuildStage
from grader.clerk import exposure
from grader.clerk.card import Card, CardRequest, run_seated
from grader.clerk.players import player_files
from grader.core.building import MAX_REQUEST_BYTES, BuildRun
from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.result import Progress, Result, Verdict
from grader.core.submission import MAX_FOLDER_BYTES
from grader.grading.phases import Observer
from grader.grading.scoring import make_result
from grader.host.gpus import Gpu, model_of
from grader.wire import archive, protocol
from grader.wire.protocol import Ending, Judged, Judgement, Seat


@dataclasses.dataclass(frozen=True, kw_only=True)
class Entrant:
    recipe: Recipe
    options: Options
    card: Card
    observer: Observer
    key: str | None
    """The private key's path, to be kept from the problem's code."""
    personal: bool
    """The code is the user's own."""
    among_many: bool
    """It comes from a batch or a queue, so more are likely to follow."""

    @property
    def stage(self) -> BuildStage:
        return BuildStage(self.recipe, self.options, self._run_build, personal=self.personal)

    def judge(self, build: Build | None) -> Result:
        recipe, problem = self.recipe, self.recipe.problem
        if build is None or build.recipe.digest() != recipe.digest():
            build = self.stage.first()
        build = dataclasses.replace(build, recipe=recipe)
        while not (judgement := build.failure):
            match self._attempt(build, problem):
                case protocol.WantsBuild(seconds_spent), request:
                    build = self.stage.as_asked(build, request, seconds_spent)
                case Judged(judgement), _:
                    break
                case _:
                    problem = dataclasses.replace(problem, own_inputs_only=True)
        assert judgement
        if build.failure:
            device = self._device_name
            host = dataclasses.replace(judgement.host, device=device, device_type=model_of(device))
            judgement = dataclasses.replace(judgement, host=host)
        result = make_result(judgement, recipe.submission, problem, self.options)
        return explain(dataclasses.replace(result, build=build.info), recipe)

    @property
    def _device_name(self) -> str:
        return self.card.gpu.name if self.card.gpu else "cpu"

    def _seat(self, gpu: Gpu | None, *, may_restart: bool = False) -> Seat:
        recipe, options = self.recipe, self.options
        # Only a self-check may go on below the minimum unasked: with an organiser's key, the code is a stranger's.
        self_check = self.personal and options.mode != "ranked"
        limits = recipe.problem.limits
        return Seat(
            load=recipe.load(cache.most_home_bytes(limits, options.memory_limit)),
            policy=exposure.policy(recipe.problem, options.memory_limit, gpu),
            needs_isolation=recipe.problem.foreign or not (options.allow_weak_isolation or self_check),
            build_seconds=options.timeout or limits.build_seconds,
            run_seconds=options.timeout or limits.run_seconds,
            may_restart=may_restart,
            baseline_inputs=recipe.problem.baseline_inputs,
            saves_cache=options.compile_cache,
            kernel_share=options.kernel_share and gpu is not None,
        )

    def _run_build(self, run: BuildRun, staged: dict[str, bytes]) -> tuple[Judgement, bytes | None]:
        """It takes only the card's launcher, so that torch is imported once for both the build and the grading."""
        self.observer.tick(Progress(stage="building"))
        with contextlib.ExitStack() as stack:
            files, assignment = player_files(stack, staged), protocol.Building(run=run)
            ending = run_seated(self.card.launcher, assignment, self._seat(None), files, self.observer.tick)
            assert isinstance(ending, Judged)
            return ending.judgement, archive.read(files[1], MAX_FOLDER_BYTES)

    def _attempt(self, build: Build, problem: Problem) -> tuple[Ending, bytes]:
        """If it ends for a build, the player's request comes back too."""
        card, options = self.card, self.options
        seat = self._seat(card.gpu, may_restart=not self.recipe.is_library and build.may_restart)
        gpu, most_bytes = card.gpu.uuid if card.gpu else None, seat.load.plan.cache_bytes
        problem = dataclasses.replace(problem, unrankable=())  # which tells one kept referee from another
        grading = protocol.Grading(problem=problem, gpu=gpu, key=self.key, method=options.method)
        # Under an organiser's key, a record must bind all the code that ran: none from an earlier entry.
        user = options.user if self.personal else None
        owner = self.recipe.digest() if problem.foreign else self.recipe.submission.sha256
        home = cache.home_file(user, owner, self._device_name)
        with contextlib.ExitStack() as stack:
            made: list[tuple[int, int]] = []

            def files() -> tuple[int, int]:
                made.append(
                    player_files(stack, build.staged(), home.read(most_bytes) if options.compile_cache else b"")
                )
                return made[-1]

            tick = self.observer.tick
            request = CardRequest(grading=grading, seat=seat, files=files, expects_company=self.among_many, tick=tick)
            match ending := card.grade(request):
                case protocol.WantsBuild():
                    return ending, archive.read(made[-1][1], MAX_REQUEST_BYTES) or b""
                # After a hidden case, the player could have written what it saw there for a later grading to print.
                case Judged(Judgement(verdict=Verdict.ACCEPTED, message_is_public=True)) if options.compile_cache:
                    if len(saved := archive.read(made[-1][1], most_bytes) or b"") > cache.EMPTY_ARCHIVE_BYTES:
                        home.write(saved)
        return ending, b""
