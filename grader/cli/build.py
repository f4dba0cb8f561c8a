"""`grade build`: compile a submission with no GPU, and perhaps write a folder that another machine grades."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from grader.cli.flags import (
    case_arg_option,
    define_option,
    memory_limit_option,
    problem_option,
    read_submission,
    timeout_option,
    weak_isolation_option,
)
from grader.cli.output import json_option, print_json
from grader.core.building import CPU, USUAL_GPU
from grader.core.options import Options
from grader.core.text import valid
from grader.errors import UsageError

if TYPE_CHECKING:
    from grader.core.submission import Submission

_USES_A_GPU = {
    "python": r"cuda_sources|\.cu\b|\.cuda\b|triton",
    "cpp": r"__global__|<<<|include *<cuda",
    "mojo": r"DeviceContext",
    "solution": r"\.cu\b",
}


@click.command(no_args_is_help=True)
@click.argument("path", metavar="SUBMISSION")
@problem_option
@click.option(
    "--arch",
    metavar="sm_NN|cpu",
    help=f"The target. By default it is this machine's GPU; with none, {USUAL_GPU} for GPU code, or else cpu.",
)
@click.option("--out", metavar="DIR", help="Write a new folder, which `grade DIR` takes on a machine with no compiler.")
@click.option("--listings", is_flag=True, help="Keep each kernel's PTX and SASS in that folder too.")
@define_option
@click.option("--case", "cases", multiple=True, metavar="GLOB", help="Compile Triton's kernels for this case.")
@timeout_option
@memory_limit_option
@weak_isolation_option
@case_arg_option
@json_option
def build(
    path: str,
    problem: str | None,
    arch: str | None,
    out: str | None,
    listings: bool,
    case_args: tuple[str, ...],
    as_json: bool,
    **chosen: Any,
) -> int:
    """Compile a submission in a sandbox, and show what its kernels need. It needs no GPU, and runs no kernel.

    Exits with 0 if it builds, 1 if it does not, 2 for bad usage, and 3 if a compiler is missing.
    """
    from grader.build import folder
    from grader.build.recipe import Recipe
    from grader.build.report import report
    from grader.core.values import json_value
    from grader.formats.choose import choose
    from grader.grading.engine import Engine
    from grader.grading.gpu_build import with_call
    from grader.grading.phases import Observer
    from grader.report.progress import progress_bar
    from grader.report.terminal import show_build

    options = Options(mode="test", compile_cache=False, **chosen)
    submission = read_submission(path)
    if listings and out is None:
        raise UsageError("--listings needs --out.")
    if out is not None:
        folder.check_free(out)
    described = choose(problem, submission.source, case_args, None)
    target = arch or _default_arch(submission)
    recipe = Recipe(
        submission=submission,
        problem=described,
        arch=target,
        defines=options.defines,
        portable=out is not None,
        listings=listings,
    )
    with progress_bar() as on_progress, Engine() as engine:
        recipe, no_call = with_call(engine, recipe, options, observer := Observer(on_progress))
        built = engine.check_build(recipe, options, observer)
    if out is not None and not built.failure:
        files = folder.folder_files(replace(submission, files=recipe.files), described, built.info, built.files)
        folder.write_folder(out, files | {f"listings/{name}": text for name, text in built.listings.items()})
    outcome = report(built, out and valid(out))
    outcome = replace(outcome, notes=(*no_call, *outcome.notes))
    if as_json:
        print_json(json_value(outcome))
    else:
        show_build(outcome)
    return outcome.verdict.exit_code if outcome.verdict else 0


def _default_arch(submission: "Submission") -> str:
    from grader.build.recipe import arch_of
    from grader.host.gpus import visible_gpus

    if gpus := visible_gpus():
        return arch_of(gpus[0])
    language = submission.language.name
    texts = [submission.source, *(data.decode(errors="replace") for data in submission.files.values())]
    words = _USES_A_GPU.get(language)
    for_a_gpu = language == "cuda" or (words and any(re.search(words, text) for text in texts))
    return USUAL_GPU if for_a_gpu else CPU
