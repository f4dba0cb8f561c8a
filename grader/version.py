"""The version of the grader, as records state it."""

__version__ = "0.1.0"
