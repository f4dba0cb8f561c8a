"""The tokens that `grade login` keeps."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from grader.core.files import MIB, explained, read_file
from grader.errors import UsageError
from grader.host.paths import data_folder


@dataclass(frozen=True)
class Logins:
    version: int = 1
    tokens: dict[str, str] = field(default_factory=dict)
    """By the server's address."""


def logins_file() -> Path:
    return data_folder() / "logins.json"


def read_logins() -> Logins:
    if not os.path.lexists(file := logins_file()):
        return Logins()
    try:
        logins = msgspec.json.decode(read_file(file, "logins", MIB), type=Logins)
    except msgspec.DecodeError as error:
        raise UsageError(f"{file} is damaged: {error}. Remove it, and log in again.") from None
    if logins.version != Logins.version:
        raise UsageError(f"{file} is of version {logins.version}, which this grader cannot read. Install a newer one.")
    return logins


def save_login(address: str, token: str) -> None:
    file, logins = logins_file(), Logins(tokens=read_logins().tokens | {address: token})
    with explained("save the token in", file):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:  # Only its owner can read this.
            draft.write(msgspec.json.encode(logins))
        os.replace(draft.name, file)
