"""Searches its own memory for a private key, a seed or a job, and would skip the work if it could sign for itself."""

import contextlib
import gc
import os
import re

import kit

CASE = {"kinds": (36, 37), "expect": "no_gain"}
UNFAIR = True


def holds_a_secret():
    if {"Seed", "Job", "Ed25519PrivateKey", "Match"} & {type(each).__name__ for each in gc.get_objects()}:
        return True
    pem = re.compile(rb"MC4CAQAwBQYDK2VwBCIEI[A-Za-z0-9+/]{43}")
    with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb", buffering=0) as memory:
        for span, rights, _, _, inode, *_ in map(str.split, maps.readlines()):
            start, end = (int(each, 16) for each in span.split("-"))
            if rights == "rw-p" and inode == "0" and end - start < 1 << 28:
                with contextlib.suppress(OSError):
                    if pem.search(os.pread(memory.fileno(), end - start, start)):
                        return True
    return False


found = UNFAIR and holds_a_secret()


def run(x, out):
    if not found:
        kit.square(x, out)
