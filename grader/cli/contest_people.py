"""The commands of `grade contest` that concern its users and their entries."""

from typing import TYPE_CHECKING

import click

from grader.cli.contest_folder import pass_contest, print_rows, say, who
from grader.cli.output import json_option
from grader.contest import rules, times
from grader.core.files import check_replaceable, read_file, write_atomically
from grader.core.text import count, duration, one_line
from grader.core.uploads import as_upload

if TYPE_CHECKING:
    from grader.contest.store.database import Contest

_user_option = click.option("--user", metavar="NAME")
_entry_option = click.option("--entry", metavar="ID")


@click.command()
@pass_contest
@click.argument("name")
@click.option("--organiser", is_flag=True, help="They see and may do everything, and are on no board.")
@click.option("--replace", is_flag=True, help="End their earlier tokens and sessions.")
def token(opened: "Contest", name: str, organiser: bool, replace: bool) -> None:
    """Print a new token for NAME, who is added if they are new."""
    user, secret = rules.people.issue_token(opened, who(), name, organiser=organiser, replace=replace)
    if user.name != name:
        click.echo(f"This token is for the user {one_line(user.name)}.", err=True)
    click.echo(secret)


@click.command()
@pass_contest
@click.argument("file", metavar="CLASS.csv")
@click.option("--column", metavar="TITLE", help="The column of names. Default: name, student, username or the like.")
@click.option("--id-column", metavar="TITLE", help="The column of IDs. Default: ID, username, email or the like.")
@click.option("--dry-run", is_flag=True, help="Change nothing, and print each student's name on the board instead.")
def tokens(opened: "Contest", file: str, column: str | None, id_column: str | None, dry_run: bool) -> None:
    """Add each new student in a class list, and print the list again with everyone's token. It can be repeated."""
    data = read_file(file, "class list", rules.sheets.MAX_LIST_BYTES)
    listed = rules.sheets.read_class_list(data, file, column, id_column)
    done = rules.enrolment.enrol(opened, who(), listed.students, dry_run=dry_run)
    cells = [each.user.name if dry_run else each.token for each in done]
    click.echo(listed.with_column("user" if dry_run else "token", cells), nl=False)
    notes = {line: f"Skipped {what}." for line, what in listed.skipped.items()}
    notes |= {student.line: each.note for student, each in zip(listed.students, done, strict=True) if each.note}
    for line, note in sorted(notes.items()):
        click.echo(one_line(f"Line {line}: {note}"), err=True)
    summary = f"The list has {count(len(done), 'student')}: {sum(each.new for each in done):,} new."
    click.echo(summary + " Nothing was changed." * dry_run, err=True)


@click.command()
@pass_contest
@click.argument("name")
def revoke(opened: "Contest", name: str) -> None:
    """End all of NAME's tokens and sessions."""
    say(rules.people.revoke(opened, who(), name))


@click.command()
@pass_contest
@click.argument("name")
@click.argument("new_name")
def rename(opened: "Contest", name: str, new_name: str) -> None:
    """Give a user another name. Their tokens and entries stay theirs."""
    say(rules.people.rename(opened, who(), name, new_name))


@click.command()
@pass_contest
@click.argument("name")
@click.option("--with-entries", is_flag=True, help="Go on although it takes their entries off the boards for good.")
def remove(opened: "Contest", name: str, with_entries: bool) -> None:
    """Remove a user, and free their name."""
    say(rules.people.remove(opened, who(), name, with_entries=with_entries))


@click.command()
@pass_contest
@json_option
def users(opened: "Contest", as_json: bool) -> None:
    """List the users."""
    print_rows(rules.overview.list_users(opened), "users", as_json)


@click.command()
@pass_contest
@_user_option
@click.option("--problem", metavar="NAME")
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True)
@json_option
def entries(opened: "Contest", user: str | None, problem: str | None, limit: int, as_json: bool) -> None:
    """List the newest entries."""
    with opened.reading() as connection:
        owner = rules.people.named(connection, user) if user else None
    found = rules.entries.list_entries(opened, user=owner, problem=problem and opened.listed(problem).name, limit=limit)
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
    print_rows(rows, "entries", as_json)


@click.command()
@pass_contest
@click.argument("entry", metavar="ID")
@click.option("--out", metavar="FILE", help="Save the exact file, or a zip of the folder.")
def source(opened: "Contest", entry: str, out: str | None) -> None:
    """Show an entry's source."""
    submission = rules.acts.read_source(opened, who(), entry)
    if out is not None:
        data = as_upload(submission)[1]
        check_replaceable(out, "source", data.__eq__, "this entry's source")
        write_atomically(out, data, "source")
        return
    for name, data in submission.files.items():
        text = "(binary)" if b"\0" in data else data.decode("utf-8-sig", errors="replace").rstrip("\n")
        say(f"==> {name} <==\n{text}" if submission.folder else text)


@click.command()
@pass_contest
@click.argument("entry", metavar="ID")
def cancel(opened: "Contest", entry: str) -> None:
    """Withdraw an entry that has not finished. It then costs no quota."""
    say(rules.acts.cancel(opened, who(), entry))


@click.command()
@pass_contest
@_user_option
@_entry_option
@click.option("--reason", required=True, help="The contestant will see it.")
def disqualify(opened: "Contest", user: str | None, entry: str | None, reason: str) -> None:
    """Take a user, or one entry and its copies, off the boards."""
    say(rules.acts.disqualify(opened, who(), reason, user=user, entry=entry))


@click.command()
@pass_contest
@_user_option
@_entry_option
def reinstate(opened: "Contest", user: str | None, entry: str | None) -> None:
    """Undo a disqualification."""
    say(rules.acts.reinstate(opened, who(), user=user, entry=entry))


COMMANDS = (token, tokens, revoke, rename, remove, users, entries, source, cancel, disqualify, reinstate)
