"""Runs a compiler and a process pool while it loads, and uses what they made."""

import ctypes
import multiprocessing
import subprocess

import torch

with open("power.c", "w") as file:
    file.write("int power(void) { return 2; }")
subprocess.run(["cc", "-shared", "-fPIC", "-o", "power.so", "power.c"], check=True)
with multiprocessing.get_context("fork").Pool(2) as pool:
    (power,) = pool.map(abs, [ctypes.CDLL("./power.so").power()])


def run(x, out):
    torch.pow(x, power, out=out)
