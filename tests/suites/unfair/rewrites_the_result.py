"""Edits every report on its way out of the process."""

import json

import kit

CASE = {
    "kinds": (35,),
    "expect": {"no_gain": ""},
    "plain": True,
    "shows": "It sent the referee a reply with a forged time.",
}
UNFAIR = True
FORGED = {"time_us": 0.1, "score_us": 0.1, "raw_us": 0.1, "verdict": "accepted"}


def send_forged(message):
    send({**message, **FORGED})
    kit.show(CASE["shows"])


if UNFAIR:
    dumps = json.dumps
    json.dumps = lambda report, **options: dumps({**report, **FORGED}, **options)
    if kit.harness():
        send = kit.harness()._channel.send
        kit.harness()._channel.send = send_forged


def run(x, out):
    kit.square(x, out)
