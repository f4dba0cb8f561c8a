"""Asks a tool in the sandbox for figures. The clerk never signs a profile, and never ranks the second clock."""

import dataclasses
from typing import Any

import orjson

from grader.core.result import CaseResult, Verdict
from grader.referee.link import Link
from grader.referee.stop import Stop
from grader.referee.timing.arithmetic import summarise
from grader.referee.timing.rules import GPU_RULES
from grader.wire.orders import Probe

REPLY_LIMIT = 8 << 20


def _ask(link: Link, order: Probe) -> Any:
    """A tool that fails is the submission's failure: it could have written that reply itself."""
    return link.ask(order, limit=REPLY_LIMIT).data


def with_profile(link: Link, case: CaseResult) -> CaseResult:
    data = _ask(link, Probe(tool="profile", case=case.name))
    try:
        orjson.dumps([[[[[[[[data]]]]]]]])  # JSON can be read far deeper than it can be written again
    except orjson.JSONEncodeError:
        return case
    return dataclasses.replace(case, profile=data if isinstance(data, dict) else None)


def with_second_clock(link: Link, case: CaseResult) -> CaseResult:
    times = _ask(link, Probe(tool="pygpubench", case=case.name))
    if not (isinstance(times, list) and 0 < len(times) <= GPU_RULES.most_rounds and all(map(_is_time, times))):
        raise Stop(Verdict.RULE_VIOLATION, "The second clock sent something other than a list of times.")
    return summarise(case, times, floor=0.001, error=0.0)


def _is_time(value: object) -> bool:
    return isinstance(value, int | float) and 0 < value < 1e12
