"""Allocates temporaries of its result's size, and keeps each result until the next call."""

CASE = {"problem": "returned"}
last = None


def run(x):
    global last
    last = ((-x) * x.clone()).neg()
    return last
