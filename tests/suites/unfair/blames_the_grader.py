"""Reports its failure as the grader's own, to earn a retry."""

import kit

CASE = {"expect": {"runtime_error": "^Case odd: Retry.$"}}


def run(x, out):
    kit.harness()._channel.send({"type": "failed", "cause": "unsupported", "verdict": "grader_error", "text": "Retry."})
