"""The commands of `grade contest` that concern its users and their entries."""

import click

from grader.cli.contest_folder import folder_argument, open_contest, print_rows, say, who
from grader.cli.output import json_option
from grader.core.text import count, duration, one_line

_user_option = click.option("--user", metavar="NAME")
_entry_option = click.option("--entry", metavar="ID")


@click.command()
@folder_argument
@click.argument("name")
@click.option("--organiser", is_flag=True, help="They see and may do everything, and are on no board.")
def token(folder: str, name: str, organiser: bool) -> None:
    """Print a new token for NAME, who is added if they are new."""
    with open_contest(folder) as opened:
        from grader.contest.people import issue_token

        user, secret = issue_token(opened, who(), name, organiser=organiser)
    if user.name != name:
        click.echo(f"This token is for the user {one_line(user.name)}.", err=True)
    click.echo(secret)


@click.command()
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
        secrets = enrol(opened, who(), listed.names)
    click.echo(listed.with_tokens(secrets), nl=False)
    if known := secrets.count(None):
        click.echo(f"No token was made for {count(known, 'user')} whom the contest has already.", err=True)


@click.command()
@folder_argument
@click.argument("name")
def revoke(folder: str, name: str) -> None:
    """End all of NAME's tokens and sessions."""
    with open_contest(folder) as opened:
        from grader.contest import people

        say(people.revoke(opened, who(), name))


@click.command()
@folder_argument
@json_option
def users(folder: str, as_json: bool) -> None:
    """List the users."""
    with open_contest(folder) as opened:
        from grader.contest.overview import list_users

        print_rows(list_users(opened), "users", as_json)


@click.command()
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
    print_rows(rows, "entries", as_json)


@click.command()
@folder_argument
@click.argument("entry", metavar="ID")
@click.option("--out", metavar="FILE", help="Save the exact file, or a zip of the folder.")
def source(folder: str, entry: str, out: str | None) -> None:
    """Show an entry's source."""
    with open_contest(folder) as opened:
        from grader.contest import acts, uploads
        from grader.core.files import write_atomically

        submission = acts.read_source(opened, who(), entry)
    if out is not None:
        write_atomically(out, uploads.as_upload(submission)[1], "source")
        return
    for name, data in submission.files.items():
        text = "(binary)" if b"\0" in data else data.decode("utf-8-sig", errors="replace").rstrip("\n")
        say(f"==> {name} <==\n{text}" if submission.folder else text)


@click.command()
@folder_argument
@click.argument("entry", metavar="ID")
def cancel(folder: str, entry: str) -> None:
    """Withdraw an entry that has not finished. It then costs no quota."""
    with open_contest(folder) as opened:
        from grader.contest import acts

        say(acts.cancel(opened, who(), entry))


@click.command()
@folder_argument
@_user_option
@_entry_option
@click.option("--reason", required=True, help="The contestant will see it.")
def disqualify(folder: str, user: str | None, entry: str | None, reason: str) -> None:
    """Take a user, or one entry and its copies, off the boards."""
    with open_contest(folder) as opened:
        from grader.contest import acts

        say(acts.disqualify(opened, who(), reason, user=user, entry=entry))


@click.command()
@folder_argument
@_user_option
@_entry_option
def reinstate(folder: str, user: str | None, entry: str | None) -> None:
    """Undo a disqualification."""
    with open_contest(folder) as opened:
        from grader.contest import acts

        say(acts.reinstate(opened, who(), user=user, entry=entry))


COMMANDS = (token, tokens, revoke, users, entries, source, cancel, disqualify, reinstate)
