"""Grades many samples: `api` streams them, and `run` keeps their results in a folder, from which it resumes."""
