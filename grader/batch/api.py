"""The public way to grade many samples."""

import contextlib
import secrets
import time
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path

from grader.batch import PRECISION
from grader.batch.folder import store_record
from grader.batch.local import Local
from grader.batch.sample import CaseArgs, Loader, Sample
from grader.clerk import exposure
from grader.core.files import StrPath, explained
from grader.core.options import Options
from grader.core.result import Result
from grader.grading.pool import Pool
from grader.grading.service import Grader
from grader.host import paths


def grade_batch(
    samples: Iterable[Sample],
    problems: StrPath | None = None,
    options: Options | None = None,
    *,
    case_args: CaseArgs = (),
    devices: Sequence[str] = (),
    jobs: int | None = None,
    records: StrPath | None = None,
    grader: Grader | None = None,
) -> Generator[tuple[str | int, Result], None, None]:
    """Yields each sample's id and result as it finishes. `samples` is read lazily, and may be endless.

    `problems` is the folder in which samples name their problems, which are otherwise installed ones. `options`
    default to those of `grade batch`, and `devices` replaces the device in them. `jobs` samples are built at once.
    Each record is written in the folder `records`, under a new name made from the id, or else in a new folder among
    the user's records. Pass a `grader` to sign with its key, and to keep torch and baselines between batches.

    Raises `GraderError` if a device fails. Closing the generator stops the gradings that are running.
    """
    asked = [devices] if isinstance(devices, str) else devices or [(options or Options()).device]
    options = options or Options(precision=PRECISION, baseline="reference", audit=True, kernel_share=True)
    loader = Loader(problems, case_args)
    folder = Path(records or paths.records_folder() / f"batch-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}")
    exposure.require_hidden([("records folder", folder)], exposure.readable())
    with contextlib.nullcontext(grader.pool) if grader else contextlib.closing(Pool()) as pool:
        local = Local(pool, options, asked, jobs)
        with explained("make the records folder", folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with contextlib.closing(local.grade(map(loader.load, samples))) as gradings:
            for loaded, signed in gradings:
                yield loaded.id, store_record(folder.absolute(), loaded, signed, replace=False)
