"""`grade profile`: why your own submission is slow, by the GPU's counters."""

import functools
from pathlib import Path

import click

from grader.cli.debug import UNCONFINED
from grader.cli.flags import (
    case_arg_option,
    define_option,
    device_option,
    kernel_option,
    problem_option,
    read_submission,
)
from grader.cli.output import check_outputs, dated_path, json_option, print_json
from grader.core.options import Options
from grader.core.text import valid
from grader.errors import UsageError

_MOST_LOG = 16_000


@click.command(no_args_is_help=True)
@click.argument("path", metavar="SUBMISSION")
@problem_option
@click.option("--case", "cases", multiple=True, metavar="GLOB", help="By default, the first case that is scored.")
@click.option("--out", metavar="FILE.ncu-rep", help="Save the report here, not in your profiles folder.")
@define_option
@device_option
@case_arg_option
@kernel_option
@json_option
def profile(
    path: str,
    problem: str | None,
    cases: tuple[str, ...],
    out: str | None,
    defines: tuple[str, ...],
    device: str,
    case_args: tuple[str, ...],
    kernel: str | None,
    as_json: bool,
) -> int:
    """Run one call of your own submission under Nsight Compute, with no sandbox, and say what limits each kernel.

    It leaves the card's clocks alone, and exits as `grade debug` does.
    """
    from grader.core.counters import CounterReport
    from grader.core.files import write_atomically
    from grader.core.problem import typical_case
    from grader.core.values import json_value
    from grader.formats.choose import choose
    from grader.host import devices
    from grader.host.scratch import scratch_folder
    from grader.report.terminal import show_counters
    from grader.tools.nsight import ncu, pages

    options, submission = Options(cases=cases, defines=defines, device=device), read_submission(path)
    check_outputs({"report": out}, [path, problem])
    described = choose(problem, submission.source, case_args, kernel)
    case = typical_case(described.cases, cases).name if described.cases else None
    if why := "--device cpu" if device == "cpu" else devices.why_no_gpu():
        raise UsageError(f"Nsight Compute needs a GPU: {why}. --mode profile also works on a CPU.")
    gpu, tool = devices.choose(options.device), ncu.find_ncu()
    assert gpu
    flags = {"problem": [problem], "case": [case] if case else cases, "define": defines, "case-arg": case_args}
    flags |= {"kernel": [kernel], "device": [device], "checks": ["home"], "calls": ["2"]}  # the first may autotune
    arguments = [f"--{flag}={each}" for flag, values in flags.items() for each in values if each is not None]
    click.echo(UNCONFINED, err=True)
    with scratch_folder() as folder:
        with devices.turn_on(gpu.node, functools.cache(lambda: click.echo("Waiting for the GPU.", err=True))):
            run = ncu.collect(tool, [*arguments, "--", path], draft := Path(folder, "call.ncu-rep"))
        if run.exit_code == 2 and not draft.exists():
            raise UsageError(run.output.rpartition("grade: ")[2].strip())
        kernels, saved = [], None
        if draft.exists():
            saved = out or dated_path("profiles", f"{submission.sha256[:12]}.ncu-rep")
            write_atomically(saved, draft.read_bytes(), "report")
            kernels = pages.kernels_of(*(ncu.read_page(tool, draft, page) for page in ("raw", "details")))
    notes = {
        "The call launched no kernel.": not (kernels or run.exit_code),
        f"Only the first {ncu.MOST_LAUNCHES} launches were profiled.": (
            sum(each.launches for each in kernels) >= ncu.MOST_LAUNCHES
        ),
    }
    outcome = CounterReport(
        submission=submission.name,
        problem=described.name,
        case=case,
        device=gpu.name,
        right=run.exit_code == 0,
        kernels=tuple(kernels),
        notes=tuple(note for note, holds in notes.items() if holds),
        log=run.output.replace(f"{UNCONFINED}\n", "", 1)[-_MOST_LOG:],
        report=saved and valid(saved),
    )
    if as_json:
        print_json(json_value(outcome))
    else:
        show_counters(outcome)
    return run.exit_code if run.exit_code in (0, 3) else 1
