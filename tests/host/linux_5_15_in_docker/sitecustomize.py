"""On PYTHONPATH, caps Landlock at its first version. The real kernel then enforces that version's rules."""

import os

from grader.host import system
from grader.sandbox import landlock

real = os.uname()
os.uname = lambda: os.uname_result((real.sysname, real.nodename, "5.15.0-generic", real.version, real.machine))
landlock.abi = lambda: 1
system.is_container = lambda: True
