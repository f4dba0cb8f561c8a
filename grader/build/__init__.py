"""Builds a submission ahead of its grading, in a sandbox with no GPU, and keeps what was built."""
