"""Which system calls a box is refused, and why."""

import errno
import signal
import socket

from grader.sandbox import linux
from grader.sandbox.seccomp import Deny

_NEW_NAMESPACES = (
    linux.CLONE_NEWNS
    | linux.CLONE_NEWCGROUP
    | linux.CLONE_NEWUTS
    | linux.CLONE_NEWIPC
    | linux.CLONE_NEWUSER
    | linux.CLONE_NEWPID
    | linux.CLONE_NEWNET
)
_F_SETOWN, _F_SETSIG, _F_SETOWN_EX, _FIOSETOWN, _SIOCSPGRP = 8, 10, 15, 0x8901, 0x8902
_SET_FILE_FLAGS = (0x40086602, 0x401C5820)
_PIPES = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)

ALWAYS = (
    # They read or change another process.
    Deny("ptrace process_vm_readv process_vm_writev process_madvise pidfd_getfd kcmp"),
    # They change what the box sees, or hand it capabilities in a namespace of its own.
    Deny("mount umount2 pivot_root chroot open_tree move_mount fsopen fsconfig fsmount fspick mount_setattr"),
    Deny("unshare setns"),
    Deny("clone", argument=0, mask=_NEW_NAMESPACES, unless=(0,)),
    # A filter cannot read its flags. On this error libc falls back to clone.
    Deny("clone3", errno.ENOSYS),
    # Large parts of the kernel that no computation needs; keyrings and the kernel's log may hold secrets.
    Deny("bpf perf_event_open userfaultfd keyctl add_key request_key open_by_handle_at fanotify_init syslog"),
    # Their work bypasses this filter, and goes on while the process is stopped.
    Deny("io_uring_setup io_setup", errno.ENOSYS),
    # SIGCONT would wake a box that is being held still. These send it, or can have the kernel do so later.
    Deny("tkill rt_sigqueueinfo pidfd_send_signal", argument=1, when=(signal.SIGCONT,)),
    Deny("tgkill rt_tgsigqueueinfo", argument=2, when=(signal.SIGCONT,)),
    Deny("timer_create", errno.ENOSYS),
    Deny("fcntl", argument=1, when=(_F_SETSIG,)),
    # They hold memory that no process accounts for, or reach the host's where there is no IPC namespace.
    Deny("shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semtimedop semctl", errno.ENOSYS),
    Deny("mq_open mq_unlink memfd_secret", errno.ENOSYS),
    # No network of any kind. CUDA needs Unix sockets.
    Deny("socket socketpair", errno.EACCES, argument=0, unless=(socket.AF_UNIX,)),
)

# A keeper wakes its guests with this. It is of no use once all the keeper's own processes are stopped.
WAKING = (Deny("kill", argument=1, when=(signal.SIGCONT,)),)

WITHOUT_NAMESPACES = (
    # The host's Unix sockets are in view. A datagram socket would reach them without connecting.
    Deny("connect", errno.EACCES),
    Deny("socket socketpair", errno.EACCES, argument=1, mask=0xF, unless=_PIPES),
    # Landlock does not guard a file's mode, owner, times, attributes or events. Linkers and archivers must think
    # that they worked. Only setting a path's times to the present fails: Python's `Path.touch` tries that first, and
    # would take success to mean that the file exists.
    Deny("utimensat", 0, argument=1, when=(0,)),
    Deny("utimensat", errno.EACCES, argument=2, when=(0,)),
    Deny("chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat", 0),
    Deny("setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat file_setattr"),
    Deny("ioctl", argument=1, when=_SET_FILE_FLAGS),
    Deny("inotify_add_watch"),
    # Scratch is on the host's disk, which this would fill faster than the warden looks.
    Deny("fallocate", errno.EOPNOTSUPP),
    # With everything in one process group, one signal kills it all.
    Deny("setsid setpgid", 0),
    # They slow or starve the user's other processes.
    Deny("prlimit64 sched_setaffinity sched_setscheduler sched_setparam sched_setattr", argument=0, unless=(0,)),
    Deny("migrate_pages move_pages", argument=0, unless=(0,)),
    Deny("setpriority ioprio_set"),
)


def signals_beyond(pid: int) -> tuple[Deny, ...]:
    """For a host where nothing else keeps the box from signalling the user's other processes."""
    return (
        Deny("kill tgkill rt_sigqueueinfo rt_tgsigqueueinfo", argument=0, unless=(pid,)),
        Deny("tkill pidfd_send_signal"),
        Deny("fcntl", argument=1, when=(_F_SETOWN, _F_SETOWN_EX)),
        Deny("ioctl", argument=1, when=(_FIOSETOWN, _SIOCSPGRP)),
    )
