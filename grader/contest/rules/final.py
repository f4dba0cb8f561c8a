"""The final: each leader's entry is graded several more times, in turns on one card, and ranked by those alone."""

import random
import time
from collections.abc import Sequence

import sqlalchemy as sa

from grader.contest import times
from grader.contest.rules import gradings as grading_rules
from grader.contest.rules.overview import live_workers
from grader.contest.rules.standings import board_at
from grader.contest.rules.versions import versions
from grader.contest.store.database import Contest, log_act
from grader.contest.store.tables import entries, gradings, is_pending, problems
from grader.core.text import count
from grader.errors import GraderError, UsageError

TOP, ROUNDS = 10, 5
MAX_ROUNDS = 99
RESTART_SECONDS = 10.0
"""How long `wait_for_final` lets the server be away."""


def hold_final(
    contest: Contest,
    who: str,
    names: Sequence[str] = (),
    *,
    top: int = TOP,
    rounds: int = ROUNDS,
    card: str | None = None,
    early: bool = False,
) -> str:
    """For the named problems, or all that have a board and no final yet. Each then takes no more ranked entries."""
    if (closes := contest.config.closes) and not contest.config.has_closed(time.time()) and not early:
        raise UsageError(f"The contest is open until {times.readable(closes)}. Wait, or hold the final early.")
    if top < 1 or not 0 < rounds <= MAX_ROUNDS:
        raise UsageError(f"A final needs at least one rank, and from 1 to {MAX_ROUNDS} rounds.")
    card = _choose_card(contest, card)
    with contest.writing() as connection:
        due = [name for name, version in versions(contest, connection).items() if not version.final_card]
        chosen = [contest.listed(name).name for name in names or due or contest.config.problems]
        finalists = {name: _finalists(contest, connection, name, top) for name in chosen}
        if not (finalists := {name: each for name, each in finalists.items() if each}):
            raise UsageError("Nobody is on the board, so there is no final to hold.")
        field = [entry for each in finalists.values() for entry in each]
        # A new order in each round, so that no drift of the card and no neighbour favours anyone.
        grading_rules.add(connection, [e for _ in range(rounds) for e in random.sample(field, len(field))], "final")
        connection.execute(problems.update().where(problems.c.name.in_(list(finalists))).values(final_card=card))
        detail = f"{count(len(field), 'finalist')} in {count(rounds, 'round')} on the card {card}"
        return log_act(
            connection, who, "final", f"Began the final of {', '.join(finalists)}: {detail}.", moves_boards=True
        )


def undo_final(contest: Contest, who: str, names: Sequence[str] = ()) -> str:
    """The boards go back to the entries' own scores. The final's records are kept."""
    chosen = [contest.listed(name).name for name in names or contest.config.problems]
    with contest.writing() as connection:
        held = [name for name, each in versions(contest, connection).items() if each.final_card and name in chosen]
        if not held:
            raise UsageError("There is no final to undo.")
        own = sa.select(entries.c.id).where(entries.c.problem.in_(held))
        grading_rules.replace(connection, (gradings.c.purpose == "final") & gradings.c.entry.in_(own))
        connection.execute(problems.update().where(problems.c.name.in_(held)).values(final_card=None))
        return log_act(connection, who, "final", f"Undid the final of {', '.join(held)}.", moves_boards=True)


def wait_for_final(contest: Contest) -> None:
    """Raises `GraderError` once it is clear that nothing will grade it."""
    query = sa.select(problems.c.final_card).select_from(gradings.join(entries))
    query = query.join(problems, problems.c.name == entries.c.problem).where(is_pending, gradings.c.purpose == "final")
    moving = time.monotonic()
    while True:
        with contest.reading() as connection:
            if not (cards := connection.scalars(query).all()):
                return
        if any(worker.card in cards for worker in live_workers(contest) or ()):
            moving = time.monotonic()
        elif time.monotonic() - moving > RESTART_SECONDS:
            lacking = (
                "The server has stopped, or lost its queue"
                if live_workers(contest) is None
                else "No worker has its card"
            )
            raise GraderError(
                f"{lacking}. The final has {count(len(cards), 'grading')} left. It goes on once that is mended."
            )
        time.sleep(0.2)


def _choose_card(contest: Contest, wanted: str | None) -> str:
    cards = sorted({worker.card for worker in live_workers(contest) or ()})
    if not cards:
        raise UsageError("A final needs a live worker, and there is none. Is `grade serve` running?")
    if wanted and wanted not in cards:
        raise UsageError(f"No live worker has the card {wanted!r}. They have {', '.join(cards)}.")
    return wanted or cards[0]


def why_not_yet(contest: Contest, connection: sa.Connection, name: str) -> str | None:
    version = versions(contest, connection)[name]
    if version.final_card:
        return f"{name} has had its final. Undo that one to hold another."
    if version.state == "edited":
        return f"{name} was edited. Regrade it before its final, or undo the edit."
    pending = sa.select(sa.func.count()).select_from(gradings.join(entries))
    if left := connection.scalar(pending.where(is_pending, entries.c.problem == name, entries.c.mode == "ranked")):
        return f"{name} has {count(left, 'grading')} still to do. Hold its final after that."
    return None


def _finalists(contest: Contest, connection: sa.Connection, name: str, top: int) -> list[int]:
    if why := why_not_yet(contest, connection, name):
        raise UsageError(why)
    return [row.entry for row in board_at(contest, connection, name).rows if row.rank <= top]
