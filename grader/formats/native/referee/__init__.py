"""Runs the code of a native problem, in the referee."""
