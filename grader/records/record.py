"""A record is a `Result` as the predicate of an in-toto Statement, in a signed envelope."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import orjson
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from grader.core.eligibility import reasons_not_to_rank
from grader.core.files import MIB, StrPath, TooLarge, read_file
from grader.core.own_code import Submitted, submission_of
from grader.core.result import Result
from grader.errors import UsageError, VerificationError
from grader.records.envelope import seal, unseal
from grader.records.keys import Keyring, load_keyring

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:kernel-grader:result:v1"
PROFILE_TYPE = "urn:kernel-grader:profile:v1"
MAX_RECORD_BYTES = 64 * MIB
_EXACT_IN_A_DOUBLE = 2**53


def sign_record(result: Result, private_key: Ed25519PrivateKey) -> bytes:
    if result.options.mode == "profile":
        raise ValueError("a profile comes from inside the sandbox, and is never signed")
    cases = tuple(replace(case, params=_portable(case.params), profile=None) for case in result.cases)
    return _seal(replace(result, cases=cases), PREDICATE_TYPE, private_key)


def seal_profile(result: Result, private_key: Ed25519PrivateKey) -> bytes:
    """Carries a profile back from a worker. It shows who sent it, but is no record: `verify_record` refuses it."""
    return _seal(result, PROFILE_TYPE, private_key)


def _seal(result: Result, kind: str, private_key: Ed25519PrivateKey) -> bytes:
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": _subject(result),
        "predicateType": kind,
        "predicate": replace(result, record=None),
    }
    return seal(orjson.dumps(statement), private_key)


def verify_record(
    record: StrPath | bytes, key: StrPath | Sequence[StrPath], *, submission: Submitted | None = None
) -> Result:
    """The result in a record (a path, or its bytes) that one of the public keys signed.

    Raises `VerificationError` if it was altered, signed by another key, or is about another `submission`, and
    `UsageError` if a file cannot be read. A refusal's record verifies too: look at the result's verdict.
    """
    keys = load_keyring(key)
    submission = None if submission is None else submission_of(submission, personal=True)
    result = open_record(record if isinstance(record, bytes) else read_record(record), keys)
    if submission is not None and submission.sha256 != result.submission.sha256:
        raise VerificationError(
            f"The record is about another submission: its SHA-256 is {result.submission.sha256}, "
            f"and the given one's is {submission.sha256}."
        )
    return result


def read_record(path: StrPath) -> bytes:
    try:
        return read_file(path, "record", MAX_RECORD_BYTES)
    except TooLarge as error:
        raise VerificationError(str(error)) from None


def open_record(data: bytes, keys: Keyring, *, samples: bool = True, or_profile: bool = False) -> Result:
    """Nothing in the payload is parsed until its signature holds. The raw samples are most of a result's size."""
    if len(data) > MAX_RECORD_BYTES:
        raise VerificationError(f"The record is over the limit of {MAX_RECORD_BYTES // MIB} MiB.")
    try:
        statement = orjson.loads(unseal(data, keys))
    except orjson.JSONDecodeError:
        statement = None
    if not isinstance(statement, dict) or statement.get("_type") != STATEMENT_TYPE:
        raise VerificationError("What was signed is not an in-toto statement.")
    if statement.get("predicateType") not in (PREDICATE_TYPE, *[PROFILE_TYPE] * or_profile):
        raise VerificationError(f"The record's type is not {PREDICATE_TYPE}. A newer grader may have written it.")
    if not samples:
        with contextlib.suppress(LookupError, TypeError):  # converting it, below, names what is malformed
            for case in statement["predicate"]["cases"]:
                case["samples_us"] = []
    try:
        result = msgspec.convert(statement.get("predicate"), Result)
    except (msgspec.ValidationError, UsageError) as error:
        raise VerificationError(f"The record's result is malformed: {str(error).rstrip('.')}.") from None
    if statement.get("subject") != _subject(result):
        raise VerificationError("The record's subject is not the submission that its result names.")
    if result.rankable and (reasons := reasons_not_to_rank(result)):  # an earlier release called it rankable wrongly
        return replace(result, rankable=False, unrankable=tuple(reasons))
    return result


def _subject(result: Result) -> list[dict[str, Any]]:
    return [{"name": result.submission.name, "digest": {"sha256": result.submission.sha256}}]


def _portable(value: Any) -> Any:
    """Integers that a reader with only doubles would round become strings."""
    if isinstance(value, dict):
        return {key: _portable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(each) for each in value]
    return str(value) if isinstance(value, int) and abs(value) >= _EXACT_IN_A_DOUBLE else value
