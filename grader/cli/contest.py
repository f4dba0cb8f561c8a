"""`grade contest`: an organiser's commands. They work on the contest's folder, whether or not it is being served."""

import contextlib
import getpass
import os
import shlex
import sys
import threading
import time
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from grader.cli.flags import key_option
from grader.cli.output import json_option, print_json
from grader.cli.queue import ahead_option, optional_queue_option, work
from grader.core.options import Options
from grader.core.text import count, duration, one_line, plain
from grader.core.values import json_value
from grader.errors import UsageError

if TYPE_CHECKING:
    from grader.contest.contest import Contest

_NEEDS = ("alembic", "dbos", "fastapi", "jinja2", "limits", "python_multipart", "uvicorn")

folder_argument = click.argument("folder", metavar="DIR")
_device_option = click.option(
    "--device", metavar="auto|cuda:N|cpu", help="Default: this machine's, as the contest asks."
)
_user_option = click.option("--user", metavar="NAME")
_entry_option = click.option("--entry", metavar="ID")


def require_extra() -> None:
    if not all(map(find_spec, _NEEDS)):
        raise UsageError("A contest needs the grader's serve extra. In a clone of it, run: pip install '.[serve]'")


def open_contest(folder: str) -> "Contest":
    require_extra()
    from grader.contest.contest import Contest

    return Contest(folder)


def say(text: str) -> None:
    click.echo(plain(text))


def _who() -> str:
    with contextlib.suppress(KeyError, OSError):
        return f"{one_line(getpass.getuser())} (command)"
    return "a command"


def _print_rows(rows: list[dict[str, Any]], key: str, as_json: bool) -> None:
    from grader.report.terminal import make_console, print_table

    if as_json:
        print_json({key: json_value(rows)})
    elif rows:
        cells = [["" if value is None or value is False else str(value) for value in row.values()] for row in rows]
        print_table(make_console(), list(rows[0]), cells, left=range(len(rows[0])))


@click.group()
def contest() -> None:
    """Make and manage a contest. `grade serve DIR` runs its site."""


@contest.command()
@folder_argument
def new(folder: str) -> None:
    """Write a contest with a sample problem to DIR."""
    require_extra()
    from grader.contest.starter import write_contest
    from grader.host.devices import device_type

    write_contest(Path(folder), device_type("auto"))
    path = shlex.quote(folder)
    say(f"Wrote a contest to {folder}. Its settings and its join code are in contest.toml. Next:")
    say(f"  grade contest token {path} YOUR_NAME --organiser\n  grade serve {path}")


@contest.command()
@folder_argument
@click.argument("name")
@click.option("--organiser", is_flag=True, help="They see and may do everything, and are on no board.")
def token(folder: str, name: str, organiser: bool) -> None:
    """Print a new token for NAME, who is added if they are new."""
    with open_contest(folder) as opened:
        from grader.contest.people import issue_token

        user, secret = issue_token(opened, _who(), name, organiser=organiser)
    if user.name != name:
        click.echo(f"This token is for the user {one_line(user.name)}.", err=True)
    click.echo(secret)


@contest.command()
@folder_argument
@click.argument("file", metavar="CLASS.csv")
@click.option("--column", metavar="TITLE", help="The column of names. Default: name, student, username or the like.")
def tokens(folder: str, file: str, column: str | None) -> None:
    """Add each new user in a class list, and print the list again with their tokens."""
    with open_contest(folder) as opened:
        from grader.contest.people import enrol
        from grader.contest.sheets import MAX_LIST_BYTES, read_class_list
        from grader.core.files import read_file

        listed = read_class_list(read_file(file, "class list", MAX_LIST_BYTES), file, column)
        secrets = enrol(opened, _who(), listed.names)
    click.echo(listed.with_tokens(secrets), nl=False)
    if known := secrets.count(None):
        click.echo(f"No token was made for {count(known, 'user')} whom the contest has already.", err=True)


@contest.command()
@folder_argument
@click.argument("name")
def revoke(folder: str, name: str) -> None:
    """End all of NAME's tokens and sessions."""
    with open_contest(folder) as opened:
        from grader.contest import people

        say(people.revoke(opened, _who(), name))


