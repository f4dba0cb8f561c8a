"""Grades many samples: `api` streams them, and `run` keeps their results in a folder, from which it resumes."""

PRECISION = 0.01
"""The share of a time that a batch's intervals aim for. A contest asks for more, which takes longer."""
