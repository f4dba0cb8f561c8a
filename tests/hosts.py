"""Runs the `grade` command as on other hosts: as an ordinary user, or where a layer's system call fails.

python tests/hosts.py HOST ARGUMENT...
"""

import errno
import os
import signal
import sys
from pathlib import Path

from grader.sandbox import identity, linux, seccomp
from grader.sandbox.seccomp import Deny

NOBODY, NAMELESS = 65534, 54321
FAILURES = {
    "no_namespaces": Deny("unshare"),
    "no_mounts": Deny("mount"),  # as on Ubuntu 24.04, where a user namespace can be made but has no rights
    "no_landlock": Deny("landlock_create_ruleset", errno.ENOSYS),
    "no_seccomp": Deny("prctl", errno.EINVAL, argument=0, when=(linux.PR_SET_SECCOMP,)),
}


def become(user):
    """Python may lie under root's home. In a mount namespace of our own, cover that with a folder open to all."""
    linux.call("unshare", linux.CLONE_NEWNS)
    linux.call("mount", None, "/", None, 1 << 14 | 1 << 18, None)
    needed = {os.path.realpath(path) for path in (sys.base_prefix, sys.prefix, *sys.path) if os.path.isdir(path)}
    held = {path: os.open(path, os.O_PATH) for path in sorted(needed) if identity.closed_to_others([path])}
    for top in {"/" + path.split("/")[1] for path in held}:
        linux.call("mount", "tmpfs", top, "tmpfs", 0, "mode=755")
    for path, fd in held.items():
        os.makedirs(path, exist_ok=True)
        linux.call("mount", f"/proc/self/fd/{fd}", path, None, 4096 | 1 << 14, None)
    os.setgroups([])
    os.setresgid(user, user, user)
    os.setresuid(user, user, user)


def imitate(host):
    traits = host.split("+")
    if "user" in traits and os.geteuid() == 0:
        become(NOBODY)
    if "homeless" in traits:
        become(NAMELESS)
        for name in ("HOME", "GRADER_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "USER", "LOGNAME"):
            os.environ.pop(name, None)
    if "linux_5_15_in_docker" in traits:
        os.environ["PYTHONPATH"] += f":{Path(__file__).parent}/host/linux_5_15_in_docker"
    seccomp.install([FAILURES[trait] for trait in traits if trait in FAILURES])


if __name__ == "__main__":
    imitate(sys.argv[1])
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job inherits it as ignored
    os.execv(sys.executable, [sys.executable, "-P", "-m", "grader", *sys.argv[2:]])
