"""The order of jobs. DBOS serves the lowest priority number first, and the oldest among equals: we choose that number.

Each priority has a band of numbers, called turns. A user's job gets the turn after their last one, or the turn now
being served if that is later. So a thousand jobs of one user take a thousand turns, and another user's next job joins
the first of them. DBOS's partitions would serve users at random, with no priority among them and no place to report.
"""

from typing import Literal, get_args

import sqlalchemy as sa

from grader.errors import UsageError
from grader.queue.database import tickets

Priority = Literal["high", "normal", "low"]
_BAND = 1 << 29  # Three bands fit DBOS's 32-bit priority, and a job uses up at most one turn.

_in_band = sa.and_(
    tickets.c.route == sa.bindparam("route"), tickets.c.turn.between(sa.bindparam("first"), sa.bindparam("last"))
)
_TURNS = sa.select(
    *(
        sa.select(pick(tickets.c.turn)).where(_in_band, which).scalar_subquery()
        for pick, which in (
            (sa.func.min, tickets.c.state == "waiting"),
            (sa.func.max, tickets.c.state == "finished"),
            (sa.func.max, tickets.c.owner == sa.bindparam("owner")),
        )
    )
)


def next_turn(connection: sa.Connection, route: str, owner: str, priority: Priority) -> int:
    if priority not in get_args(Priority):
        raise UsageError(f"The priority must be one of {', '.join(get_args(Priority))}, not {priority!r}.")
    first = 1 + _BAND * get_args(Priority).index(priority)
    last = first + _BAND - 1
    band = {"route": route, "owner": owner, "first": first, "last": last}
    serving, served, own = connection.execute(_TURNS, band).one()
    return int(min(last, max(serving or served or first, (own or 0) + 1)))


def place(connection: sa.Connection, route: str, turn: int, number: int) -> int:
    """1 for the job that a worker takes next."""
    ahead = sa.tuple_(tickets.c.turn, tickets.c.number) < (turn, number)
    query = sa.select(sa.func.count()).where(tickets.c.state == "waiting", tickets.c.route == route, ahead)
    return 1 + connection.execute(query).scalar_one()
