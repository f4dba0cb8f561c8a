"""Confines a forked process on Linux and reports facts about it. Knows nothing of torch, problems or verdicts."""

from grader.sandbox.box import Box, SandboxError
from grader.sandbox.policy import Confinement, Facts, Policy

__all__ = ["Box", "Confinement", "Facts", "Policy", "SandboxError"]
