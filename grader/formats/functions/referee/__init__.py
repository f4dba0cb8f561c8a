"""Runs the two functions, in the referee."""
