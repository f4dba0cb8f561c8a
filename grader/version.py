"""The versions of the grader and of its clock, as records state them."""

__version__ = "0.1.0"
CLOCK_VERSION = 3
"""Raise it with any change that moves times: a board ranks each version apart."""
