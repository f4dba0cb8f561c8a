"""The grader's own format: a folder with problem.toml and problem.py."""
