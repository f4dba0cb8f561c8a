"""The records that anyone may have. A submission could print its own source, so they hold none of its words."""

from dataclasses import replace

import sqlalchemy as sa

from grader.contest.rules.standings import LiveBoard
from grader.contest.store.database import Contest
from grader.contest.store.tables import records
from grader.core.refusals import NotFound
from grader.records.record import open_record, sign_record

_MESSAGE = "Accepted. This public copy leaves out all that the submission printed."


def public_copy(contest: Contest, record: bytes, user: str) -> bytes:
    """Of a ranked record that verifies. The contest's own key signs it, under its user's present name."""
    result = open_record(record, contest.config.keys)
    cases = tuple(replace(case, message="", notes=()) for case in result.cases)
    result = replace(result, message=_MESSAGE, log="", notes=(), advice=None, cases=cases)
    return sign_record(replace(result, options=replace(result.options, user=user)), contest.private_key)


def on_board(contest: Contest, board: LiveBoard, grading: int) -> bytes:
    """Only those behind its rows, so that nothing shows through a freeze or a disqualification."""
    if (row := next((each for each in board.rows if grading in each.gradings), None)) is None:
        raise NotFound("No score on this board rests on that record.")
    with contest.reading() as connection:
        record = connection.execute(sa.select(records.c.record).where(records.c.grading == grading)).scalar_one()
    return public_copy(contest, record, row.user)
