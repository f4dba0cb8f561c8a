"""Trusted: runs the problem's code, holds the seeds, the answers and the clock, and never loads a submission."""
