"""Replies that are not pages."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import orjson
from fastapi import Response


@dataclass(frozen=True)
class Refusal:
    detail: str


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's description."""
    return {status: {"model": Refusal} for status in statuses}


def json_reply(value: Any, status: int = 200) -> Response:
    return Response(value if isinstance(value, bytes) else orjson.dumps(value), status, media_type="application/json")


def download(name: str, data: bytes, media_type: str = "application/octet-stream") -> Response:
    return Response(data, media_type=media_type, headers=attachment(name))


def attachment(name: str) -> dict[str, str]:
    """So that a browser saves what a contestant wrote, and never shows it as a page of this site."""
    return {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name, safe='')}"}
