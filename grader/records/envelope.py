"""The DSSE envelope: a payload, its type, and an Ed25519 signature over both."""

import binascii
from typing import Any, Literal

import msgspec
import orjson
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from grader.core.files import without_bom
from grader.errors import VerificationError
from grader.records.keys import Keyring, key_id

PAYLOAD_TYPE = "application/vnd.in-toto+json"
MAX_SIGNATURES = 16
_SIGNATURES_BYTES = 256 << 10


class _Envelope(msgspec.Struct, rename="camel"):
    """A stranger's file is decoded straight into this, so that whatever else it holds takes no memory."""

    payload_type: Literal["application/vnd.in-toto+json"]
    payload: str
    signatures: msgspec.Raw


def seal(payload: bytes, key: Ed25519PrivateKey) -> bytes:
    signature = {"keyid": key_id(key.public_key()), "sig": _encode(key.sign(_signed_bytes(payload)))}
    envelope = {"payloadType": PAYLOAD_TYPE, "payload": _encode(payload), "signatures": [signature]}
    return orjson.dumps(envelope, option=orjson.OPT_APPEND_NEWLINE)


def unseal(data: bytes, keys: Keyring) -> bytes:
    """The payload, if one of `keys` signed it."""
    try:
        envelope = msgspec.json.decode(without_bom(data), type=_Envelope)
        signatures = msgspec.json.decode(envelope.signatures) if len(envelope.signatures) <= _SIGNATURES_BYTES else None
    except msgspec.ValidationError:
        raise VerificationError(
            "This is not a record: it is not a DSSE envelope around an in-toto statement."
        ) from None
    except (ValueError, RecursionError):
        raise VerificationError("This is not a record: it is not valid JSON, or it was cut short.") from None
    if not isinstance(signatures, list) or not 0 < len(signatures) <= MAX_SIGNATURES:
        raise VerificationError(f"The record must have from 1 to {MAX_SIGNATURES} signatures.")
    trusted = [
        (keys[each["keyid"]], each.get("sig"))
        for each in signatures
        if isinstance(each, dict) and isinstance(each.get("keyid"), str) and each["keyid"] in keys
    ]
    if not trusted:
        raise VerificationError("The record was signed by another key, not by a trusted one.")
    payload = _decode(envelope.payload, "payload")
    for key, signature in trusted:
        try:
            key.verify(_decode(signature, "signature"), _signed_bytes(payload))
        except InvalidSignature:
            continue
        return payload
    raise VerificationError("The signature does not match: the record was altered or forged.")


def _signed_bytes(payload: bytes) -> bytes:
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def _encode(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def _decode(text: Any, what: str) -> bytes:
    """DSSE allows the standard alphabet and the URL-safe one, which is often written without its padding.

    Base64's last digit has spare bits, which decoders ignore. They must be zero, so that no altered digit verifies.
    """
    try:
        if isinstance(text, str) and "+" not in text and "/" not in text:
            text = text.replace("-", "+").replace("_", "/") + ("" if "=" in text else "=" * (-len(text) % 4))
        data = binascii.a2b_base64(text, strict_mode=True)
        if len(text) == (len(data) + 2) // 3 * 4 and text[-4:] == _encode(data[-(len(data) % 3 or 3) :]):
            return data
    except (TypeError, ValueError):
        pass
    raise VerificationError(f"The record's {what} is not valid base64: the record was altered or damaged.")
