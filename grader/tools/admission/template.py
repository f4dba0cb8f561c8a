"""Whether the file that contestants start from is a submission at all."""

from pathlib import Path

from grader.core.problem import Problem
from grader.errors import ProblemError
from grader.formats.sources import ProblemFile
from grader.tools.admission.findings import Finding


def judge_template(problem: Problem) -> Finding:
    """It is read and not run, since it may need a GPU or a library that this host lacks."""
    if not (problem.template and problem.entry):
        return Finding("template", "skip", "The problem has no template, or names no entry.")
    try:
        names = ProblemFile(Path("The template"), problem.template).names()
    except ProblemError as error:
        return Finding("template", "fail", f"{error} Contestants start from it, so mend it.")
    if problem.entry in names:
        return Finding("template", "pass", f"The template defines {problem.entry}.")
    if "*" in names:
        return Finding("template", "warn", f"The template defines {problem.entry} only if `import *` brings it.")
    return Finding("template", "fail", f"The template does not define {problem.entry}. Give it: {problem.signature}")
