"""Tells from a problem's source whether the referee can make its inputs secret.

While a generator runs, every seed that it gives to torch, `random.seed` or `numpy.random.seed` is mixed with the
call's secret. Generator objects of other libraries get only the problem's own `seed` argument.
"""

import ast
from collections.abc import Iterable

from grader.formats.sources import ProblemFile, called_name

_UNMIXED = {"Random", "RandomState", "default_rng", "PCG64", "MT19937", "SeedSequence", "PRNGKey"}


def seed_is_a_value(source: ProblemFile) -> bool:
    """Whether a function adds its `seed` to what it draws, so that a large seed would swamp the data."""
    return any(_adds_seed(node) for node in ast.walk(source.tree) if isinstance(node, ast.FunctionDef))


def _adds_seed(function: ast.FunctionDef) -> bool:
    seeds = {"seed"}
    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and _is_arithmetic_on(node.value, seeds):
            seeds.update(target.id for target in node.targets if isinstance(target, ast.Name))
    return any(
        _is_arithmetic_on(one, seeds) and _draws(other)
        for node in ast.walk(function)
        if isinstance(node, ast.BinOp)
        for one, other in ((node.left, node.right), (node.right, node.left))
    )


def _is_arithmetic_on(node: ast.expr, names: set[str]) -> bool:
    parts = list(ast.walk(node))
    mentions = any(isinstance(part, ast.Name) and part.id in names for part in parts)
    return mentions and not any(isinstance(part, ast.Call) for part in parts)


def _draws(node: ast.expr) -> bool:
    calls = (called_name(part) for part in ast.walk(node) if isinstance(part, ast.Call))
    return any(word in name for name in calls for word in ("rand", "normal", "uniform"))


def few_seeds(files: Iterable[ProblemFile], *, keeps_seed: bool = False) -> tuple[str, ...]:
    """Reasons not to rank: generators that the secret does not reach. `keeps_seed`: the `seed` argument is public."""
    return tuple(
        f"{source.path.name}, line {node.lineno}, gives {called_name(node)} a fixed seed, so inputs can be predicted"
        for source in files
        if source.path.suffix.lower() == ".py"
        for node in ast.walk(source.tree)
        if isinstance(node, ast.Call) and called_name(node) in _UNMIXED
        for seed in [*node.args, *(keyword.value for keyword in node.keywords)][:1]
        if keeps_seed or (isinstance(seed, ast.Constant) and seed.value is not None)
    )
