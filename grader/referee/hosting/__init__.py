"""Runs, in the referee, problem code that was written for another harness."""
