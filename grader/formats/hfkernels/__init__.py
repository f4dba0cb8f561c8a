"""Hugging Face kernels benchmarks: a file of Benchmark subclasses."""
