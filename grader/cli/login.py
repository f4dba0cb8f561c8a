"""`grade login`."""

import sys

import click

from grader.client.logins import logins_file, read_logins, save_login
from grader.core.text import one_line
from grader.errors import UsageError


@click.command()
@click.argument("url")
@click.option("--token", envvar="GRADER_TOKEN", show_envvar=True, help="Default: ask for it, or read it from stdin.")
@click.option("--join", "code", metavar="CODE", help="Sign up with the contest's join code instead.")
@click.option("--name", help="With --join: your name on the board.")
def login(url: str, token: str | None, code: str | None, name: str | None) -> None:
    """Check your token with the contest at URL, and keep it for `grade submit --server URL`."""
    from grader.client.server import Server
    from grader.client.transport import server_address

    address = server_address(url)
    if (code is None) != (name is None):
        raise UsageError("To sign up, give both --join CODE and --name NAME.")
    read_logins()  # A damaged file is reported before a token is made that it could not keep.
    if code is not None and name is not None:
        token = Server(address).sign_up(name, code)
        click.echo(f"Your token, which signs you in on the site too: {one_line(token)}")
    elif token is None:
        token = click.prompt("Token", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline(1000)
    me = Server(address, token).me()
    save_login(address, token.strip())
    click.echo(one_line(f"Logged in to {me.get('contest')} as {me['user']}. The token is kept in {logins_file()}."))
