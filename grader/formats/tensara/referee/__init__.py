"""Runs the code of a Tensara problem, in the referee."""
