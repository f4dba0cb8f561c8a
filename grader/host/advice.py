"""How to get each layer of isolation, on the kind of machine that this is."""

import os
import re

from grader.host import system

_DOCKER_FLAGS = "--cap-add SYS_ADMIN --security-opt seccomp=unconfined --security-opt apparmor=unconfined"
_LANDLOCK_SUFFICES = (6, 2)
_ANYWHERE = {
    "seccomp": "Use an x86-64 or Arm64 kernel that has seccomp filters.",
    "unused_uid": "Install Python where every user can read it, and give the container a range of user ids.",
    "cgroup": "Name a delegated cgroup v2 folder in SANDBOX_CGROUP. Until then, memory is polled 20 times a second.",
    "hidden_key": "Use Linux 5.19 or later with Landlock, and keep the key in folders that this user can list. "
    "Until then, grade only problems whose code you trust with the key.",
}
LAYERS = ("namespaces", "landlock", "truncation", *_ANYWHERE)


def to_get(layer: str) -> str:
    if layer in _ANYWHERE:
        return _ANYWHERE[layer]
    if system.is_gvisor():
        return "This is gVisor, which lacks it. Self-checks work here. Rank on a host with a real Linux kernel."
    return _namespaces() if layer == "namespaces" else _landlock()


def to_close_gaps(missing: dict[str, str]) -> str:
    """Either namespaces or Landlock would do, so both ways are given."""
    if "namespaces" not in missing or "seccomp" in missing:
        return to_get("seccomp")
    return " Or: ".join(dict.fromkeys(map(to_get, ("namespaces", "landlock"))))


def _namespaces() -> str:
    if system.is_container():
        return f"Start the container as root, with {_DOCKER_FLAGS}."
    return (
        "Allow user namespaces (on Ubuntu, sysctl kernel.apparmor_restrict_unprivileged_userns=0), "
        "or run as root with CAP_SYS_ADMIN."
    )


def _landlock() -> str:
    release = os.uname().release
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < _LANDLOCK_SUFFICES:
        whose = "the host's kernel, which containers share," if system.is_container() else "the kernel"
        return f"Upgrade {whose} to Linux 6.2 or later: {release} is too old."
    docker = ", and use Docker 23 or later, whose seccomp profile allows it" if system.is_container() else ""
    return f"Boot with landlock in the kernel's lsm= list{docker}."
