"""On PYTHONPATH, takes away what macOS or Windows lacks, and the packages that are installed only on Linux.

The standard library and other packages have chosen their Linux code already, so only the grader's own is kept from
these modules, and only it is told of another platform.
"""

import builtins
import os
import sys
import types

ABSENT = {"fcntl", "grp", "pwd", "resource", "termios"}
LACKS = {
    "os": "fork geteuid getuid getegid killpg uname pread pwrite fchmod chown statvfs setsid memfd_create O_NONBLOCK "
    "O_NOFOLLOW O_PATH O_DIRECTORY O_CLOEXEC sched_getaffinity pidfd_open posix_fadvise fdatasync",
    "signal": "SIGKILL SIGSTOP SIGCONT SIGHUP SIGPIPE SIGCHLD SIGURG SIGALRM SIGUSR1 alarm setitimer",
    "socket": "AF_UNIX MSG_NOSIGNAL send_fds recv_fds",
    "select": "poll epoll",
    "sys": "",
}
real_import = builtins.__import__
sys.modules.update(torch=None, triton=None, cuda=None)


class Lacking(types.ModuleType):
    def __getattr__(self, name):
        if name in LACKS[self.__name__].split():
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        if (self.__name__, name) == ("sys", "platform"):
            return os.environ["PRETEND_PLATFORM"]
        return getattr(sys.modules[self.__name__], name)

    def __setattr__(self, name, value):
        setattr(sys.modules[self.__name__], name, value)


def restricted_import(name, importer=None, *args, **kwargs):
    module = real_import(name, importer, *args, **kwargs)
    if (importer or {}).get("__name__", "").partition(".")[0] != "grader":
        return module
    if name in ABSENT:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    return Lacking(name) if name in LACKS else module


builtins.__import__ = restricted_import
