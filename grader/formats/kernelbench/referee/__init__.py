"""Runs the code of a KernelBench problem, in the referee."""
