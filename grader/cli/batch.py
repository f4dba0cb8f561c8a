"""`grade batch`: many samples, into one folder of results."""

import contextlib
import os
from typing import Any, get_args

import click

from grader.batch import PRECISION
from grader.cli.flags import (
    case_arg_option,
    checks_option,
    key_option,
    memory_limit_option,
    timeout_option,
    weak_isolation_option,
)
from grader.cli.output import check_outputs, json_option, print_json
from grader.core.options import Baseline, Options
from grader.core.result import Verdict
from grader.core.text import one_line
from grader.errors import UsageError


@click.command(no_args_is_help=True)
@click.argument("source", metavar="INPUT")
@click.option("--problems", metavar="PATH", help="The folder of problems, of any format. Default: those installed.")
@click.option("--out", required=True, metavar="DIR", help="For the results. The same command resumes from it.")
@click.option("--device", "devices", multiple=True, metavar="cuda:N|all|cpu", help="May be repeated. Default: auto.")
@click.option("--jobs", type=int, metavar="N", help="How many samples to build at once. Default: the spare cores.")
@click.option("--queue", metavar="URL", help="Grade on this queue's workers, and not here.")
@click.option("--device-type", metavar="cpu|H100|...", help="Which workers may grade. Default: that of --device.")
@click.option("--mode", type=click.Choice(["ranked", "test"]), default="ranked", help="test only checks.")
@case_arg_option
@click.option("--kernel", metavar="NAME", help="The function to call, for pygpubench problems.")
@click.option(
    "--baseline",
    type=click.Choice([each for each in get_args(Baseline) if each != "auto"]),
    default="reference",
    help="What speed-ups are over. Default: the reference.",
)
@click.option("--launch-overhead", is_flag=True, help="Time the host's launches too, as KernelBench does.")
@click.option(
    "--precision",
    type=float,
    default=PRECISION,
    metavar="SHARE",
    help=f"How close a time must be. Default: {PRECISION}.",
)
@checks_option
@click.option("--audit/--no-audit", default=True, help="With --checks home, flag the weak problems. Default: on.")
@click.option(
    "--kernel-share/--no-kernel-share",
    default=True,
    help="On a GPU, report the share of time in a sample's own kernels. Default: on.",
)
@click.option("--plot", metavar="FILE", help="Draw fast_p as a .png, .svg or .pdf.")
@key_option
@timeout_option
@memory_limit_option
@weak_isolation_option
@json_option
def batch(source: str, out: str, key: str | None, plot: str | None, as_json: bool, **given: Any) -> int:
    """Grade every sample in INPUT: a KernelBench run's folder, or JSON Lines of id, problem and source.

    Exits with 0 once each sample has a verdict, whichever it is, and with 3 if the grader failed on any.
    """
    from grader.batch import terminal
    from grader.batch.request import BatchRequest
    from grader.batch.run import run_batch
    from grader.core.files import explained, write_atomically
    from grader.grading.machine import name_devices
    from grader.grading.pool import Pool
    from grader.host.devices import device_type
    from grader.report.plot import plot_format

    _check_combination(given, plot)
    given["devices"] = given["devices"] or ("auto",)
    given["device_type"] = given["device_type"] or device_type(name_devices(given["devices"])[0])
    options = Options(**{name: given.pop(name) for name in list(given) if name in vars(Options())})
    request = BatchRequest(input=source, out=out, options=options, **given)
    kind = plot and plot_format(plot)
    if plot and os.path.abspath(os.path.dirname(plot)) == os.path.abspath(out):
        with explained("use the output folder", out):
            os.makedirs(out, exist_ok=True)
    check_outputs({"plot": plot}, [source, key])

    with contextlib.closing(Pool(key)) as pool, terminal.watch() as watcher:
        summary = run_batch(pool, request, watcher)

    if plot and kind:
        from grader.batch.plot import draw_fast_p

        write_atomically(plot, draw_fast_p(summary, kind), "plot")
    if as_json:
        print_json(summary.to_json())
    else:
        terminal.show_summary(summary)
        if plot:
            click.echo(f"Plot: {one_line(plot)}")
    return 3 if Verdict.GRADER_ERROR in summary.whole.figures().verdicts else 0


def _check_combination(given: dict[str, Any], plot: str | None) -> None:
    if given["queue"] and given["allow_weak_isolation"]:
        raise UsageError("With --queue, --allow-weak-isolation is for each worker to choose.")
    if given["device_type"] and not given["queue"]:
        raise UsageError("--device-type picks a queue's workers, so it needs --queue. To grade here, use --device.")
    if plot is not None and (given["mode"] == "test" or given["baseline"] == "none"):
        raise UsageError("--plot draws speed-ups, so it goes with neither --mode test nor --baseline none.")
