"""Runs a function in a real sandbox, with no torch and no grader around it."""

import dataclasses
import errno
import json
import os
import socket
import traceback

from grader.sandbox import Box, Policy, landlock, linux, seccomp
from grader.sandbox.seccomp import Deny
from grader.sandbox.warden import Warden
from tests import hosts

FAILURES = {
    "no_namespaces": Deny("unshare"),
    "no_fchmod": Deny("fchmod", errno.EINVAL),
    "no_landlock": Deny("landlock_create_ruleset", errno.ENOSYS),
    "no_seccomp": Deny("prctl", errno.EINVAL, argument=0, when=(linux.PR_SET_SECCOMP,)),
}


def small_policy(**fields):
    limits = {"memory_bytes": 4 << 30, "processes": 32, "scratch_bytes": 64 << 20, "log_bytes": 1 << 16}
    return Policy(**{"readable": (), **limits, **fields})


def fork_box(policy, target, keep=(), keeper=()):
    """Its `warden` is a child of this process."""
    ours, theirs = socket.socketpair()
    with theirs:
        box = Box(ours)
        box.warden = linux.fork(lambda: Warden(policy, target, keep, theirs, keeper).run())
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
    """`host` joins names from FAILURES, user and abiN with +. Under abiN the kernel is asked for no later rights."""
    traits = host.split("+")
    if "user" in traits and os.geteuid() == 0:
        hosts.become(hosts.NOBODY)
        linux.prctl(linux.PR_SET_DUMPABLE, 1)  # as after exec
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