@contest.command()
@folder_argument
@json_option
def users(folder: str, as_json: bool) -> None:
    """List the users."""
    with open_contest(folder) as opened:
        from grader.contest.overview import list_users

        _print_rows(list_users(opened), "users", as_json)


@contest.command()
@folder_argument
@json_option
def status(folder: str, as_json: bool) -> None:
    """Show the problems, the queue and the workers."""
    with open_contest(folder) as opened:
        from grader.contest import overview, times

        seen = overview.overview(opened)
    if as_json:
        print_json(json_value(seen))
        return
    frozen = f" The board has been frozen since {times.readable(seen.frozen)}." if seen.frozen else ""
    say(f"{opened.config.name}: {count(seen.users, 'contestant')}, who sent {seen.entries:,} in all.{frozen}")
    for name, version in seen.problems.items():
        say(f"Problem {name}: {version.state}{', with a final' * bool(version.final_card)}")
    if not seen.workers:
        say("No worker is alive." if seen.workers == [] else "No server is running, or it cannot reach its queue.")
    for worker in seen.workers or ():
        say(f"Worker {worker.name}: {worker.model}, card {worker.card}, {' and '.join(worker.jobs) or 'idle'}")
    say(f"Gradings to come: {', '.join(f'{n:,} ({purpose})' for purpose, n in seen.pending.items()) or 'none'}")
    for entry in seen.unfinished:
        say(f"  entry {entry.id}: {entry.problem}, {entry.mode}, by {entry.user}")


@contest.command()
@folder_argument
@_user_option
@click.option("--problem", metavar="NAME")
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True)
@json_option
def entries(folder: str, user: str | None, problem: str | None, limit: int, as_json: bool) -> None:
    """List the newest entries."""
    with open_contest(folder) as opened:
        from grader.contest import people, times
        from grader.contest.entries import list_entries

        with opened.reading() as connection:
            owner = people.named(connection, user) if user else None
        found = list_entries(opened, user=owner, problem=problem and opened.listed(problem).name, limit=limit)
    rows = [
        vars(each) | {"received": times.iso(each.received)}
        if as_json
        else {
            **{key: getattr(each, key) for key in ("id", "user", "problem", "mode")},
            "received": times.readable(each.received),
            "outcome": "disqualified" if each.disqualified else each.verdict or each.state,
            "score": duration(each.score_us),
        }
        for each in found
    ]
    _print_rows(rows, "entries", as_json)


@contest.command()
@folder_argument
@click.argument("entry", metavar="ID")
@click.option("--out", metavar="FILE", help="Save the exact file, or a zip of the folder.")
def source(folder: str, entry: str, out: str | None) -> None:
    """Show an entry's source."""
    with open_contest(folder) as opened:
        from grader.contest import acts, uploads
        from grader.core.files import write_atomically

        submission = acts.read_source(opened, _who(), entry)
    if out is not None:
        write_atomically(out, uploads.as_upload(submission)[1], "source")
        return
    for name, data in submission.files.items():
        text = "(binary)" if b"\0" in data else data.decode("utf-8-sig", errors="replace").rstrip("\n")
        say(f"==> {name} <==\n{text}" if submission.folder else text)


@contest.command()
@folder_argument
@click.argument("entry", metavar="ID")
def cancel(folder: str, entry: str) -> None:
    """Withdraw an entry that has not finished. It then costs no quota."""
    with open_contest(folder) as opened:
        from grader.contest import acts

        say(acts.cancel(opened, _who(), entry))


@contest.command()
@folder_argument
@_user_option
@_entry_option
@click.option("--reason", required=True, help="The contestant will see it.")
def disqualify(folder: str, user: str | None, entry: str | None, reason: str) -> None:
    """Take a user, or one entry and its copies, off the boards."""
    with open_contest(folder) as opened:
        from grader.contest import acts

        say(acts.disqualify(opened, _who(), reason, user=user, entry=entry))


@contest.command()
@folder_argument
@_user_option
@_entry_option
def reinstate(folder: str, user: str | None, entry: str | None) -> None:
    """Undo a disqualification."""
    with open_contest(folder) as opened:
        from grader.contest import acts

        say(acts.reinstate(opened, _who(), user=user, entry=entry))


@contest.command()
@folder_argument
@click.option("--undo", is_flag=True, help="Unfreeze it.")
def freeze(folder: str, undo: bool) -> None:
    """Keep later entries and the final off the public board."""
    with open_contest(folder) as opened:
        from grader.contest import acts

        say((acts.unfreeze if undo else acts.freeze)(opened, _who()))


