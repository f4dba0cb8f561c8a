"""From many attempts to one place for each user. Pure, and light enough for a live board to keep every attempt."""

import itertools
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from grader.core.names import user_key
from grader.core.ranks import Measured, shared_ranks
from grader.core.result import Result

T = TypeVar("T")


@dataclass(frozen=True, slots=True, kw_only=True)
class ScoredAttempt(Generic[T]):
    """What ranking needs of one rankable result."""

    user: str | None
    sha256: str
    score: Measured
    date: str
    grading: tuple[str | None, float]
    """With the date and the score, it tells another grading from a copy of the same record."""
    card: str | None
    source: T
    """Whatever lets the caller find the record again."""


def attempt_of(result: Result, source: T) -> ScoredAttempt[T]:
    return ScoredAttempt(
        user=result.options.user,
        sha256=result.submission.sha256,
        score=Measured.of(result.score_us or 0.0, result.score_low_us, result.score_high_us, result.clock),
        date=result.date,
        grading=(result.options.job, result.wall_seconds),
        card=result.host.card,
        source=source,
    )


@dataclass(frozen=True, kw_only=True)
class Pooled(Generic[T]):
    """All of one user's attempts with the same bytes."""

    score: Measured
    """Their median, so that sending the bytes again cannot draw a lucky score."""
    middle: ScoredAttempt[T]
    """The attempt at the median, or the slower of the two around it."""
    attempts: int
    cards: frozenset[str]


@dataclass(frozen=True, kw_only=True)
class Placing(Generic[T]):
    rank: int
    too_close: bool
    """Whether it is too close to call against the place above or below."""
    best: Pooled[T]
    all_attempts: int
    """The user's, with any bytes."""


def place_users(attempts: Iterable[ScoredAttempt[T]]) -> list[Placing[T]]:
    """Best first, for attempts at one problem on one model of device. One with no user stands for its bytes."""
    users: dict[tuple[bool, str], list[ScoredAttempt[T]]] = {}
    for each in attempts:
        users.setdefault((True, user_key(each.user)) if each.user else (False, each.sha256), []).append(each)
    pools = sorted((sorted(pool_attempts(each), key=_order) for each in users.values()), key=lambda own: _order(own[0]))
    scores = [own[0].score for own in pools]
    close = [False, *(above.is_close_to(below) for above, below in itertools.pairwise(scores)), False]
    return [
        Placing(
            rank=rank,
            too_close=close[index] or close[index + 1],
            best=own[0],
            all_attempts=sum(pool.attempts for pool in own),
        )
        for index, (rank, own) in enumerate(zip(shared_ranks(scores), pools, strict=True))
    ]


def pool_attempts(attempts: Iterable[ScoredAttempt[T]]) -> list[Pooled[T]]:
    """One user's attempts, pooled by their bytes."""
    by_bytes: dict[str, dict[object, ScoredAttempt[T]]] = {}
    for each in attempts:
        by_bytes.setdefault(each.sha256, {}).setdefault((each.date, each.score, each.grading), each)
    return [_pool(sorted(same.values(), key=lambda each: (each.score.time, each.date))) for same in by_bytes.values()]


def _pool(ordered: list[ScoredAttempt[T]]) -> Pooled[T]:
    scores = [each.score for each in ordered]
    figures = zip(*((each.time, each.low, each.high, each.clock_error) for each in scores), strict=True)
    return Pooled(
        score=scores[0] if len(scores) == 1 else Measured(*(round(statistics.median(each), 4) for each in figures)),
        middle=ordered[len(ordered) // 2],
        attempts=len(ordered),
        cards=frozenset(each.card for each in ordered if each.card),
    )


def _order(pool: Pooled[T]) -> tuple[float, str, str]:
    return pool.score.time, pool.middle.date, pool.middle.sha256
