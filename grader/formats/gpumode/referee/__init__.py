"""Runs the code of a GPU MODE problem, in the referee."""
