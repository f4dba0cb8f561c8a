"""What the clerk reads of a solution's JSON: two names, on which no verdict depends. The sandbox reads the rest."""

import msgspec


class Header(msgspec.Struct, frozen=True):
    name: str | None = None
    definition: str | None = None


def header(source: str) -> Header:
    """An empty one if `source` is not a solution's JSON."""
    try:
        return msgspec.json.decode(source, type=Header)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return Header()
