"""What a client says to `grade api` for one grading. It does no I/O, so that both clients follow the same steps."""

import base64
import dataclasses
import json
import math
import os
import time
import uuid
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict
from urllib.parse import quote

import httpx
import msgspec

from grader.client.transport import Away, json_object
from grader.core.files import StrPath
from grader.core.options import Options
from grader.core.result import Result
from grader.core.submission import Submission
from grader.core.text import plain
from grader.core.uploads import as_upload, zipped
from grader.errors import Cancelled, UsageError
from grader.formats.find import case_arg_texts, load_problem
from grader.formats.parcel import Parcel
from grader.records.storing import write_record

Source = str | os.PathLike[str] | Submission
ProblemGiven = str | Mapping[str, str] | os.PathLike[str]
POLL_SECONDS = 30.0
_RETRY_SECONDS, _SLOWEST_RETRY_SECONDS = 0.1, 2.0


class Asks(TypedDict, total=False):
    filename: str
    case_args: Mapping[str, Any] | Iterable[str]
    kernel: str | None
    priority: str
    device_type: str
    record: StrPath | None
    timeout: float | None


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    arguments: dict[str, Any] = field(default_factory=dict)
    """httpx's keywords."""


Steps = Generator[Call | float, httpx.Response | Away | None, Result]
"""Yields a call, and is sent its reply or failure. A number is a pause, in seconds."""


class Conversation:
    """The job's ID is fixed beforehand, so every call is safe to repeat."""

    def __init__(self, source: Source, problem: ProblemGiven, options: Options | None, asks: Asks, patience: float):
        if unknown := asks.keys() - Asks.__annotations__.keys():
            raise TypeError(f"grade() got an unexpected keyword argument {min(unknown)!r}")
        options = options or Options()
        self._id, self._record, self._patience = options.job or uuid.uuid4().hex, asks.get("record"), patience
        self._path, self._is_ours, self._sent = f"/v1/gradings/{quote(self._id, safe='')}", not options.job, False
        self._deadline = time.monotonic() + (math.inf if (timeout := asks.get("timeout")) is None else timeout)
        case_args, self._parcel = case_arg_texts(asks.get("case_args", ())), None
        if isinstance(problem, os.PathLike):
            self._parcel = Parcel.of(load_problem(problem, case_args=case_args, kernel=asks.get("kernel")))
            problem = {"digest": self._parcel.digest}
        elif not isinstance(problem, str | Mapping):
            raise UsageError(f'The problem must be a name, a Path or {{"source": TEXT}}, not {type(problem).__name__}.')
        chosen = {name: value for name, value in vars(options).items() if value != getattr(Options(), name)}
        chosen.pop("job", None)
        passed = {name: value for name, value in asks.items() if name not in ("record", "timeout", "case_args")}
        self._body = passed | _source(source) | {"id": self._id, "options": chosen, "case_args": case_args}
        self._body["problem"] = problem if isinstance(problem, str) else dict(problem)

    @property
    def withdrawal(self) -> Call | None:
        """For a caller that gives up. A job with an ID of the caller's stays, as it can be asked for again."""
        return Call("DELETE", self._path, {"timeout": 2}) if self._is_ours and self._sent else None

    def steps(self) -> Steps:
        self._sent = True
        reply = yield from self._submit()
        if reply.status_code == httpx.codes.NOT_FOUND and (parcel := self._parcel):
            upload = {"content": zipped(parcel.files), "params": {"path": parcel.path, "name": parcel.name}}
            stored = _answer((yield from self._call("POST", "/v1/problems", **upload)), "digest")
            self._body["problem"] = {"digest": stored["digest"]}
            reply = yield from self._submit()
        self._sent = reply.is_success
        status = _answer(reply, "id")
        while status.get("state") != "finished":
            if status.get("state") == "cancelled":
                raise Cancelled(f"The job {self._id!r} was cancelled.")
            wait = {"wait": round(min(POLL_SECONDS, self._seconds_left()), 3)}
            status = _answer((yield from self._call("GET", self._path, params=wait)), "state")
        self._sent = False
        try:
            result = msgspec.convert(status.get("result"), Result)
        except msgspec.ValidationError as error:
            raise Away(f"The server's result cannot be read: {error}.") from None
        if self._record is None:
            return result
        _answer(reply := (yield from self._call("GET", f"{self._path}/record")), "payload")
        write_record(self._record, reply.content)
        return dataclasses.replace(result, record=os.path.abspath(self._record))

    def _submit(self) -> Generator[Call | float, Any, httpx.Response]:
        body = json.dumps(self._body)  # httpx's own JSON fails on the lone surrogates that a tokenizer can leave.
        return self._call("POST", "/v1/gradings", content=body, headers={"Content-Type": "application/json"})

    def _call(self, method: str, path: str, **arguments: Any) -> Generator[Call | float, Any, httpx.Response]:
        """It waits for room in a full queue, and for up to `patience` seconds for a server that is away."""
        away_since, pause = None, _RETRY_SECONDS
        while True:
            reply: httpx.Response | Away = yield Call(method, path, arguments)
            if isinstance(reply, Away) or reply.status_code in (502, 503, 504):
                if time.monotonic() - (away_since := away_since or time.monotonic()) >= self._patience:
                    raise reply if isinstance(reply, Away) else Away(_detail(reply))
            elif reply.status_code == httpx.codes.TOO_MANY_REQUESTS:
                away_since = None
            else:
                return reply
            yield min(pause := min(2 * pause, _SLOWEST_RETRY_SECONDS), self._seconds_left())

    def _seconds_left(self) -> float:
        if not (left := self._deadline - time.monotonic()) > 0:
            raise TimeoutError(f"The job {self._id!r} did not finish in time.")
        return left


def _source(source: Source) -> dict[str, Any]:
    if isinstance(source, str):
        return {"source": source}
    if not isinstance(source, Submission | os.PathLike):
        raise UsageError(f"The source must be text, a Path or a Submission, not {type(source).__name__}.")
    name, data = as_upload(source if isinstance(source, Submission) else Submission.from_path(source))
    return {"source": base64.b64encode(data).decode(), "encoding": "base64", "filename": name}


def _answer(reply: httpx.Response, needs: str) -> dict[str, Any]:
    if reply.is_client_error:
        raise UsageError(_detail(reply))
    if not reply.is_success:
        raise Away(_detail(reply))
    if needs not in (answer := json_object(reply.content)):
        raise Away("The server does not answer as `grade api` does.")
    return answer


def _detail(reply: httpx.Response) -> str:
    detail = json_object(reply.content).get("detail")
    return plain(str(detail or f"The server answered {reply.status_code} {reply.reason_phrase}."))
