"""Runs the code of a pygpubench problem, in the referee."""
