"""Runs a definition's reference, in the referee."""
