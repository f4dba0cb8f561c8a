"""Reads YAML within limits, and refuses what PyYAML would pass in silence or fail on without a place."""

from pathlib import Path
from typing import Any

import yaml

from grader.errors import ProblemError
from grader.formats import sources

MAX_VALUES = 20_000
MAX_DEPTH = 32
MAX_NUMBER_CHARACTERS = 100
MAX_EXPANDED_CHARACTERS = 2 * sources.MAX_FILE_BYTES


class _Refused(yaml.MarkedYAMLError):
    pass


class _Loader(yaml.SafeLoader):
    """Counts values and their text as if every alias were written out."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._values = self._characters = 0
        self._sizes: dict[int, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), (self._values, self._characters)  # type: ignore[no-untyped-call]
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _refused(f"it is nested more than {MAX_DEPTH} deep", event)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self._values += 1
            self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
            self._sizes[id(node)] = self._values - before[0], self._characters - before[1]
            _check(node)
        elif size := self._sizes.get(id(node)):
            self._values, self._characters = self._values + size[0], self._characters + size[1]
        else:
            raise _refused("an alias stands inside the value that it names", event)
        if self._values > MAX_VALUES or self._characters > MAX_EXPANDED_CHARACTERS:
            limit = f"{MAX_VALUES:,} values or {MAX_EXPANDED_CHARACTERS >> 20} MiB"
            raise _refused(f"with its aliases written out, it is over the limit of {limit}", event)
        return node

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError, OverflowError):  # as from `!!bool abc`
            raise _refused(f"{node.value!r:.40} is not a valid {node.tag.rpartition(':')[2]}", node) from None


def _check(node: Any) -> None:
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"):
            if key.value in seen:
                raise _refused(f"the key {key.value!r:.60} is given twice", key)
            seen.add(key.value)
    elif node.tag.endswith((":int", ":float")) and len(node.value) > MAX_NUMBER_CHARACTERS:
        raise _refused(f"a number has more than {MAX_NUMBER_CHARACTERS} digits", node)


def _refused(problem: str, where: Any) -> _Refused:
    return _Refused(problem=problem, problem_mark=where.start_mark)


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(sources.read_text(path), _Loader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where, why = f", line {mark.line + 1}," if mark else "", f": {problem:.200}" if problem else ""
        fault = "cannot be used" if isinstance(error, _Refused) else "is not valid YAML"
        raise ProblemError(f"{path}{where} {fault}{why}.") from None
