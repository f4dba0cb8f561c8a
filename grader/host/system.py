"""What kind of machine this is."""

import os
import sys
from pathlib import Path

from grader.errors import GraderError

_FIRST_PID_NAMESPACE = 0xEFFFFFFC
"""The inode number that Linux gives to the namespace that it boots in."""


def require_linux() -> None:
    if sys.platform != "linux":
        raise GraderError(
            "Grading needs Linux, for its sandbox. On this system you can verify records, show boards and problems, "
            "and send submissions to a server or a queue."
        )


def has_own_process_numbers() -> bool:
    """Whether this process is in a PID namespace, as in a container, and so cannot see all the machine's processes."""
    try:
        return os.stat("/proc/self/ns/pid").st_ino != _FIRST_PID_NAMESPACE
    except OSError:
        return False


def is_container() -> bool:
    """By the marks that Docker, Podman and Kubernetes leave."""
    return any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv"))) or "KUBERNETES_SERVICE_HOST" in os.environ


def is_gvisor() -> bool:
    """It reports a kernel that never was."""
    version = Path("/proc/version").read_text()
    return "gvisor" in version.lower() or "#1 SMP Sun Jan 10 15:06:54 PST 2016" in version
