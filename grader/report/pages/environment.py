"""Sets Jinja up, so that it escapes every value."""

from collections.abc import Callable
from pathlib import Path

import jinja2

from grader.core import text
from grader.report.terminal import CASE_COLUMNS, case_row

STATIC = Path(__file__).with_name("static")


def make_environment(templates: Path, spell: Callable[[str], str]) -> jinja2.Environment:
    """For those templates and the shared ones. `spell` spells out control characters and those that reorder text."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([templates, Path(__file__).with_name("templates")]),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: spell(value) if type(value) is str else value,
    )
    environment.filters.update(duration=text.duration, count=text.count)
    environment.globals.update(case_row=case_row, CASE_COLUMNS=CASE_COLUMNS)
    return environment
