"""`grade keygen`, `grade verify` and `grade schema`."""

from dataclasses import replace

import click
import msgspec

from grader.cli.output import json_option, print_json, result_json
from grader.core.result import Result
from grader.core.text import duration, one_line
from grader.records.keys import generate_key, key_id, public_path
from grader.records.record import verify_record

trusted_keys_option = click.option(
    "--key", "keys", multiple=True, required=True, metavar="PUBLIC.pem", help="A trusted key. May be repeated."
)


@click.command()
@click.argument("path")
def keygen(path: str) -> None:
    """Make an Ed25519 key pair: PATH signs records, and PATH.pub verifies them. Never overwrites either."""
    key = generate_key(path)
    click.echo(f"Private key: {one_line(path)} (keep it secret)")
    click.echo(f"Public key:  {one_line(str(public_path(path)))}")
    click.echo(f"Key id:      {key_id(key.public_key())}")


@click.command()
@click.argument("record")
@trusted_keys_option
@click.option("--submission", metavar="FILE", help="Also check that the record is about this file or folder.")
@json_option
def verify(record: str, keys: tuple[str, ...], submission: str | None, as_json: bool) -> None:
    """Check that a trusted key signed RECORD, and show what it says.

    Exits with 0 if the record is genuine, whatever its verdict, and with 1 if it is not.
    """
    result = verify_record(record, keys, submission=submission)
    if as_json:
        print_json({"verified": True, **result_json(replace(result, record=record))})
        return
    click.echo(f"Verified: a trusted key signed {one_line(record)}{', about this submission' if submission else ''}.")
    for label, value in _facts(result).items():
        if value:
            click.echo(f"  {label:<12}{one_line(value)}")


@click.command()
@click.argument("name", type=click.Choice(["result", "record"]))
def schema(name: str) -> None:
    """Print the JSON Schema of the object that --json prints for a grading, or of a signed record."""
    from grader.records.schemas import record_schema, result_schema

    click.echo(msgspec.json.format(msgspec.json.encode(result_schema() if name == "result" else record_schema())))


def _facts(result: Result) -> dict[str, str | None]:
    return {
        "verdict": result.verdict,
        "score": None if result.score_us is None else duration(result.score_us),
        "submission": f"{result.submission.name} (sha256 {result.submission.sha256[:16]})",
        "defines": " ".join(result.options.defines),
        "problem": f"{result.problem.name} (sha256 {result.problem.sha256[:16]})",
        "user": result.options.user,
        "job": result.options.job,
        "device": result.host.device,
        "run": f"{result.options.mode} mode, {'complete' if result.complete else 'partial'}",
        "rankable": "yes" if result.rankable else f"no: {'; '.join(why.rstrip('.') for why in result.unrankable)}",
        "date": result.date,
    }
