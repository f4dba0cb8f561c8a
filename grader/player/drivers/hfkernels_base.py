"""Stands in for `kernels.benchmark`, so that a benchmark file loads without that package."""

from typing import Any


class Benchmark:
    seed: int | None = None
    device = "cpu"
    kernel: Any = None
    out: Any = None

    def setup(self) -> None:
        """Prepares each workload that has no `setup_X` of its own."""
