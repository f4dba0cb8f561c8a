"""The clerk's hold on a sandbox. It has the launcher start one, hands it to a referee, and sees that it is gone."""

import contextlib
import socket
import time
from typing import Any

from grader.clerk.launch import EXIT_SECONDS, Launcher, anonymous_file
from grader.wire import archive


class PlayerProcess:
    def __init__(self, launcher: Launcher, policy: dict[str, Any], files: tuple[int, ...] = ()) -> None:
        """`files` are as `player_files` gives them. A spare player gets none."""
        (self._control, control), (self._link, link) = socket.socketpair(), socket.socketpair()
        with control, link:
            self._launcher_died = launcher.fork("player", policy, [control.fileno(), link.fileno(), *files])

    def fds(self) -> list[int]:
        """For the referee."""
        return [self._control.fileno(), self._link.fileno()]

    def handed_over(self) -> None:
        """A descriptor that a player sends down its link would keep a GPU context alive while any end is open."""
        self._link.close()

    def dismiss(self) -> None:
        """Its warden kills it, and cleans up."""
        self._link.close()
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Returns once its warden has gone."""
        self.dismiss()
        deadline = time.monotonic() + EXIT_SECONDS
        with self._control, contextlib.suppress(OSError):
            self._control.settimeout(0.1)
            while time.monotonic() < deadline and not self._launcher_died(0):
                with contextlib.suppress(TimeoutError):
                    if not self._control.recv(1 << 16):
                        return


def player_files(stack: contextlib.ExitStack, staged: dict[str, bytes], cached: bytes = b"") -> tuple[int, int]:
    """The archive of a sandbox's working folder, and a file that both gives it its cache and takes what it leaves."""
    files_fd, cache_fd = anonymous_file(stack, "submission"), anonymous_file(stack, "cache")
    archive.write_files(files_fd, staged)
    archive.overwrite(cache_fd, cached)
    return files_fd, cache_fd
