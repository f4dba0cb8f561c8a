import codecs
import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from grader.errors import UsageError
from grader.records.keys import ensure_key, generate_key, key_id, load_private_key, load_public_key


def test_a_pair_matches_and_only_its_owner_reads_the_private_half(tmp_path):
    generate_key(tmp_path / "new" / "clé 1.pem")
    private, public = tmp_path / "new" / "clé 1.pem", tmp_path / "new" / "clé 1.pem.pub"
    assert private.stat().st_mode & 0o777 == 0o600
    assert load_private_key(private).public_key() == load_public_key(public)
    assert set(private.parent.iterdir()) == {private, public}


@pytest.mark.parametrize("existing", ["key", "key.pub"])
def test_neither_half_is_overwritten(tmp_path, existing):
    (tmp_path / existing).write_text("precious")
    with pytest.raises(UsageError, match="never overwritten"):
        generate_key(tmp_path / "key")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(existing, "precious")]


@pytest.mark.parametrize("hard_links", [True, False])
def test_racing_first_uses_agree_on_one_key(tmp_path, monkeypatch, hard_links):
    def refuse(*_):
        raise OSError(errno.EPERM, "no hard links")

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    for attempt in range(10):
        path = tmp_path / str(attempt) / "key.pem"
        with ThreadPoolExecutor(8) as pool:
            ids = {key_id(key.public_key()) for key in pool.map(ensure_key, [path] * 8)}
        assert ids == {key_id(load_public_key(f"{path}.pub"))}


def test_a_lost_public_half_is_written_again(tmp_path):
    key = generate_key(tmp_path / "key")
    (tmp_path / "key.pub").unlink()
    ensure_key(tmp_path / "key")
    assert load_public_key(tmp_path / "key.pub") == key.public_key()


@pytest.mark.parametrize(
    "resave",
    [
        lambda pem: codecs.BOM_UTF8 + pem.replace(b"\n", b"\r\n"),
        lambda pem: pem.decode().encode("utf-16"),
        lambda pem: b"\n  " + pem.replace(b"\n", b"  \n\n  "),
    ],
)
def test_keys_load_as_editors_save_them(tmp_path, resave):
    key = generate_key(tmp_path / "key")
    for path in (tmp_path / "key", tmp_path / "key.pub"):
        path.write_bytes(resave(path.read_bytes()))
    assert load_public_key(tmp_path / "key.pub") == load_private_key(tmp_path / "key").public_key() == key.public_key()


def test_the_wrong_kind_of_key_is_named(tmp_path):
    key = generate_key(tmp_path / "key")
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (tmp_path / "locked").write_bytes(key.private_bytes(*form, serialization.BestAvailableEncryption(b"secret")))
    (tmp_path / "ec").write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(*form, serialization.NoEncryption())
    )
    (tmp_path / "junk").write_bytes(b"\xff\0junk")
    for load, name, message in [
        (load_public_key, "key", "is a private key"),
        (load_private_key, "key.pub", "is a public key"),
        (load_private_key, "locked", "passphrase"),
        (load_private_key, "ec", "not an Ed25519"),
        (load_private_key, "junk", "not an Ed25519"),
        (load_public_key, "junk", "not an Ed25519"),
        (load_public_key, "absent", "no such file"),
    ]:
        with pytest.raises(UsageError, match=message):
            load(tmp_path / name)