@contest.command()
@folder_argument
@_device_option
def check(folder: str, device: str | None) -> int:
    """Run the admission tests of new problems, and open those that pass. Exits with 1 unless all are open then."""
    with open_contest(folder) as opened:
        from grader.contest.versions import admit_new

        return 0 if admit_new(opened, opened.config.local_device(device), say) else 1


@contest.command("open")
@folder_argument
@click.argument("problem")
@click.option("--reason", required=True, help="For the log.")
def open_anyway(folder: str, problem: str, reason: str) -> None:
    """Open PROBLEM as it is now, without its admission tests. If it has entries, they are regraded."""
    with open_contest(folder) as opened:
        from grader.contest import versions

        say(versions.open_anyway(opened, _who(), problem, reason))


@contest.command()
@folder_argument
@click.argument("problem")
@_device_option
def regrade(folder: str, problem: str, device: str | None) -> None:
    """Move everyone to PROBLEM as it is now, and grade its ranked entries again. Old records are kept."""
    with open_contest(folder) as opened:
        from grader.contest import versions

        say(versions.regrade(opened, _who(), problem, opened.config.local_device(device), say))


@contest.command()
@folder_argument
@click.argument("problems", nargs=-1, metavar="[PROBLEM]...")
@click.option("--top", type=click.IntRange(1), help="How many ranks take part. Default: 10.")
@click.option("--rounds", type=click.IntRange(1), help="Gradings for each finalist. Default: 5.")
@click.option("--card", metavar="ID", help="As `status` shows it. Default: the first live one.")
@click.option("--early", is_flag=True, help="Hold it although the contest has not closed.")
@click.option("--wait", is_flag=True, help="Return only when it is over.")
@click.option("--undo", is_flag=True, help="Go back to the entries' own scores.")
def final(folder: str, problems: tuple[str, ...], wait: bool, undo: bool, **chosen: Any) -> None:
    """Grade each leader's entry again, in turns on one card, and rank them by that. The server must be running."""
    with open_contest(folder) as opened:
        from grader.contest import final as finals

        if undo:
            say(finals.undo_final(opened, _who(), problems))
            return
        say(finals.hold_final(opened, _who(), problems, **{key: value for key, value in chosen.items() if value}))
        while wait and finals.gradings_left(opened):
            time.sleep(0.2)


@contest.command()
@folder_argument
@click.argument("out", metavar="OUT")
def export(folder: str, out: str) -> None:
    """Write the standings to the folder OUT, as CSV and a static site, with the records and the public key."""
    with open_contest(folder) as opened:
        from grader.contest import export as exporting

        say(exporting.export(opened, _who(), Path(out)))


@contest.command()
@folder_argument
@json_option
def log(folder: str, as_json: bool) -> None:
    """List what organisers have done, oldest first."""
    with open_contest(folder) as opened:
        from grader.contest import overview, times

        acts = overview.read_log(opened)[::-1]
    if as_json:
        print_json({"log": [act | {"time": times.iso(act["time"])} for act in acts]})
        return
    for act in acts:
        click.echo(one_line(f"{times.readable(act['time'])}  {act['who']}: {act['detail']}"))


@contest.command("work")
@folder_argument
@optional_queue_option
@_device_option
@key_option
@ahead_option
@click.option("--until-stdin-closes", is_flag=True, hidden=True)
def work_for(
    folder: str, url: str | None, device: str | None, key: str | None, ahead: int | None, until_stdin_closes: bool
) -> NoReturn:
    """Be a worker for the contest. DIR needs only contest.toml, the problems and the keys."""
    stop = threading.Event()
    if until_stdin_closes:
        threading.Thread(target=_stop_at_end_of_input, args=(stop,), daemon=True).start()
    require_extra()
    from grader.contest.config import own_queue
    from grader.contest.settings import Settings

    settings = Settings(folder)
    options = Options(device=settings.config.local_device(device))
    work(url or own_queue(settings.folder), key or str(settings.key), options, settings.locate, stop, ahead=ahead)


def _stop_at_end_of_input(stop: threading.Event) -> None:
    while os.read(sys.stdin.fileno(), 1024):
        pass
    stop.set()
