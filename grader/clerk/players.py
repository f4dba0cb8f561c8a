"""The clerk's hold on a sandbox. It has the launcher start one, hands it to a referee, and sees that it is gone."""

import contextlib
import socket
from collections.abc import Sequence
from multiprocessing import connection
from typing import Any

from grader.clerk.launch import Launcher, anonymous_file
from grader.wire import archive

_START_SECONDS = 2.0


class PlayerProcess:
    def __init__(
        self, launcher: Launcher, policy: dict[str, Any], files: tuple[int, ...] = (), keeper: Sequence[int] = ()
    ) -> None:
        """`files` are as `player_files` gives them, and a spare has none. `keeper`: a confined referee's namespaces."""
        (self._control, control), (self._link, link) = socket.socketpair(), socket.socketpair()
        with control, link:
            fds = [*keeper, control.fileno(), link.fileno(), *files]
            self.warden = launcher.fork("guest player" if keeper else "player", policy, fds)

    def fds(self) -> list[int]:
        """For the referee."""
        return [self._control.fileno(), self._link.fileno()]

    def await_sandbox(self) -> None:
        """Until then, its warden starts processes however still the others are held."""
        connection.wait([self._control], _START_SECONDS)

    def handed_over(self) -> None:
        """A descriptor that a player sends down its link would keep a GPU context alive while any end is open."""
        self._link.close()

    def dismiss(self) -> None:
        """Its warden kills it, and cleans up."""
        self._link.close()
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    def is_dismissed(self) -> bool:
        """Here or by its referee, which holds the same socket."""
        try:
            self._control.send(b"", socket.MSG_NOSIGNAL)
        except OSError:
            return True
        return False

    def close(self) -> None:
        self.dismiss()
        with self._control:
            self.warden.see_off(kill=False)


def player_files(stack: contextlib.ExitStack, staged: dict[str, bytes], cached: bytes = b"") -> tuple[int, int]:
    """The archive of a sandbox's working folder, and a file that both gives it its cache and takes what it leaves."""
    files_fd, cache_fd = anonymous_file(stack, "submission"), anonymous_file(stack, "cache")
    archive.write_files(files_fd, staged)
    archive.overwrite(cache_fd, cached)
    return files_fd, cache_fd
