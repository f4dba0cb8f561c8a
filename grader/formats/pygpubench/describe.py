"""Makes a `Problem` from a pygpubench file, and from flags or the file's own calls of `do_bench_isolated`."""

import ast
import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import Any

import orjson

from grader.core.problem import Case, Problem
from grader.errors import UsageError
from grader.formats import randomness, sources
from grader.formats.sources import Candidate, ProblemFile

MODULE = "pygpubench_problem"
MAX_CASES = 100


def recognises(candidate: Candidate) -> bool:
    return candidate.is_python and "generate_test_case" in candidate.source.names()


def describe(candidate: Candidate, case_args: dict[str, list[Any]] | None = None, kernel: str | None = None) -> Problem:
    source, case_args = candidate.source, case_args or {}
    if "seed" in case_args:
        raise UsageError("The grader chooses the seed of each call: leave out --case-arg seed.")
    if math.prod(map(len, case_args.values())) > MAX_CASES:
        raise UsageError(f"The values of --case-arg combine into more than {MAX_CASES} cases.")
    chosen = [dict(zip(case_args, values, strict=True)) for values in itertools.product(*case_args.values())]
    written = [] if case_args else list(_written_arguments(source, 2, "test_args", dict))
    cases = {_name(params): params for params in written or chosen}
    if kernel is None:
        names = set(_written_arguments(source, 0, "qualname", str))
        kernel = names.pop() if len(names) == 1 else "kernel"
    entry = kernel.rpartition(".")[2]
    if not entry.isidentifier():
        raise UsageError(f"--kernel must be the name of a function, not {kernel!r}.")
    files = sources.with_neighbours({f"{MODULE}.py": source}, source.path.parent, but=frozenset({"pygpubench"}))
    return Problem(
        name=source.path.stem,
        format="pygpubench",
        path=str(source.path),
        sha256=sources.digest(files, sorted(sorted(map(ascii, params.items())) for params in cases.values())),
        task="grader.formats.pygpubench.referee.task:PygpubenchTask",
        settings={"origins": sources.origins(files), "sources": sources.texts(files)},
        entry=entry,
        signature=f"def {entry}(output, *inputs)",
        cases=tuple(Case(name=name, params=params) for name, params in cases.items()),
        unrankable=randomness.few_seeds(files.values()),
        statement=f"Write the kernel for these test cases.\n\n```python\n{source.text}\n```\n",
        template=f"def {entry}(output, *inputs):\n    raise NotImplementedError\n",
    )


def _written_arguments(source: ProblemFile, position: int, keyword: str, kind: type) -> Iterator[Any]:
    """The literal values that the file passes to `do_bench_isolated` as one argument."""
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Call) and sources.called_name(node) == "do_bench_isolated":
            named = [each.value for each in node.keywords if each.arg == keyword]
            for argument in node.args[position : position + 1] + named:
                with contextlib.suppress(ValueError, TypeError):
                    if isinstance(value := orjson.loads(orjson.dumps(ast.literal_eval(argument))), kind):
                        yield value


def _name(params: dict[str, Any]) -> str:
    words = (f"{key}{value}".replace(" ", "").replace("[", "").replace("]", "") for key, value in params.items())
    return "_".join(words) or "default"
