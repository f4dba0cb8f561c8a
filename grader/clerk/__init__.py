"""Trusted: holds the signing key and the records. Imports neither torch, nor a problem, nor a submission."""

from grader.host.system import require_linux

require_linux()  # before its modules fail to import what only Linux has
