"""Compiles a Python file's Triton kernels where there is no GPU. Triton's interpreter takes much that no card does."""

import json
from dataclasses import replace

from grader.build.recipe import Recipe
from grader.build.report import unfinished_call
from grader.core.building import CPU, USUAL_GPU
from grader.core.options import Options
from grader.core.problem import select_cases
from grader.core.result import Result, Verdict
from grader.errors import ProblemError
from grader.grading.engine import Engine
from grader.grading.job import Job
from grader.grading.phases import Observer


def with_call(engine: Engine, recipe: Recipe, options: Options, observer: Observer) -> tuple[Recipe, tuple[str, ...]]:
    """Adds the outline of a call if the file may need one. With it comes a note, if the problem could give none."""
    problem = recipe.problem
    if problem.cases:
        select_cases(problem.cases, options.cases)
    if recipe.arch == CPU or not recipe.mentions(b"triton") or recipe.refusal():
        return recipe, ()
    problem = replace(problem, settings=problem.settings | {"outlined_cases": options.cases})
    try:
        call = engine.inspect(problem, "grader.build.referee.outline:outline", device=CPU, observer=observer)
    except ProblemError as error:
        why = str(error).partition("\n")[0]
        return recipe, (f"No Triton kernel was compiled, since the problem gives no arguments on a CPU: {why}",)
    return replace(recipe, call=json.dumps(call)), ()


def with_triton_compiled(engine: Engine, job: Job, result: Result, observer: Observer) -> Result:
    """For the user's own code: what a CPU accepted is a `build_error` if Triton cannot compile it for a GPU."""
    if not (result.accepted and result.host.device == CPU):
        return result
    options = replace(job.options, compile_cache=False)
    recipe = Recipe(
        submission=job.submission, problem=job.problem, arch=USUAL_GPU, defines=options.defines, every_kernel=False
    )
    recipe, notes = with_call(engine, recipe, options, observer)
    if not recipe.call:
        return replace(result, notes=(*result.notes, *notes))
    build = engine.check_build(recipe, options, observer)
    if not build.triton_failed:
        note = f"Its build for {USUAL_GPU} failed. `grade build` says why." if build.failure else unfinished_call(build)
        return replace(result, notes=(*result.notes, *filter(None, [note])))
    assert build.failure
    return replace(
        result,
        verdict=Verdict.BUILD_ERROR,
        message=f"It is right on a CPU, but Triton cannot compile it for a GPU ({USUAL_GPU}).\n{build.failure.message}",
        score_us=None,
        score_low_us=None,
        score_high_us=None,
        cases=(),
        complete=False,
        rankable=False,
        unrankable=(f"not accepted: {Verdict.BUILD_ERROR}",),
    )
