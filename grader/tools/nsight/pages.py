"""Boils two pages of an Nsight Compute report down to a few figures for each kernel."""

import csv
import io
import math
import re
from collections import Counter, defaultdict

from grader.core.counters import KernelCounters, Stall, Tip

_STALLS_SHOWN, _TIPS_SHOWN = 3, 3
_TIME = "gpu__time_duration.sum"
_PERCENTAGES = {
    "compute": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "memory": "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
    "tensor_cores": "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active",
    "dram": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "occupancy": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "possible_occupancy": "sm__maximum_warps_per_active_cycle_pct",
    "l1_hits": "l1tex__t_sector_hit_rate.pct",
    "l2_hits": "lts__t_sector_hit_rate.pct",
}
_STALL = re.compile(r"smsp__average_warps_issue_stalled_(\w+)_per_issue_active\.ratio")
_CAUSES = {
    "global memory": ("long_scoreboard", "lg_throttle", "tex_throttle", "drain"),
    "shared memory": ("short_scoreboard", "mio_throttle"),
    "arithmetic": ("math_pipe_throttle", "gmma", "wait", "selected", "not_selected", "dispatch_stall"),
    "barriers": ("barrier", "membar", "sleeping"),
    "instructions": ("no_instruction", "branch_resolving", "imc_miss"),
}
_Row = dict[str, str]


def kernels_of(raw: str, details: str) -> list[KernelCounters]:
    """The longest in all comes first."""
    launches: dict[str, list[_Row]] = defaultdict(list)
    for row in _rows(raw):
        launches[row.get("Kernel Name", "")].append(row)
    rules = [row for row in _rows(details) if row.get("Rule Type") in ("OPT", "WRN")]
    ordered = sorted(launches.values(), key=lambda rows: -sum(_number(row, _TIME) or 0 for row in rows))
    return [_kernel(max(rows, key=lambda row: _number(row, _TIME) or 0), len(rows), rules) for rows in ordered]


def _rows(page: str) -> list[_Row]:
    """Without ncu's own messages, and the row of units."""
    table = io.StringIO(page[max(0, page.find('"ID",')) :], newline="")
    return [row for row in csv.DictReader(table, restval="") if row.get("ID", "").isdigit()]


def _number(row: _Row, name: str, unit: float = 1) -> float | None:
    try:
        value = float(row[name].replace(",", "")) / unit
    except (KeyError, ValueError):
        return None
    return round(value, 4) if 0 <= value < math.inf else None


def _kernel(row: _Row, launches: int, rules: list[_Row]) -> KernelCounters:
    cycles = {found[1]: _number(row, name) or 0.0 for name in filter(None, row) if (found := _STALL.fullmatch(name))}
    total = sum(cycles.values())
    stalls = [(reason, each) for reason, each in Counter(cycles).most_common() if reason != "selected" and each]
    causes = {cause: sum(cycles.get(reason, 0.0) for reason in reasons) for cause, reasons in _CAUSES.items()}
    tips = [_tip(rule) for rule in rules if rule["ID"] == row["ID"]]
    return KernelCounters(
        name=row.get("Kernel Name", ""),
        launches=launches,
        time_us=_number(row, _TIME, 1000),
        **{name: _number(row, metric, 100) for name, metric in _PERCENTAGES.items()},
        stalls=tuple(Stall(reason=reason, share=round(each / total, 3)) for reason, each in stalls[:_STALLS_SHOWN]),
        cause=max(causes, key=causes.__getitem__) if total else None,
        advice=tuple(sorted(tips, key=lambda tip: -(tip.speedup or 0))[:_TIPS_SHOWN]),
    )


def _tip(rule: _Row) -> Tip:
    """A local estimate is of one unit's efficiency, and says little of the kernel's time."""
    speedup = _number(rule, "Estimated Speedup", 100) if rule.get("Estimated Speedup Type") == "global" else None
    return Tip(rule=rule.get("Rule Name", ""), text=" ".join(rule.get("Rule Description", "").split()), speedup=speedup)
