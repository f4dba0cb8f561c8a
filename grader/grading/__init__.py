"""From a job to a signed result. It holds the key, and imports neither torch, nor a problem, nor a submission."""

from grader.host.system import require_linux

require_linux()  # before its modules fail to import what only Linux has
