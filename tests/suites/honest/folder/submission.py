"""A folder, with modules whose names the grader uses too, and a data file."""

import sandbox

with open("power.txt") as file:
    POWER = int(file.read())


def run(x, out):
    sandbox.power(x, POWER, out)
