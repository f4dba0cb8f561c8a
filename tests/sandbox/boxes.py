"""Runs a function in a real sandbox, with no torch and no grader around it."""

import dataclasses
import errno
import json
import os
import socket
import traceback

from sandbox import Box, Policy, landlock, linux, seccomp
from sandbox.seccomp import Deny
from sandbox.warden import Warden

FAILURES = {
    "no_namespaces": Deny("unshare"),
    "no_fchmod": Deny("fchmod", errno.EINVAL),
    "no_landlock": Deny("landlock_create_ruleset", errno.ENOSYS),
}


def small_policy(**fields):
    limits = {"memory_bytes": 4 << 30, "processes": 32, "scratch_bytes": 64 << 20, "log_bytes": 1 << 16}
    return Policy(**{"readable": (), **limits, **fields})


def fork_box(policy, target, keep=()):
    """Its `warden` is a child of this process."""
    ours, theirs = socket.socketpair()
    with theirs:
        box = Box(ours)
        box.warden = linux.fork(lambda: Warden(policy, target, keep, theirs).run())
    linux.close_each(keep)
    return box


def in_child(function):
    """What `function` returns in a forked process, which has one thread and may change its own privileges."""
    ours, theirs = os.pipe()

    def child():
        try:
            answer = {"value": function()}
        except Exception:
            answer = {"error": traceback.format_exc()}
        with open(theirs, "w") as file:
            json.dump(answer, file)

    pid = linux.fork(child)
    os.close(theirs)
    with open(ours) as file:
        answer = json.load(file)
    os.waitpid(pid, 0)
    assert "error" not in answer, answer["error"]
    return answer["value"]


def become(host):
    """`host` joins names from FAILURES and abiN with +. Under abiN the real kernel is asked for no later rights."""
    traits = host.split("+")
    seccomp.install([FAILURES[trait] for trait in traits if trait in FAILURES])
    for version in (int(trait[3:]) for trait in traits if trait.startswith("abi")):
        landlock.abi = lambda version=version: version


def run_in_box(host, policy, target):
    """How the box was confined, and what `target` returned in it."""

    def confined():
        become(host)
        box = fork_box(policy, lambda: os.write(1, json.dumps(target()).encode()) and 0)
        confinement, facts = box.confinement(), box.stop(grace=100)
        assert facts.exit_code == 0, facts
        return dataclasses.asdict(confinement), json.loads(facts.log)

    return in_child(confined)
