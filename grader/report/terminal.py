"""A result, as a person reads it. Strings reach rich with markup off, and only through `plain` or `one_line`."""

import re
from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from grader.core.build_report import BuildReport
from grader.core.counters import CounterReport, KernelCounters
from grader.core.findings import Kernel
from grader.core.result import BuildInfo, CaseResult, Ceilings, Result, Verdict
from grader.core.text import count, duration, figure, interval, metric, one_line, plain, share, size
from grader.report.changes import Change
from grader.report.comparison import ComparedTime, Comparison
from grader.report.profile import ProfiledKernel, memory_notes, read_profile
from grader.report.rates import rates

CASE_COLUMNS = ("case", "median", "95% interval", "elem/s", "GB/s", "FLOP/s", "SoL")
_UNSCORED = "*"
_KERNELS_SHOWN, _COUNTED_SHOWN = 20, 5
_RESOURCES = ("registers", "spills", "stack", "shared")


def make_console(*, stderr: bool = False) -> Console:
    """Long lines are left for the terminal to wrap, so that paths and messages survive copying and grep."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_table(console: Console, columns: Sequence[str], rows: Sequence[Sequence[str]], left: Iterable[int]) -> None:
    """Columns in `left` hold words, which fold to fit. The rest hold figures, and go if they have none."""
    words = set(left)
    kept = [index for index in range(len(columns)) if any(row[index] not in ("", "-") for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index in kept:
        if index in words:
            table.add_column(Text(one_line(columns[index])), overflow="fold")
        else:
            table.add_column(Text(one_line(columns[index])), justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(one_line(row[index])) for index in kept))
    console.print(table, soft_wrap=False)


def case_row(case: CaseResult, ceilings: Ceilings | None) -> list[str]:
    """The cells under `CASE_COLUMNS`."""
    rate = rates(case, ceilings)
    return [
        case.name + ("" if case.weight else _UNSCORED),
        duration(case.time_us),
        interval(case.low_us, case.high_us, case.time_us),
        metric(rate.elements_per_second),
        figure(rate.gigabytes_per_second),
        metric(rate.flops_per_second),
        "-" if rate.speed_of_light is None else f"{rate.speed_of_light:.{0 if rate.speed_of_light >= 0.1 else 1}%}",
    ]


def show_result(result: Result, *, show_log: bool = False, changes: Sequence[Change] = ()) -> None:
    """What a refused submission printed is always shown."""
    console = make_console()
    device = f" ({result.host.device})" if result.host.device else ""
    name = " ".join((result.submission.name, *result.options.defines))
    console.print(one_line(f"{name} on {result.problem.name}{device}"), style="bold")
    _show_cases(console, result)
    show_changes(changes)
    for case in result.cases:
        if case.profile is not None:
            _show_profile(console, case, on_gpu=result.host.device_type != "cpu")
    profiles = list(filter(None, map(read_profile, result.cases)))
    _show_warnings(console, profiles[-1].warnings if profiles else "")
    notes = (*result.notes, *memory_notes(kernel for each in profiles for kernel in each.kernels))
    _show_notes(console, notes, {case.name: case.notes for case in result.cases})
    if result.log.strip() and (show_log or not result.accepted):
        _show_log(console, result.log)
    elif result.log.strip():
        lines = count(len(result.log.strip().splitlines()), "line")
        _prose(console, f"\nThe submission printed {lines}. To see what, add --log, or read `log` in --json.")
    console.print()
    _show_verdict(console, result)


def show_build(report: BuildReport) -> None:
    console = make_console()
    console.print(one_line(f"{report.submission.name} on {report.problem}"), style="bold")
    if report.kernels:
        console.print()
        rows = [[each.name, *_resources(each)] for each in report.kernels]
        print_table(console, ("kernel", *_RESOURCES), rows, left=[0])
    _show_warnings(console, report.warnings)
    _show_notes(console, report.notes, {})
    if report.log.strip():
        _show_log(console, report.log)
    console.print()
    _show_message(console, report.verdict or "built", report.verdict.exit_code if report.verdict else 0, report.message)
    if report.built and report.build:
        _show_compilers(console, report.build)
    if report.out:
        console.print(f"Folder: {one_line(report.out)}")


def show_changes(changes: Sequence[Change]) -> None:
    words = {(True, True): "slower", (True, False): "faster"}
    rows = [
        [
            *(each.case, duration(each.before_us), duration(each.time_us), f"{each.change:+.1%}"),
            words.get((each.clear, each.change > 0), "too close to call"),
        ]
        for each in changes
    ]
    if rows:
        (console := make_console()).print()
        print_table(console, ("case", "before", "now", "change", ""), rows, left=[0, 4])


def show_counters(report: CounterReport) -> None:
    console, case = make_console(), f", case {report.case}" if report.case else ""
    console.print(one_line(f"{report.submission} on {report.problem}{case} ({report.device})"), style="bold")
    for kernel in report.kernels[:_COUNTED_SHOWN]:
        _show_kernel_counters(console, kernel)
    more = [f"--json lists all {len(report.kernels)} kernels."] * (len(report.kernels) > _COUNTED_SHOWN)
    _show_notes(console, [*report.notes, *more], {})
    console.print()
    if not report.right:
        console.print("The call failed:", style="bold red")
        _quote(console, report.log)
    if report.report:
        console.print(f"Report, for ncu-ui: {one_line(report.report)}")


def _show_kernel_counters(console: Console, kernel: KernelCounters) -> None:
    launches = f", the longest of {kernel.launches} launches" * (kernel.launches > 1)
    console.print(f"\n{one_line(kernel.name):.200}: {duration(kernel.time_us)}{launches}", style="bold")
    shares = {"compute": kernel.compute, "tensor cores": kernel.tensor_cores, "memory": kernel.memory}
    shares |= {"DRAM": kernel.dram, "occupancy": kernel.occupancy, "of possible": kernel.possible_occupancy}
    shares |= {"L1 hits": kernel.l1_hits, "L2 hits": kernel.l2_hits}
    print_table(console, list(shares), [list(map(share, shares.values()))], left=[])
    if kernel.cause:
        stalls = ", ".join(f"{each.reason} {share(each.share)}" for each in kernel.stalls)
        _prose(console, Text.assemble("Its warps wait most for ", (kernel.cause, "bold"), f". Top stalls: {stalls}."))
    for tip in kernel.advice:
        gain = f" (up to {share(tip.speedup)})" if tip.speedup else ""
        first, *rest = re.split(r"(?<=\.) (?=[A-Z])", tip.text)
        more = [each for each in rest if not re.search("http|^Check|^See", each)]  # those refer to ncu's own pages
        _prose(console, one_line(f"ncu{gain}: {' '.join([first, *more[:1]])}"))


def show_comparison(comparison: Comparison) -> None:
    console = make_console()
    first = comparison.contenders[0].result
    console.print(one_line(f"{first.problem.name} on {first.host.device}"), style="bold")
    groups = [*comparison.cases.items(), *([("score", comparison.scores)] if comparison.scores else [])]
    if groups:
        rows = [line for name, each in groups for line in ([name, "", "", "", ""], *map(_comparison_row, each))]
        console.print()
        print_table(console, ("case", "median", "95% interval", "speed-up", ""), rows, left=[0, 4])
        console.print(one_line(f"Speed-ups are over {comparison.baseline}."), style="dim")
    notes = {contender.label: contender.result.notes for contender in comparison.contenders}
    notes |= {
        f"{each.label} in {case.name}": case.notes for each in comparison.contenders for case in each.result.cases
    }
    _show_notes(console, (), notes)
    for contender in comparison.refused:
        console.print()
        console.print(one_line(f"{contender.label} is not ranked."), style="bold")
        _show_verdict(console, contender.result)


def _comparison_row(row: ComparedTime) -> list[str]:
    return [
        f"  {row.rank}. {row.submission}",
        duration(row.time_us),
        interval(row.low_us, row.high_us, row.time_us),
        "-" if row.speedup is None else f"{figure(row.speedup)}x",
        "too close to call" if row.too_close_to else "",
    ]


def _show_profile(console: Console, case: CaseResult, *, on_gpu: bool) -> None:
    profile, noun = read_profile(case), "kernel" if on_gpu else "torch operator"
    console.print()
    if profile is None or not profile.kernels:
        why = f"the profiler saw no {noun}" if profile else "the profile that came back is malformed"
        console.print(one_line(f"{case.name}: {why}."))
        return
    total = sum(kernel.total_us for kernel in profile.kernels)
    peak = "" if profile.peak_bytes is None else f", which allocates up to {size(profile.peak_bytes)} through torch"
    console.print(one_line(f"{case.name}: {duration(total)} in {noun}s for each call{peak}"), style="bold")
    rows = [
        [
            kernel.name,
            f"{kernel.launches:g}",
            duration(kernel.median_us),
            duration(kernel.total_us),
            f"{kernel.total_us / total:.0%}" if total else "-",
            *_resources(kernel),
            share(kernel.occupancy),
        ]
        for kernel in profile.kernels[:_KERNELS_SHOWN]
    ]
    print_table(console, (noun, "launches", "each", "total", "share", *_RESOURCES, "occupancy"), rows, left=[0])
    if len(profile.kernels) > _KERNELS_SHOWN:
        console.print(f"and {len(profile.kernels) - _KERNELS_SHOWN} more, which --json lists", style="dim")
    if profile.dropped_events:
        console.print(f"The trace leaves out this case's last {count(profile.dropped_events, 'event')}.", style="dim")


def _resources(kernel: Kernel | ProfiledKernel) -> list[str]:
    sizes = (kernel.spill_bytes, kernel.stack_bytes, kernel.shared_bytes)
    return ["-" if kernel.registers is None else str(kernel.registers), *map(size, sizes)]


def _show_warnings(console: Console, warnings: str) -> None:
    if warnings.strip():
        console.print("\nThe compiler warned:", style="bold")
        _quote(console, warnings)


def _show_cases(console: Console, result: Result) -> None:
    timed = [case for case in result.cases if case.time_us is not None]
    untimed = [case for case in result.cases if case.time_us is None and case.profile is None]
    checked = [case for case in untimed if case.verdict is Verdict.ACCEPTED]
    if timed:
        console.print()
        print_table(console, CASE_COLUMNS, [case_row(case, result.ceilings) for case in timed], left=[0])
        if not all(case.weight for case in timed):
            console.print(f"{_UNSCORED} reported, but not scored", style="dim")
        if result.ceilings and any(rates(case, result.ceilings).speed_of_light for case in timed):
            console.print(f"SoL: share of the speed of light, {_ceilings(result.ceilings)}", style="dim")
    if checked:
        names = ", ".join(one_line(case.name) for case in checked)
        _prose(console, f"\nPassed {count(len(checked), 'untimed case')}: {names}")


def _ceilings(ceilings: Ceilings) -> str:
    text = f"measured as {figure(ceilings.bytes_per_second / 1e9)} GB/s"
    if ceilings.flops_per_second:
        text += f" and {metric(ceilings.flops_per_second)} {one_line(ceilings.flops_type or '')} FLOP/s"
    return text


def _show_notes(console: Console, general: Iterable[str], by_name: Mapping[str, Iterable[str]]) -> None:
    """Each note once, with the cases or contenders that it is about."""
    about: dict[str, list[str]] = {note: [] for note in general}
    for name, notes in by_name.items():
        for note in notes:
            about.setdefault(note, []).append(name)
    if about:
        console.print()
    for note, names in about.items():
        where = ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"
        label = one_line(f"Note ({where}): " if names else "Note: ")
        _prose(console, Text.assemble((label, "yellow"), one_line(note)))


def _show_log(console: Console, log: str) -> None:
    console.print("\nThe submission printed:", style="bold")
    _quote(console, log)


def _show_message(console: Console, word: str, exit_code: int, message: str) -> None:
    label = Text(str(word), style={0: "bold green", 1: "bold red", 3: "bold yellow"}[exit_code])
    first, _, rest = plain(message).strip().partition("\n")
    _prose(console, Text.assemble(label, f": {first}" if first else ""))
    _quote(console, rest)


def _show_compilers(console: Console, build: BuildInfo) -> None:
    if build.compilers:
        when = "earlier" if build.cached else f"in {build.seconds:.1f} s"
        _prose(console, one_line(f"Built {when} by: {'; '.join(build.compilers.values())}"))


def _show_speedup(console: Console, result: Result) -> None:
    options = result.options
    baseline = "torch.compile's" if options.baseline == "torch.compile" else "the reference's"
    text = f"Speed-up: {figure(result.speedup)}x over {baseline} {duration(result.baseline_us)}"
    if result.speedup_low is not None:
        high = "∞" if result.speedup_high is None else figure(result.speedup_high)
        text += f" (95% interval {figure(result.speedup_low)}–{high})"
    console.print(text + (", with launch overhead" if options.launch_overhead else ""))


def _show_verdict(console: Console, result: Result) -> None:
    _show_message(console, result.verdict, result.verdict.exit_code, result.message)
    if result.score_us is not None:
        bounds = interval(result.score_low_us, result.score_high_us, result.score_us)
        console.print(Text.assemble("Score: ", (duration(result.score_us), "bold"), f" (95% interval {bounds})"))
    if result.speedup is not None:
        _show_speedup(console, result)
    if result.weak_problem:
        _prose(console, one_line(f"Weak problem: {'; '.join(why.rstrip('.') for why in result.weak_problem)}."))
    if result.advice and result.advice.own_kernel_share is not None:
        share = f"{result.advice.own_kernel_share:.0%}"
        _prose(console, f"Advice, from inside the sandbox: its own kernels take {share} of a call.")
    if result.accepted and result.build:
        _show_compilers(console, result.build)
    if result.accepted and result.unrankable and result.options.mode == "ranked":
        _prose(console, f"Not rankable: {'; '.join(one_line(why).rstrip('.') for why in result.unrankable)}.")
    if result.replay_seed and not result.accepted:
        console.print(f"To replay these inputs, add: --seed {one_line(result.replay_seed)}")
    if result.record:
        console.print(f"Record: {one_line(result.record)}")


def _prose(console: Console, text: str | Text) -> None:
    """Broken between words in a terminal, and one line in a pipe."""
    console.print(text, soft_wrap=not console.is_terminal)


def _quote(console: Console, text: str) -> None:
    """The bar keeps a submission's lines from passing for the grader's."""
    if lines := plain(text).rstrip().splitlines():
        console.print("\n".join(f"| {line}" for line in lines))
