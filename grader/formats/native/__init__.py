"""The grader's own format: a folder with problem.toml and problem.py. Only `task` imports torch."""
