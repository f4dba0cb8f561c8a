import torch
from kernels.benchmark import Benchmark


class Double(Benchmark):
    def setup(self):
        self.x = torch.randn(33, device=self.device)
        self.out = torch.empty_like(self.x)

    def benchmark_small(self):
        self.kernel.double(self.out, self.x)

    def verify_small(self):
        return self.x * 2
