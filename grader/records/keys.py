"""Ed25519 key pairs as PEM files: PATH, readable by its owner alone, and PATH.pub."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import orjson
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from grader.core.files import MIB, StrPath, explained, read_file, without_bom, write_new
from grader.core.text import one_line
from grader.errors import UsageError

Keyring = dict[str, Ed25519PublicKey]
"""Trusted public keys, by `key_id`."""


def public_path(path: StrPath) -> Path:
    return Path(f"{Path(path)}.pub")


def generate_key(path: StrPath) -> Ed25519PrivateKey:
    """Write a new pair. Neither file may exist."""
    key = Ed25519PrivateKey.generate()
    taken = next((each for each in (Path(path), public_path(path)) if os.path.lexists(each)), None)
    if taken or not _write_private(path, key):
        raise UsageError(f"{one_line(str(taken or path))} exists already, and keys are never overwritten.")
    _write_public(path, key)
    return key


def ensure_key(path: StrPath) -> Ed25519PrivateKey:
    """The key at `path`, made on first use. Processes that race all get the same one."""
    if not os.path.lexists(path):
        _write_private(path, Ed25519PrivateKey.generate())
    key = load_private_key(path)
    if not os.path.lexists(public_path(path)):
        _write_public(path, key)
    return key


def load_private_key(path: StrPath) -> Ed25519PrivateKey:
    pem, name = _read_pem(path, "private key"), one_line(os.fspath(path))
    if b"PUBLIC KEY-----" in pem and b"PRIVATE KEY-----" not in pem:
        raise UsageError(f"{name} is a public key. Signing needs the private one, whose name has no .pub.")
    try:
        key = serialization.load_pem_private_key(pem, password=None)
    except TypeError:
        raise UsageError(f"The private key {name} has a passphrase, which the grader cannot ask for.") from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise UsageError(f"{name} is not an Ed25519 private key in PEM form. Make one with: grade keygen PATH")
    return key


def load_public_key(path: StrPath) -> Ed25519PublicKey:
    pem, name = _read_pem(path, "public key"), one_line(os.fspath(path))
    if b"PRIVATE KEY-----" in pem:
        raise UsageError(f"{name} is a private key. Verifying needs the public one, {name}.pub.")
    try:
        key = serialization.load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise UsageError(f"{name} is not an Ed25519 public key in PEM form, such as grade keygen writes.")
    return key


def load_keyring(paths: StrPath | Sequence[StrPath]) -> Keyring:
    keys = [load_public_key(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not keys:
        raise UsageError("Verifying needs at least one public key.")
    return {key_id(key): key for key in keys}


def key_id(key: Ed25519PublicKey) -> str:
    """The id that TUF and in-toto tools give this key by default, so that they match it to our signatures."""
    described = {"keytype": "ed25519", "keyval": {"public": key.public_bytes_raw().hex()}, "scheme": "ed25519"}
    return hashlib.sha256(orjson.dumps(described)).hexdigest()


def _read_pem(path: StrPath, what: str) -> bytes:
    return b"\n".join(line.strip() for line in without_bom(read_file(path, what, MIB)).splitlines() if line.strip())


def _write_private(path: StrPath, key: Ed25519PrivateKey) -> bool:
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    with explained("write the private key to", path):
        Path(path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return write_new(Path(path), pem, 0o600)


def _write_public(path: StrPath, key: Ed25519PrivateKey) -> None:
    pem = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    with explained("write the public key to", public_path(path)):
        write_new(public_path(path), pem, 0o644)
