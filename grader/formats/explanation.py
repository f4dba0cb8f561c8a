"""In Markdown, a problem's tolerance, and its reference where its statement lacks that. Runs none of its code."""

import ast
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

import msgspec

from grader.core.problem import Problem
from grader.formats.gpumode import describe as gpumode
from grader.formats.hfkernels import describe as hfkernels
from grader.formats.kernelbench.describe import PRECISIONS
from grader.formats.native import describe as native
from grader.formats.native.spec import Output
from grader.formats.sources import parse_python
from grader.formats.tensara import describe as tensara
from grader.formats.trace import describe as trace
from grader.formats.trace.schema import Tolerance

_MATCHES = {
    "bitwise": "must have the reference's very bits",
    "value": "must equal the reference",
    "custom": "is judged by the problem's own code",
}


def tolerance(problem: Problem) -> str:
    match problem.format:
        case native.FORMAT:
            return _list(map(_native_rule, native.read_spec(Path(problem.path)).outputs))
        case "tensara":
            code = _tensara_code(problem, "verify_result")
            rules = re.findall(r"torch\.(?:allclose|equal)\([^()\n]*\)", code)
            return _python(rules[0] if len(rules) == 1 else code)
        case gpumode.FORMAT:
            code = _definition(problem.support["reference.py"], "check_implementation")
            defaults = _definition(problem.support.get("utils.py", ""), "match_reference").partition("\n")[0]
            uses_defaults = "match_reference" in code and not ("rtol" in code and "atol" in code)
            return _python(f"{code}\n\n{defaults * uses_defaults}")
        case "kernelbench":
            bounds = ((case.name, PRECISIONS[case.name][1]) for case in problem.cases)
            return _list(f"In {name}, each element {_within(each, each)}." for name, each in bounds)
        case trace.SOL | trace.FLASHINFER:
            limits = (msgspec.convert(plan["tolerance"], Tolerance) for plan in problem.settings["plans"].values())
            return _list(_trace_rule(each, problem.format == trace.SOL) for each in limits)
        case "hf-kernels":
            return f"Each element {_within(hfkernels.ATOL, hfkernels.RTOL)}."
    return "`generate_test_case` gives it with each expected value. Where it gives none, the match is exact."


def reference(problem: Problem) -> str:
    match problem.format:
        case "tensara":
            return _python(_tensara_code(problem, "reference_solution"))
        case gpumode.FORMAT:
            return _python(problem.support["reference.py"])
    return ""


def _within(atol: float, rtol: float) -> str:
    return f"must be within `{atol:g} + {rtol:g} * |expected|` of the reference"


def _native_rule(output: Output) -> str:
    return f"`{output.name}` {_MATCHES.get(output.match) or _within(output.atol, output.rtol)}."


def _trace_rule(rule: Tolerance, is_sol: bool) -> str:
    atol, rtol, cap, share = rule.max_atol, rule.max_rtol, rule.max_error_cap, rule.strict_ratio
    bound = _within(atol, rtol) if is_sol else f"must be within `{atol:g}` or `{rtol:g} * |expected|` of the reference"
    return f"{100 * share:g}% of the elements {bound}{'' if cap is None else f', and all within `{cap:g}`'}."


def _tensara_code(problem: Problem, method: str) -> str:
    return _definition(problem.settings["sources"][f"{tensara.MODULE}.py"], method)


def _definition(source: str, name: str) -> str:
    """The source of the last function or assignment that defines `name`."""
    found = ""
    for node in ast.walk(parse_python(source)):
        match node:
            case ast.FunctionDef(name=each) | ast.Assign(targets=[ast.Name(id=each)]):
                found = ast.get_source_segment(source, node, padded=True) or "" if each == name else found
    return textwrap.dedent(found)


def _list(lines: Iterable[str]) -> str:
    return "".join(f"- {line}\n" for line in dict.fromkeys(lines))


def _python(code: str) -> str:
    return textwrap.indent(code.strip(), "    ")
