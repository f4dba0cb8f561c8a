"""Writes a new contest's folder."""

import os
import secrets
from pathlib import Path

import orjson

from grader.contest.store.config import CONFIG_FILE, KEY_FILE
from grader.contest.store.database import Contest
from grader.core.new_folder import new_folder
from grader.core.text import one_line
from grader.formats.starter import write_starter
from grader.records.keys import generate_key

_SETTINGS = """\
version = 1
name = {name}
about = "Write the fastest correct kernel for each problem."  # Markdown, for the front page

# opens = 2027-03-01T00:00:00Z
# closes = 2027-03-15T00:00:00Z

device_type = "{device_type}"  # cpu, a type such as H100, or an exact model such as "NVIDIA H100 PCIe"
problems = ["problems/axpy"]  # paths in any format, or installed names

join_code = "{code}"  # lets anyone who knows it sign up; remove it to admit only by tokens
public = true  # false shows problems and boards only to those who have signed in

[quota]  # for each user
ranked_per_day = 20
waiting = 3
"""


def write_contest(folder: Path, device_type: str) -> None:
    """`folder` must be new or empty. Only its owner may enter it, since it holds the key and every entry."""
    with new_folder(folder, "contest"):
        folder.chmod(0o700)
        write_starter(folder / "problems" / "axpy")
        generate_key(folder / KEY_FILE)
        title = one_line(os.path.basename(os.path.abspath(folder)))
        name = orjson.dumps(title[:1].upper() + title[1:]).decode()
        code = "-".join(secrets.token_hex(2) for _ in range(3))
        settings = _SETTINGS.format(name=name, device_type=device_type, code=code)
        (folder / CONFIG_FILE).write_text(settings, encoding="utf-8")
    Contest(folder).close()
