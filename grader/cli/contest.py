"""`grade contest`: an organiser's commands. They work on the contest's folder, whether or not it is being served."""

import shlex
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from grader.cli.contest_folder import folder_argument, pass_contest, require_extra, say, who
from grader.cli.contest_people import COMMANDS
from grader.cli.output import json_option, print_json
from grader.cli.queue import ahead_option, optional_queue_option, stop_option, work
from grader.contest import rules, times
from grader.core.options import Options
from grader.core.text import count, one_line
from grader.core.values import json_value

if TYPE_CHECKING:
    from grader.contest.store.database import Contest

_device_option = click.option(
    "--device", metavar="auto|cuda:N|cpu", help="Default: this machine's, as the contest asks."
)
_undo_final_option = click.option("--undo-final", is_flag=True, help="Go on although it discards the problem's final.")


@click.group(commands=COMMANDS)
def contest() -> None:
    """Make and manage a contest. `grade serve DIR` runs its site."""


@contest.command()
@folder_argument
def new(folder: str) -> None:
    """Write a contest with a sample problem to DIR."""
    require_extra()
    from grader.contest.store.starter import write_contest
    from grader.host.devices import device_type

    write_contest(Path(folder), device_type("auto"))
    path = shlex.quote(folder)
    say(f"Wrote a contest to {folder}. Its settings and its join code are in contest.toml. Next:")
    say(f"  grade contest token {path} YOUR_NAME --organiser\n  grade serve {path}")


@contest.command()
@pass_contest
@json_option
def status(opened: "Contest", as_json: bool) -> None:
    """Show the problems, the queue and the workers."""
    seen = rules.overview.overview(opened)
    if as_json:
        print_json(json_value(seen))
        return
    frozen = f" The board has been frozen since {times.readable(seen.frozen)}." if seen.frozen else ""
    say(f"{opened.config.name}: {count(seen.users, 'contestant')}, who sent {seen.entries:,} in all.{frozen}")
    if (closes := opened.config.closes) is not None:
        say(f"It {'closed' if opened.config.has_closed(time.time()) else 'closes'} at {times.readable(closes)}.")
    for name, version in seen.problems.items():
        say(f"Problem {name}: {version.state}{', with a final' * bool(version.final_card)}")
    for warning in seen.warnings:
        say(warning)
    if not seen.workers:
        say("No worker is alive." if seen.workers == [] else "No server is running, or it cannot reach its queue.")
    for worker in seen.workers or ():
        say(f"Worker {worker.name}: {worker.model}, card {worker.card}, {' and '.join(worker.jobs) or 'idle'}")
    say(f"Gradings to come: {', '.join(f'{n:,} ({purpose})' for purpose, n in seen.pending.items()) or 'none'}")
    for entry in seen.unfinished:
        say(f"  entry {entry.id}: {entry.problem}, {entry.mode}, by {entry.user}")


@contest.command()
@pass_contest
@click.option("--undo", is_flag=True, help="Unfreeze it.")
def freeze(opened: "Contest", undo: bool) -> None:
    """Keep later entries and the final off the public board."""
    say((rules.acts.unfreeze if undo else rules.acts.freeze)(opened, who()))


@contest.command()
@pass_contest
@_device_option
def check(opened: "Contest", device: str | None) -> int:
    """Run the admission tests of new problems, and open those that pass. Exits with 1 unless all are open then."""
    return 0 if rules.versions.admit_new(opened, opened.config.local_device(device), say) else 1


@contest.command("open")
@pass_contest
@click.argument("problem")
@click.option("--reason", required=True, help="For the log.")
@_undo_final_option
def open_anyway(opened: "Contest", problem: str, reason: str, undo_final: bool) -> None:
    """Open PROBLEM as it is now, without its admission tests. If it has entries, they are regraded."""
    say(rules.versions.open_anyway(opened, who(), problem, reason, undo_final=undo_final))


@contest.command()
@pass_contest
@click.argument("problem")
@_device_option
@_undo_final_option
def regrade(opened: "Contest", problem: str, device: str | None, undo_final: bool) -> None:
    """Move everyone to PROBLEM as it is now, and grade its ranked entries again. Old records are kept."""
    device = opened.config.local_device(device)
    say(rules.versions.regrade(opened, who(), problem, device, say, undo_final=undo_final))


@contest.command()
@pass_contest
@click.argument("problems", nargs=-1, metavar="[PROBLEM]...")
@click.option("--top", type=click.IntRange(1), help="How many ranks take part. Default: 10.")
@click.option("--rounds", type=click.IntRange(1), help="Gradings for each finalist. Default: 5.")
@click.option("--card", metavar="ID", help="As `status` shows it. Default: the first live one.")
@click.option("--early", is_flag=True, help="Hold it although the contest has not closed.")
@click.option("--wait", is_flag=True, help="Return only when it is over.")
@click.option("--undo", is_flag=True, help="Go back to the entries' own scores.")
def final(opened: "Contest", problems: tuple[str, ...], wait: bool, undo: bool, **chosen: Any) -> None:
    """Grade each leader's entry again, in turns on one card, and rank them by that. The server must be running."""
    if undo:
        say(rules.final.undo_final(opened, who(), problems))
        return
    say(rules.final.hold_final(opened, who(), problems, **{key: value for key, value in chosen.items() if value}))
    if wait:
        rules.final.wait_for_final(opened)
        say("The final is over. `grade contest export` writes the standings.")


@contest.command()
@pass_contest
@click.argument("out", metavar="OUT")
@click.option("--provisional", is_flag=True, help="Export although gradings to come may change the standings.")
def export(opened: "Contest", out: str, provisional: bool) -> None:
    """Write the standings to the folder OUT, as CSV and a static site, with the records and the public key."""
    from grader.contest.web import export as exporting

    say(exporting.export(opened, who(), Path(out), provisional=provisional))


@contest.command()
@pass_contest
@click.argument("out", metavar="OUT")
def backup(opened: "Contest", out: str) -> None:
    """Copy the whole contest, with its private key, to the new folder OUT. To restore it, serve that folder."""
    say(rules.backup.back_up(opened, who(), Path(out)))


@contest.command()
@pass_contest
@json_option
def log(opened: "Contest", as_json: bool) -> None:
    """List what organisers have done, oldest first."""
    acts = rules.overview.read_log(opened)[::-1]
    if as_json:
        print_json({"log": [act | {"time": times.iso(act["time"])} for act in acts]})
        return
    for act in acts:
        click.echo(one_line(f"{times.readable(act['time'])}  {act['who']}: {act['detail']}"))


@contest.command("work")
@folder_argument
@optional_queue_option
@_device_option
@click.option("--key", metavar="PRIVATE.pem", help="Sign with this key, not with DIR/key.pem.")
@ahead_option
@stop_option
def work_for(
    folder: str, url: str | None, device: str | None, key: str | None, ahead: int | None, stop: threading.Event
) -> NoReturn:
    """Be a worker for the contest. DIR needs only contest.toml, the problems and the keys."""
    require_extra()
    from grader.contest.store.config import own_queue
    from grader.contest.store.folder import ContestFolder

    opened = ContestFolder(folder)
    opened.keep_copies(opened.config.problems)
    options = Options(device=opened.config.local_device(device))
    work(url or own_queue(opened.folder), key or str(opened.key), options, opened.problem_for, stop, ahead=ahead)
