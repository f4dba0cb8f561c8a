"""Whether a result may be ranked, by the facts in it. The clerk asks when it signs, and a board asks again."""

from grader.core.result import Result


def reasons_not_to_rank(result: Result) -> list[str]:
    if not result.accepted:
        return [f"not accepted: {result.verdict}"]
    options = result.options
    reasons = {
        f"{options.mode} mode, which gives no score": options.mode != "ranked",
        "no scored case was timed": options.mode == "ranked" and result.score_us is None,
        "partial: some cases were not run": not result.complete,
        "the format's own checks alone": options.checks != "strict",
        "no check can tell a right answer from a worthless one on this problem": bool(result.weak_problem),
        "fixed seed": options.seed is not None,
        "another treatment of the L2 cache than the problem's": options.warm_cache or not options.discard,
        f"another clock: {options.clock}": options.clock != "outside",
        "launch overhead included": options.launch_overhead,
        "less precision than a contest's": options.precision is not None,
        "weak isolation": bool(result.isolation.gaps),
        "another program held the GPU": result.host.other_gpu_processes > 0,
    }
    return [reason for reason, holds in reasons.items() if holds] + _loosened_limits(result)


def _loosened_limits(result: Result) -> list[str]:
    timeout, memory, own = result.options.timeout, result.options.memory_limit, result.problem.limits
    if own is None:
        replaced = timeout is not None or memory is not None
        return ["replaced limits: the record is too old to show that they were within the problem's"] * replaced
    longer = timeout is not None and timeout > min(own.build_seconds, own.run_seconds)
    larger = memory is not None and memory > own.memory_mib
    return ["a longer timeout than the problem's"] * longer + ["a higher memory limit than the problem's"] * larger
