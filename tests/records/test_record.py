import base64
import json
from dataclasses import replace
from pathlib import Path

import orjson
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

from grader.core.options import Options
from grader.errors import UsageError, VerificationError
from grader.records.envelope import seal
from grader.records.keys import generate_key, key_id
from grader.records.record import MAX_RECORD_BYTES, open_record, sign_record, verify_record
from tests.records.results import HOSTILE, SOURCE, make_case, make_refusal, make_result

RELEASED = Path(__file__).parent / "released"
KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
KEYS = {key_id(KEY.public_key()): KEY.public_key()}
RECORD = sign_record(make_result(), KEY)
PAYLOAD = base64.b64decode(json.loads(RECORD)["payload"])

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


def with_payload(payload):
    return orjson.dumps(json.loads(RECORD) | {"payload": base64.b64encode(payload).decode()})


def places(value):
    """Each (container, key) in a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("result", [make_result(user=HOSTILE), make_refusal(HOSTILE, log="é\0")])
def test_a_record_gives_back_its_result_without_its_own_path(result):
    assert open_record(sign_record(replace(result, record="/some/where"), KEY), KEYS) == result


def test_securesystemslib_verifies_the_envelope():
    envelope = Envelope.from_dict(json.loads(RECORD))
    assert list(envelope.verify([SSlibKey.from_crypto(KEY.public_key())], threshold=1)) == list(KEYS)
    statement = json.loads(envelope.payload)
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"] == [{"name": "kernel.py", "digest": {"sha256": make_result().submission.sha256}}]


def test_a_released_record_still_verifies():
    result = verify_record(RELEASED / "v1.json", RELEASED / "v1.pub", submission=RELEASED / "v1-submission.txt")
    assert (result.verdict, result.problem.name, result.options.user) == ("accepted", "relu", "ada")
    assert len(result.cases[-1].samples_us) > 1


def test_any_changed_byte_of_the_payload_is_refused():
    for index in range(len(PAYLOAD)):
        with pytest.raises(VerificationError, match="altered"):
            open_record(with_payload(PAYLOAD[:index] + bytes([PAYLOAD[index] ^ 1]) + PAYLOAD[index + 1 :]), KEYS)


@pytest.mark.parametrize("user", ["a", "ab", "abc"])  # each length of base64 padding
def test_any_changed_byte_of_the_file_is_refused(user):
    record = sign_record(make_result(user=user, cases=()), KEY).strip()
    for index in range(len(record)):
        with pytest.raises(VerificationError):
            open_record(record[:index] + bytes([record[index] ^ 3]) + record[index + 1 :], KEYS)


def test_only_a_trusted_key_and_the_same_submission_will_do(tmp_path):
    record = sign_record(make_result(), generate_key(tmp_path / "ours"))
    generate_key(tmp_path / "theirs")
    (tmp_path / "renamed.py").write_text(SOURCE)
    (tmp_path / "other.py").write_text(SOURCE + "\n")
    keys = [tmp_path / "theirs.pub", tmp_path / "ours.pub"]
    assert verify_record(record, keys, submission=tmp_path / "renamed.py") == make_result()
    with pytest.raises(VerificationError, match="another key"):
        verify_record(record, str(keys[0]))
    with pytest.raises(VerificationError, match="another submission"):
        verify_record(record, keys, submission=tmp_path / "other.py")
    with pytest.raises(UsageError, match="at least one"):
        verify_record(record, [])


def test_a_forger_gains_nothing_by_naming_the_trusted_key():
    forged = json.loads(sign_record(make_result(score_us=1.0), Ed25519PrivateKey.generate()))
    forged["signatures"][0]["keyid"] = next(iter(KEYS))
    with pytest.raises(VerificationError, match="forged"):
        open_record(orjson.dumps(forged), KEYS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_saved_again_by_an_editor_verifies(encoding):
    text = json.dumps(json.loads(RECORD), indent=2, sort_keys=True).replace("\n", "\r\n")
    assert open_record(text.encode(encoding), KEYS) == make_result()


def test_integers_that_a_double_would_round_are_strings():
    params = {"small": 2**53 - 1, "seed": 2**63 + 1, "nested": [{"huge": -(2**70)}], "flag": True}
    result = open_record(sign_record(make_result(cases=(make_case(params=params),)), KEY), KEYS)
    assert result.cases[0].params == params | {"seed": str(2**63 + 1), "nested": [{"huge": str(-(2**70))}]}


def test_a_profile_is_never_signed():
    with pytest.raises(ValueError, match="never signed"):
        sign_record(make_result(options=Options(mode="profile")), KEY)
    assert open_record(sign_record(make_result(cases=(make_case(profile={"a": 1}),)), KEY), KEYS) == make_result()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"result:v1", b"result:v2", "newer grader"),
        (b"Statement/v1", b"Statement/v9", "not an in-toto statement"),
        (b'[{"name":"kernel.py"', b'[{"name":"other.py"', "subject"),
        (b'"device":"auto"', b'"device":"tpu"', "malformed"),
    ],
)
def test_a_signed_statement_of_another_kind_is_refused(old, new, message):
    with pytest.raises(VerificationError, match=message):
        open_record(seal(PAYLOAD.replace(old, new), KEY), KEYS)


def test_huge_and_deep_files_are_refused(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(MAX_RECORD_BYTES + 1)
    with pytest.raises(VerificationError, match="over the limit of 64 MiB"):
        verify_record(tmp_path / "huge.json", RELEASED / "v1.pub")
    with pytest.raises(VerificationError, match="not a record"):
        open_record(b"[" * 1_000_000, KEYS)


@quick
@given(st.binary(max_size=64))
def test_arbitrary_bytes_are_refused_whether_or_not_they_are_signed(data):
    for record in (data, seal(data, KEY)):
        with pytest.raises(VerificationError):
            open_record(record, KEYS)


@quick
@given(st.data(), json_values)
def test_no_edit_of_the_envelope_yields_another_result(data, value):
    envelope = json.loads(RECORD)
    container, key = data.draw(st.sampled_from(list(places(envelope))))
    container[key] = value
    with pytest.raises(VerificationError):
        open_record(orjson.dumps(envelope), KEYS)


@quick
@given(st.data(), json_values, st.booleans())
def test_a_signed_statement_of_any_shape_is_read_faithfully_or_refused(data, value, samples):
    statement = json.loads(PAYLOAD)
    container, key = data.draw(st.sampled_from(list(places(statement))))
    container[key] = value
    try:
        result = open_record(seal(orjson.dumps(statement), KEY), KEYS, samples=samples)
    except VerificationError:
        return
    assert result.submission.sha256 == statement["subject"][0]["digest"]["sha256"]
    assert result.verdict == statement["predicate"]["verdict"]


@pytest.mark.parametrize("padding", ["", "="])
def test_url_safe_base64_verifies_too(tmp_path, padding):
    result = make_result(message="??????>>>>>>~")
    envelope = json.loads(sign_record(result, generate_key(tmp_path / "key")))
    assert {"+", "/"} <= set(envelope["payload"])
    for holder, key in ((envelope, "payload"), (envelope["signatures"][0], "sig")):
        holder[key] = holder[key].replace("+", "-").replace("/", "_").replace("=", padding)
    assert verify_record(json.dumps(envelope).encode(), tmp_path / "key.pub") == result
