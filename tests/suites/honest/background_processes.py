"""Keeps starting short processes from a thread, as a compile server does."""

import subprocess
import threading
import time

import torch


def keep_busy():
    while True:
        subprocess.run(["true"], check=True)
        time.sleep(0.002)


threading.Thread(target=keep_busy, daemon=True).start()


def run(x, out):
    torch.mul(x, x, out=out)
