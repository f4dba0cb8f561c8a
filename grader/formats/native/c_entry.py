"""The `c_entry` key of problem.toml: the parameters of a compiled submission's function, written as in C."""

import re
from collections.abc import Sequence

from grader.core.c_entry import TYPES, CEntry, Parameter
from grader.core.strict_table import Table
from grader.core.text import nearest

KEY = "c_entry"
MAX_PARAMETERS = 64
_PARAMETER = re.compile(
    r"(?P<const>const )?(?P<type>\w+)(?:(?P<pointer> ?\* ?)| )(?P<name>[A-Za-z_]\w*)"
    r"(?: ?= ?(?P<source>\w+)(?:\.(?:(?P<numel>numel\(\))|shape\[(?P<axis>-?\d{1,2})\]))?)?",
    re.ASCII,
)
_FORMS = '"const float* x", "float* out", "float alpha", "int64_t n = x.numel()" or "int64_t rows = x.shape[0]"'


def read_c_entry(top: Table, symbol: str, inputs: Sequence[str], outputs: dict[str, str]) -> CEntry | None:
    """`outputs` gives each output's delivery. The stream is not listed: it always comes last."""
    texts = top.strings(KEY, None)
    if texts is None:
        return None
    if len(texts) > MAX_PARAMETERS:
        top.refuse(KEY, f"may list at most {MAX_PARAMETERS} parameters, not {len(texts)}.")
    if "returned" in outputs.values():
        top.refuse(KEY, 'cannot go with delivery = "returned", because a C function returns no tensor.')
    arguments: dict[str, int | str] = {name: name for name in outputs} | {name: at for at, name in enumerate(inputs)}
    parameters = tuple(_parameter(top, text, arguments) for text in texts)
    names = [*(each.name for each in parameters), "stream"]
    if repeated := [name for name in names if names.count(name) > 1]:
        top.refuse(KEY, f"has two parameters named {repeated[0]!r}. The last one, stream, is added for you.")
    written = [each.argument for each in parameters if each.pointer and not each.const]
    if missing := [name for name in outputs if arguments[name] not in written]:
        top.refuse(KEY, f'needs a pointer, without const, to the output {missing[0]}, such as "float* {missing[0]}".')
    return CEntry(symbol=symbol, parameters=parameters)


def _parameter(top: Table, text: str, arguments: dict[str, int | str]) -> Parameter:
    found = _PARAMETER.fullmatch(" ".join(text.split()))
    if not found:
        top.refuse(KEY, f"cannot hold {text!r:.60}. Write a parameter like {_FORMS}.")
    kind, source, pointer = found["type"], found["source"] or found["name"], bool(found["pointer"])
    measured = found["numel"] or found["axis"]
    if kind not in TYPES:
        top.refuse(KEY, f"has the unknown type {kind!r:.60}. {nearest(kind, TYPES)}")
    if source not in arguments:
        top.refuse(KEY, f"takes {text!r:.60} from {source!r:.60}, which is no argument. {nearest(source, arguments)}")
    if measured and (pointer or "int" not in TYPES[kind].dtype):
        top.refuse(KEY, f"needs an integer type for the size in {text!r:.60}.")
    if not pointer and TYPES[kind].by_value is None:
        top.refuse(KEY, f"cannot pass a {kind} by value, as {text!r:.60} does. Use float.")
    return Parameter(
        name=found["name"],
        type=kind,
        argument=arguments[source],
        pointer=pointer,
        const=bool(found["const"]),
        size="numel" if found["numel"] else int(found["axis"]) if found["axis"] else None,
    )
