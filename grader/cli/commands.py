"""The table of commands."""

import difflib
import os

COMMANDS_BY_JOB = {
    "Work on a kernel": {
        "problem": ("grader.cli.problem:problem", "List, show, start or check problems."),
        "build": ("grader.cli.build:build", "Compile a submission with no GPU, and show its kernels' registers."),
        "debug": ("grader.cli.debug:debug", "Run your own submission on one case, with no sandbox."),
        "profile": ("grader.cli.profile:profile", "Say why your own kernels are slow, by Nsight Compute."),
        "compare": ("grader.cli.compare:compare", "Time several submissions beside the problem's reference."),
    },
    "Grade many submissions": {
        "batch": ("grader.cli.batch:batch", "Grade a whole run of samples, and report fast_p and pass@k."),
        "api": ("grader.cli.api:api", "Serve gradings over HTTP, to a backend or a trainer."),
        "worker": ("grader.cli.queue:worker", "Grade the jobs on a queue."),
        "cancel": ("grader.cli.queue:cancel", "Withdraw a queued job."),
        "popcorn": ("grader.cli.popcorn:popcorn", "Stand in for a GPU MODE task's eval.py."),
    },
    "Enter a contest": {
        "login": ("grader.cli.login:login", "Keep your token for a contest."),
        "submit": ("grader.cli.queue:submit", "Enter a contest, or put a submission on a queue."),
        "result": ("grader.cli.queue:result", "Show what became of an entry or a queued job."),
    },
    "Hold a contest": {
        "doctor": ("grader.cli.doctor:doctor", "Check this host's isolation, GPU and clock."),
        "contest": ("grader.cli.contest:contest", "Make and manage a contest."),
        "serve": ("grader.cli.serve:serve", "Run a contest's site."),
    },
    "Sign, verify and rank": {
        "keygen": ("grader.cli.records:keygen", "Make a key pair for signing records."),
        "verify": ("grader.cli.records:verify", "Check a record's signature, and show its result."),
        "board": ("grader.cli.board:board", "Rank each user's best verified record."),
        "schema": ("grader.cli.records:schema", "Print the JSON Schema of a result or a record."),
    },
}
COMMANDS = {name: target for commands in COMMANDS_BY_JOB.values() for name, (target, _) in commands.items()}
"""Each module is imported only when its command runs. Any other first word belongs to `grade SUBMISSION`."""


def command_hint(word: str) -> str:
    """A sentence for someone who mistyped a command, which was then taken for a submission. Else empty."""
    near = [] if os.path.lexists(word) or "." in word else difflib.get_close_matches(word, COMMANDS, n=1, cutoff=0.7)
    return f" Did you mean the command: grade {near[0]} ..." if near else ""
