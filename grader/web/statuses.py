"""Gives each refusal its status, its sentence and its headers."""

import logging
import math
from collections.abc import Mapping

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from grader.core.files import TooLarge
from grader.core.refusals import Conflict, Forbidden, NotFound, NotSignedIn, TooMany
from grader.core.text import one_line, valid
from grader.errors import UsageError
from grader.web.replies import json_reply

_STATUSES = {NotSignedIn: 401, Forbidden: 403, NotFound: 404, Conflict: 409, TooLarge: 413, TooMany: 429}
log = logging.getLogger(__name__)


def refusal(error: Exception) -> Response:
    status, message, headers = explain(error)
    response = json_reply({"detail": valid(message)}, status)
    response.headers.update(headers)
    return response


def explain(error: Exception) -> tuple[int, str, Mapping[str, str]]:
    if isinstance(error, HTTPException):
        message = "There is nothing at this address." if error.status_code == 404 else error.detail
        return error.status_code, message, error.headers or {}
    if isinstance(error, RequestValidationError):
        if (first := error.errors()[0])["type"] == "json_invalid":
            return 422, f"The body is not valid JSON, at character {first['loc'][-1]}: {first['ctx']['error']}.", {}
        faults = (f"{one_line(str(each['loc'][-1]))[:40]}: {each['msg']}." for each in error.errors()[:5])
        return 422, " ".join(faults), {}
    if isinstance(error, TooMany):
        return 429, str(error), {"Retry-After": str(max(1, math.ceil(error.retry_seconds)))}
    if isinstance(error, UsageError):
        status = _STATUSES.get(type(error), 422)
        return status, str(error), {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    log.error("%s", error)  # It may name the server's files.
    return 503, "The server cannot do this now. Try again, and tell whoever runs it if it lasts.", {"Retry-After": "5"}
