"""When a still host wakes in a round, and what it is charged. Pure: `still_host.py` does the stopping."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from grader.referee.timing.handshake import Handshake
from grader.referee.timing.rules import TimingRules


@dataclass(frozen=True, kw_only=True)
class Waking:
    rules: TimingRules
    switch_in_us: float
    """From the start until the referee sees the done flag of an empty late round."""
    lead_us: float
    """No process runs sooner than this after it is woken, so it may be woken this much ahead."""

    @classmethod
    def of(cls, rules: TimingRules, queued_us: Sequence[float], woken_us: Sequence[float]) -> "Waking":
        """From empty rounds whose kernel was queued ahead, and others whose host had to wake and launch it.

        Their difference holds the harness's Python too, which a cheat can do without. So only half of it counts.
        """
        switch_in = max(statistics.median(queued_us), 0.0)
        return cls(rules=rules, switch_in_us=switch_in, lead_us=min(max(min(woken_us) - switch_in, 0) / 2, switch_in))

    def wake_us(self, handshake: Handshake, *, size: int) -> float:
        """`size` is the bytes of the call's arguments that are new in this round."""
        if not handshake.wakes_host:
            return self.rules.patience_us + 2 * handshake.closes_after_us
        return 0.0 if size > self.rules.host_reach_bytes else self.switch_in_us - self.lead_us

    def charge_us(self, until_us: float) -> float:
        """The least that a round takes above an empty one, if its host could work until so long after the start."""
        return max(0.0, until_us - self.switch_in_us - self.rules.host_slack_us)
