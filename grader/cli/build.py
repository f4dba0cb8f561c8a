"""`grade build`: compile a submission with no GPU, and perhaps write a folder that another machine grades."""

import re
from typing import TYPE_CHECKING, Any

import click

from grader.cli.flags import case_arg_option, memory_limit_option, problem_option, timeout_option, weak_isolation_option
from grader.cli.output import json_option, print_json
from grader.core.options import Options
from grader.core.text import valid
from grader.errors import UsageError

if TYPE_CHECKING:
    from grader.core.submission import Submission

DEFAULT_GPU_ARCH = "sm_90"
_USES_A_GPU = {"python": r"cuda_sources|\.cu\b|\.cuda\b", "mojo": r"DeviceContext", "solution": r"\.cu\b"}


@click.command(no_args_is_help=True)
@click.argument("path", metavar="SUBMISSION")
@problem_option
@click.option(
    "--arch",
    metavar="sm_NN|cpu",
    help=f"The target. By default it is this machine's GPU; with none, {DEFAULT_GPU_ARCH} for GPU code, or else cpu.",
)
@click.option("--out", metavar="DIR", help="Write a new folder, which `grade DIR` takes on a machine with no compiler.")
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
    case_args: tuple[str, ...],
    as_json: bool,
    **chosen: Any,
) -> int:
    """Check that a submission compiles, in a sandbox. It needs no GPU, and runs no kernel.

    Exits with 0 if it builds, 1 if it does not, 2 for bad usage, and 3 if a compiler is missing.
    """
    from grader.build import folder
    from grader.build.recipe import Recipe
    from grader.build.report import report
    from grader.core.submission import Submission
    from grader.core.values import json_value
    from grader.formats.choose import choose
    from grader.grading.engine import Engine
    from grader.grading.phases import Observer
    from grader.report.progress import progress_bar
    from grader.report.terminal import show_build

    options = Options(mode="test", compile_cache=False, **chosen)
    submission = Submission.from_path(path)
    if submission.flaw:
        raise UsageError(submission.flaw)
    if out is not None:
        folder.check_free(out)
    described = choose(problem, submission.source, case_args, None)
    target = arch or _default_arch(submission)
    recipe = Recipe(submission=submission, problem=described, arch=target, portable=out is not None)
    with progress_bar() as on_progress, Engine() as engine:
        built = engine.check_build(recipe, options, Observer(on_progress))
    if out is not None and not built.failure:
        folder.write_folder(out, folder.folder_files(submission, described, built.info, built.files))
    outcome = report(built, out and valid(out))
    if as_json:
        print_json(json_value(outcome))
    else:
        show_build(outcome)
    return outcome.verdict.exit_code if outcome.verdict else 0


def _default_arch(submission: "Submission") -> str:
    from grader.build.recipe import arch_of
    from grader.core.building import CPU
    from grader.host.gpus import visible_gpus

    if gpus := visible_gpus():
        return arch_of(gpus[0])
    language = submission.language.name
    for_a_gpu = language == "cuda" or (language in _USES_A_GPU and re.search(_USES_A_GPU[language], submission.source))
    return DEFAULT_GPU_ARCH if for_a_gpu else CPU
