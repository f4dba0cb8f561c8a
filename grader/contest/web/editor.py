"""What a contestant may start from, and what they then send from the editor on a problem's page."""

import contextlib
from dataclasses import dataclass

from grader.contest.store.config import Listed
from grader.core.languages import CPP, CUDA, MOJO, PYTHON, Language, language_of
from grader.core.submission import Submission
from grader.errors import UsageError
from grader.formats import templates

_TEMPLATES = {"python": PYTHON, "triton": PYTHON, "cuda": CUDA, "cpp": CPP, "mojo": MOJO}


@dataclass(frozen=True)
class Draft:
    text: str
    language: Language = PYTHON
    title: str = ""

    def file_name(self, problem: str) -> str:
        return problem + self.language.suffixes[0]


def runs_on(language: Language, device_type: str) -> bool:
    return language is not CUDA or device_type.lower() != "cpu"


def languages_of(listed: Listed, device_type: str) -> list[Language]:
    problem = listed.problem
    taken = (each for each in (CUDA, CPP, MOJO) if problem.c_entry or each.name in problem.driver_languages)
    return [PYTHON, *(each for each in taken if runs_on(each, device_type))]


def templates_of(listed: Listed, device_type: str) -> dict[str, Draft]:
    """By their names, those that the problem has and that can run."""
    offered = {}
    for name in templates.LANGUAGES:
        language = _TEMPLATES.get(name, PYTHON)
        with contextlib.suppress(UsageError):
            if runs_on(language, device_type):
                title = name.title() if language is PYTHON else language.title
                offered[name] = Draft(templates.template(listed.problem, name), language, title)
    return offered


def draft_of(submission: Submission) -> Draft | None:
    """None unless it is one file of source."""
    editable = not submission.folder and submission.language in _TEMPLATES.values()
    return Draft(submission.source, submission.language) if editable else None


def from_form(text: str, suffix: str) -> Draft:
    """A browser sends every line's end as CR LF."""
    return Draft(text.replace("\r\n", "\n"), language_of(f"draft{suffix}"))
