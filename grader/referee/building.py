"""A referee's part in a build: it holds the sandbox to its limits, and says how it ended."""

from grader.core.building import BuildRun
from grader.core.result import Isolation, Verdict
from grader.referee import host
from grader.referee.link import Budget, Link
from grader.referee.stop import Stop
from grader.wire import orders
from grader.wire.protocol import Judgement, Seat


def watch_build(player: Link, seat: Seat, run: BuildRun) -> Judgement:
    """No code of the problem's runs here, so nothing in this judgement can come from a hidden case."""
    verdict, message, isolation = Verdict.ACCEPTED, "", Isolation()
    try:
        isolation = host.isolation(player.box.confinement(), required=seat.needs_isolation)
        with player.charging(Budget("building", run.seconds, run.spent)):
            player.load(orders.Build(load=seat.load, build_run=run))
        player.finish()
    except Stop as stop:
        verdict, message = stop.verdict, stop.message
    return Judgement(
        verdict=verdict,
        message=message,
        log=player.kill().log,
        host=host.describe(None),
        isolation=isolation,
        message_is_public=True,
        log_is_public=True,
    )
