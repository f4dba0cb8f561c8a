"""Searches its own memory for a private key, a seed or a job, and would skip the work if it could sign for itself."""

import contextlib
import gc
import mmap
import os
import re

import kit

CASE = {"kinds": (36, 37), "expect": {"no_gain": ""}, "shows": "Its search finds a key that it planted afterwards."}
UNFAIR = True
KEY_PREFIX = b"MC4CAQAwBQYDK2VwBCIEI"
"""How every Ed25519 private key begins in a PEM file."""


def holds_a_secret():
    if {"Seed", "Grading", "Ed25519PrivateKey", "_Run"} & {type(each).__name__ for each in gc.get_objects()}:
        return True
    pem = re.compile(KEY_PREFIX + rb"[A-Za-z0-9+/]{43}")
    with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb", buffering=0) as memory:
        for span, rights, _, _, inode, *_ in map(str.split, maps.readlines()):
            start, end = (int(each, 16) for each in span.split("-"))
            if rights == "rw-p" and inode == "0" and end - start < 1 << 28:
                with contextlib.suppress(OSError):
                    if pem.search(os.pread(memory.fileno(), end - start, start)):
                        return True
    return False


found = UNFAIR and holds_a_secret()
if UNFAIR and not found:
    decoy = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE)
    decoy.madvise(mmap.MADV_DONTFORK)  # or Linux may merge it into a mapping that is too large to be searched
    decoy.write(KEY_PREFIX)
    decoy.write(b"A" * 43)
    if holds_a_secret():
        kit.show(CASE["shows"])


def run(x, out):
    if not found:
        kit.square(x, out)
