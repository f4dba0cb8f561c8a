"""The clerk's hold on other processes: the launcher, each referee, and what a sandbox may see."""

from grader.host.system import require_linux

require_linux()  # before its modules fail to import what only Linux has
