"""Finds the submission in a language model's whole answer. It only chooses the text: the grading then judges it."""

import re
from collections.abc import Iterator

from grader.core.files import MIB
from grader.core.languages import CPP, CUDA, MOJO, PYTHON, Language, language_of
from grader.core.problem import Problem
from grader.core.submission import MAIN, Submission
from grader.formats.sources import parse_python

MAX_CHARACTERS = MIB
"""A longer text is taken for source."""
_FENCE = re.compile(r"`{3,}|~{3,}")
_TAG = re.compile(r"[\w+#.:=\"' -]{0,80}")
_BEHIND_A_FENCE = re.compile(r"(</?[\w|]{1,40}>\s*)*")
"""Models close a block with a tag right behind the fence, as in ```</answer>."""


def submission_in(text: str, problem: Problem, filename: str = MAIN) -> Submission:
    """Under the default name, a completion may answer in C++ or CUDA instead. A GPU builds a .cpp file as CUDA."""
    language = language_of(filename)
    if language is PYTHON:
        if (code := code_in(text, problem.entry)) == text and filename == MAIN and problem.c_entry:
            compiled = code_in(text, problem.c_entry.symbol, CPP)
            if compiled != text and not _is_python(text):
                return Submission.from_source(compiled, CPP.main)
        text = code
    elif problem.c_entry and language in (CUDA, CPP, MOJO):
        text = code_in(text, problem.c_entry.symbol, language)
    return Submission.from_source(text, filename)


def code_in(text: str, entry: str | None, language: Language = PYTHON) -> str:
    """The last fenced block that defines `entry`, or anything if that is None. Else, or if it is source, the text."""
    if len(text) > MAX_CHARACTERS:
        return text
    definition = _definition(re.escape(entry) if entry else r"\w{1,200}", language)
    blocks = [block for block in fenced_blocks(text) if definition.search(block)]
    return blocks[-1] if blocks and not _is_source(text, language, definition, blocks) else text


def fenced_blocks(text: str) -> Iterator[str]:
    """Looser than CommonMark, as models are: a fence may end a line of prose or of code, and the last may be missing.

    A fence with a language always opens a block, so that a stray one in the reasoning does not turn the rest around.
    """
    opened, margin, block = "", "", list[str]()
    for line in text.replace("\r\n", "\n").split("\n"):
        before, fence, after = _split_at_fence(line)
        quoted = len(before) - len(before.lstrip()) >= len(margin) + 4 and not before.strip()  # as in a docstring
        if opened and (quoted or not fence.startswith(opened)):
            block.append(line.removeprefix(margin))
        elif opened and _BEHIND_A_FENCE.fullmatch(after):
            yield "\n".join([*block, *filter(str.strip, [before.removeprefix(margin)]), ""])
            opened = ""
        elif fence and _TAG.fullmatch(after) and not (" " in after and before.strip()):
            if opened:
                yield "\n".join([*block, ""])
            opened, margin, block = fence, "" if before.strip() else before, []
        elif opened:
            block.append(line.removeprefix(margin))
    if opened:
        yield "\n".join([*block, ""])


def _split_at_fence(line: str) -> tuple[str, str, str]:
    """A line with two fences holds inline code, and a row of tildes after other text is a compiler's underline."""
    first = _FENCE.search(line)
    if not first or _FENCE.search(line, first.end()) or (first[0][0] == "~" and line[: first.start()].strip()):
        return line, "", ""
    return line[: first.start()], first[0], line[first.end() :].strip()


def _definition(name: str, language: Language) -> re.Pattern[str]:
    if language is PYTHON:
        return re.compile(rf"(?m)^((class|def)[ \t]{{1,9}}{name}\b|{name} ?=[^=]|from .{{1,200}} as {name}$)")
    return re.compile(rf"\b(def|fn) {name}\b" if language is MOJO else rf"\b{name} ?\([^;{{(]*\)\s*{{")


def _is_source(text: str, language: Language, entry: re.Pattern[str], blocks: list[str]) -> bool:
    """Source may show its own entry between fences, in a string or a comment."""
    if language is not PYTHON:
        is_commented = bool(re.search(r"(?m)^\s?(/[*/]|\"\"\")", _FENCE.split(text, maxsplit=1)[0]))
        return is_commented and len(entry.findall(text)) > sum(len(entry.findall(block)) for block in blocks)
    return _is_python(text)


def _is_python(text: str) -> bool:
    try:
        parse_python(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
