"""The versions of the grader, of its clock and of its checks, as records state them."""

__version__ = "0.3.0"
CLOCK_VERSION = 3
"""Raise it with any change that moves times: a board ranks each version apart."""
CHECKS_VERSION = 2
"""Raise it with any change to what is accepted: a board ranks each version apart, and a batch grades again."""
