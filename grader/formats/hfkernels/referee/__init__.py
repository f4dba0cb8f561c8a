"""Runs the code of a Hugging Face kernels problem, in the referee."""
