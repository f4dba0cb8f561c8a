"""Sums a batch up, and writes the files that are derived from its results."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from grader.batch import kernelbench
from grader.batch.folder import BASELINES, FORMAT, KERNELBENCH_FILES, RECORDS, SUMMARY, Folder, file_name
from grader.batch.index import Group, Index
from grader.batch.inputs import BadEntry
from grader.batch.statistics import Tally
from grader.core.text import valid
from grader.core.values import json_value

MAX_GROUPS = 256
"""With more runs than this, only the whole batch is summed up."""


@dataclass(frozen=True, kw_only=True)
class Summary:
    folder: str
    settings: Mapping[str, Any]
    whole: Tally
    groups: dict[str, Tally]
    """Each run and level, by the name of its subfolder. Empty if the batch has only one."""
    weak_problems: dict[str, str]
    skipped: int
    skipped_entries: Sequence[BadEntry]
    """The first of them."""

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            **json_value(self.whole.figures()),
            "groups": {name: json_value(tally.figures()) for name, tally in self.groups.items()},
            "weak_problems": self.weak_problems,
            "skipped": self.skipped,
            "skipped_entries": json_value(self.skipped_entries),
            "settings": json_value(self.settings),
            "folder": self.folder,
        }


def summarise(
    folder: Folder, index: Index, settings: Mapping[str, Any], skipped: int, skipped_entries: Sequence[BadEntry]
) -> Summary:
    timed = settings["mode"] == "ranked" and settings["baseline"] != "none"
    names = _names(index.groups(MAX_GROUPS + 1))
    whole, weak = Tally(timed=timed), {}
    tallies = {group: Tally(timed=timed) for group in names if 1 < len(names) <= MAX_GROUPS}
    for group, outcome in index.outcomes():
        whole.add(outcome)
        if tallies:
            tallies[group].add(outcome)
        if outcome.weaknesses:
            weak["/".join(filter(None, (group.level, outcome.problem)))] = outcome.weaknesses
    written = tallies or (dict.fromkeys(names, whole) if len(names) == 1 else {})
    written = {group: tally for group, tally in written.items() if any(index.kernelbench_rows(group))}
    if len(written) != 1:  # the input has grown since these were written
        for name in KERNELBENCH_FILES:
            (folder.root / name).unlink(missing_ok=True)
    for group, tally in written.items():
        kernelbench.write_files(folder, index, group, tally.figures(), f"{names[group]}/" if len(written) > 1 else "")
    summary = Summary(
        folder=valid(str(folder.root)),
        settings=settings,
        whole=whole,
        groups={names[group]: tally for group, tally in tallies.items()},
        weak_problems=weak,
        skipped=skipped,
        skipped_entries=skipped_entries,
    )
    folder.write(SUMMARY, [orjson.dumps(summary.to_json(), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)])
    return summary


def _names(groups: Sequence[Group]) -> dict[Group, str]:
    """RUN, or RUN/LEVEL for a run on several levels. They are made into folders, so they must be harmless."""
    levels = Counter(group.run for group in groups)
    names = {}
    for group in groups:
        parts = [group.run, (group.level or "other") if levels[group.run] > 1 else ""]
        names[group] = "/".join(map(_folder_name, filter(None, parts))) or "other"
    return names


def _folder_name(text: str) -> str:
    is_ours = text in (RECORDS, BASELINES) or text.endswith((".json", ".jsonl"))
    return text if re.fullmatch(r"\w[\w .+-]{0,99}", text, re.ASCII) and not is_ours else file_name(text)
