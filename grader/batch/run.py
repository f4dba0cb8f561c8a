"""`grade batch`, as a function: list the samples, grade those that have no result yet, and sum up."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from grader.batch.folder import BaselineRecords, Folder, open_folder
from grader.batch.index import Index
from grader.batch.inputs import BadEntry, ListedSample, SampleInput, open_input
from grader.batch.local import Local
from grader.batch.request import BatchRequest
from grader.batch.sample import LoadedSample, Loader
from grader.batch.summary import Summary, summarise
from grader.clerk import exposure
from grader.core.result import Result
from grader.core.text import count, one_line, valid
from grader.errors import UsageError
from grader.grading.baseline import Baselines
from grader.grading.pool import Pool

SKIPPED_LISTED = 1000


class Watcher:
    """Hears how the batch goes. This one ignores it all."""

    def warn(self, message: str) -> None:
        pass

    def begin(self, done: int, total: int) -> None:
        pass

    def advance(self, result: Result) -> None:
        pass


def run_batch(pool: Pool, request: BatchRequest, watcher: Watcher) -> Summary:
    """Raises `UsageError` if there is nothing to grade or the folder is not this batch's, and `GraderError` if a
    device or the queue fails. However it ends, the results so far are kept."""
    with contextlib.ExitStack() as stack:
        pool.load_key()
        local = None if request.queue else Local(pool, request.options, request.devices, request.jobs)
        loader, index = Loader(request.problems, request.case_args, request.kernel), Index()
        stack.callback(index.close)
        source = stack.enter_context(open_input(request.input, loader))
        skipped, listed = _list_samples(request, source, loader, index, watcher, local)
        index.add_missing(loader.shelf.problems_in)
        exposure.require_hidden([("output folder", Path(request.out))], exposure.readable())
        settings = _settings(request)
        folder = stack.enter_context(open_folder(request.out, settings))
        lines = _read_results(folder, index)
        folder.claim(request.input, index.foreign_result)
        if stale := index.count_stale():
            watcher.warn(
                f"Grading {count(stale, 'sample')} again: the source, problem, checks or clock changed, "
                "or the failure may have been the host's."
            )
        watcher.begin(index.count_done(), index.count_samples())
        to_do = _to_do(request, source, loader, index)
        if local:
            gradings = local.grade(to_do, Baselines(BaselineRecords(folder, pool)))
        else:
            from grader.batch.remote import Remote  # needs the queue extra

            gradings = Remote(request, folder.id, pool, watcher.warn).grade(to_do)
        for loaded, signed in stack.enter_context(contextlib.closing(gradings)):
            index.add_result(*folder.add(loaded, signed), has_record=lambda _: True)
            lines += 1
            watcher.advance(signed.result)
        if lines > index.count_results():  # some were replaced, or damaged
            folder.keep_only(index.offsets())
            _read_results(folder, index)
        return summarise(folder, index, settings, skipped, listed)


def _settings(request: BatchRequest) -> dict[str, Any]:
    """What must stay the same for results to belong together."""
    kept = ("mode", "baseline", "launch_overhead", "precision", "timeout", "memory_limit", "checks")
    return {
        "input": valid(os.path.basename(os.path.abspath(request.input))),
        "device_type": request.device_type,
        "case_args": sorted(map(valid, request.case_args)),
        **{name: getattr(request.options, name) for name in kept},
    }


def _list_samples(
    request: BatchRequest, source: SampleInput, loader: Loader, index: Index, watcher: Watcher, local: Local | None
) -> tuple[int, list[BadEntry]]:
    """Returns how many entries were skipped, and the first of them."""
    skipped, listed = 0, []
    without_problem, why_not = 0, ""
    for entry in source.entries():
        if isinstance(entry, ListedSample):
            loaded = loader.load(entry.sample)
            if (earlier := index.add_sample(entry, loaded)) is None:
                if local:
                    local.admit(loaded)
                if loaded.refusal and loaded.problem is None:
                    without_problem, why_not = without_problem + 1, why_not or loaded.refusal[1]
                continue
            entry = BadEntry(entry.where, f"Its id {loaded.id!r} is that of {earlier}.")
        watcher.warn(f"Skipped {entry.where} of {valid(request.input)}. {entry.message}")
        skipped += 1
        if skipped <= SKIPPED_LISTED:
            listed.append(entry)
    if not index.count_samples():
        raise UsageError(
            f"{one_line(request.input)} holds no sample. Give JSON Lines of id, problem and source, or a KernelBench "
            "run: a folder of files named like level_1_problem_19_sample_0_kernel.py."
        )
    if without_problem == index.count_samples():
        raise UsageError(f"No sample's problem could be loaded, so check --problems. {why_not}")
    if without_problem:
        watcher.warn(f"The problem of {count(without_problem, 'sample')} cannot be loaded. The first: {why_not}")
    return skipped, listed


def _read_results(folder: Folder, index: Index) -> int:
    lines = 0
    for offset, line in folder.lines():
        index.add_result(offset, line, folder.has_record)
        lines += 1
    return lines


def _to_do(request: BatchRequest, source: SampleInput, loader: Loader, index: Index) -> Iterator[LoadedSample]:
    for sample_id, scope, address, previous_date in index.to_do():
        sample = None
        with contextlib.suppress(UsageError):
            sample = source.sample_at(address)
        if sample is None or str(sample.id) != sample_id:
            raise UsageError(f"{one_line(request.input)} was rewritten during the batch. Run the same command again.")
        yield dataclasses.replace(loader.load(sample), previous_date=previous_date, scope=scope)
