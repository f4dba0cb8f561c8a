"""`grade board`."""

import click

from grader.board.ranking import board_json, build_board
from grader.board.reading import check_records, find_records
from grader.cli.output import check_outputs, json_option, print_json
from grader.cli.records import trusted_keys_option
from grader.core.files import write_atomically
from grader.core.text import one_line
from grader.records.keys import load_keyring


@click.command()
@click.argument("paths", metavar="RECORD_OR_FOLDER...", nargs=-1, required=True)
@trusted_keys_option
@click.option("--html", metavar="FILE", help="Also write the board as one self-contained page.")
@json_option
def board(paths: tuple[str, ...], keys: tuple[str, ...], html: str | None, as_json: bool) -> None:
    """Verify records, and rank each user's best for each problem and device. Folders are searched for .json files.

    A record that is forged or not rankable is listed as excluded, with the reason.
    """
    from grader.board.terminal import show_board

    keyring, records = load_keyring(keys), find_records(paths)
    if html is not None:
        check_outputs({"page": html}, [*keys, *records])
    ranked = build_board(check_records(records, keyring))
    if html is not None:
        from grader.board.page import render_page

        write_atomically(html, render_page(ranked), "page")
    if as_json:
        print_json(board_json(ranked))
        return
    show_board(ranked)
    if html is not None:
        click.echo(f"Page: {one_line(html)}")
