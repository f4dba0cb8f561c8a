"""Every threshold of the clock: one frozen set for a GPU, and one for a CPU. Times are in microseconds."""

import math
from dataclasses import dataclass, replace

from grader.core.options import Method
from grader.core.problem import HOST_REACH_BYTES


@dataclass(frozen=True, kw_only=True)
class TimingRules:
    clock_name: str
    on_gpu: bool
    """A GPU has a gate, context switches and the hand-shakes. On a CPU the player is stopped and resumed."""
    holds_host: bool = False
    """The call begins on the host only once the gate is open, so its launches are on the clock. So are a CPU's."""
    stop_contexts: int = 0
    """How many GPU contexts take turns to stamp the stop. Each costs time to start, and some GPU memory."""

    # Calibration
    calibration_warm_up: int = 10
    first_batches: int
    """Before the submission loads. A GPU's timings wander over tenths of a second, so this must span several."""
    last_batches: int
    """After the submission is dead."""
    batch_rounds: int
    bare_rounds: int = 0
    """Empty rounds with no kernel, and so no context switch."""
    least_empty_round_us: float = 0.0
    """Two context switches cost more than this. A quicker round shows that the GPU runs processes side by side."""
    most_empty_round_us: float = math.inf
    """A longer round holds another program's time slice."""
    slow_empty_round: float = math.inf
    """An empty round that takes this many times the usual one was not empty."""
    most_slow_share: float = 0.1
    """With more slow rounds than this in a calibration, another program is using the device."""

    # Waiting for the GPU to be quiet, after the referee has freed memory
    most_quiet_batches: int = 0
    quiet_batch_rounds: int = 7
    quiet_within_us: float = 1.0
    """Of the calibration. An empty round takes about 2.5 µs longer while the driver wipes memory."""
    recalibrate_under_us: float = 300.0
    """On a shared GPU, a neighbour's freed memory may have slowed the calibration. A longer call would not show it."""

    # Sampling
    warm_up_batch: int = 4
    least_rounds: int = 15
    usual_rounds: int
    """Neighbouring rounds wander together, so their scatter alone would ask for too few."""
    usual_seconds: float = math.inf
    """What may be spent on reaching `usual_rounds`, where the scatter does not ask for them."""
    most_rounds: int = 1000
    half_width_us: float
    half_width_share: float
    """An interval aims for plus or minus the larger of `half_width_us` and this share of the median."""
    scored_seconds: float = 1.0
    unscored_seconds: float = 0.025
    """What sampling one case may cost in wall time, if that buys more than `least_rounds`."""
    early_under_us: float = 0.0
    """The early hand-shake is for calls under half of a GPU's time slice. A longer one could lose the GPU midway."""
    host_wait_us: float = 200.0
    """About the most that a closing sync adds to a late round."""
    closing_under_us: float = 0.0
    """A longer call that syncs stays late: that adds under 1%, and waiting to see it blocked would triple a round."""
    control_every: int | None = None
    """How many samples there are to each empty round with the submission loaded."""
    most_disturbed_share: float = 0.2

    # The still host
    waking_rounds: int = 0
    """Of each kind, in the calibration that measures how the host wakes. With none, it is never stopped."""
    host_reach_bytes: int = HOST_REACH_BYTES
    """With more data, the host wakes at the start, which costs a call little."""
    patience_us: float = 4000.0
    """A round with its host stopped that is not over this long after it should be is waiting for the host."""
    host_slack_us: float = 5.0
    """The referee's host sees the done flag with some jitter, which honest calls should not pay for."""

    # The clock's own error. All else in an interval comes from the grading's own rounds.
    between_calibrations_us: float = 0.0
    """The two calibrations are in different GPU contexts, whose switches differ by this much with nothing amiss."""
    tie_share: float = 0.0
    """Times that differ by less than this share tie on a board: a card's clock speed moves them about as far."""

    # Many launches. The GPU's gap between two differs from one process to the next, and rounds cannot show that.
    launch_doubt_share: float = 0.015
    """Of the host's time to queue a call, which is all that the referee sees of their number."""
    few_launches_us: float = 600.0
    """A call that is queued within so long has too few to matter. One or two take a slow host up to 515 µs."""
    most_launch_doubt: float = 0.04
    """As a share of the call's time. A submission can dawdle on purpose, and claim this much."""

    # The floor
    least_cpu_time_us: float = 1.0
    bandwidth_slack: float = 1.1
    """A card may read this many times faster than its stated peak before we call that impossible."""
    impossible_by_us: float = math.inf
    """A median this far under the floor is no noise."""

    def under(self, method: Method) -> "TimingRules":
        rules = self
        if method.precision is not None:
            rules = replace(
                rules,
                half_width_share=method.precision,
                warm_up_batch=2,
                least_rounds=9,  # the fewest whose median has a 95% interval though one of them is disturbed
                usual_rounds=self.least_rounds,
                usual_seconds=0.05,
                calibration_warm_up=6,
                first_batches=min(self.first_batches, 2),
                batch_rounds=20,
                bare_rounds=min(self.bare_rounds, 11),
                waking_rounds=min(self.waking_rounds, 7),
                stop_contexts=min(self.stop_contexts, 1),
            )
        if method.launch_overhead and self.on_gpu:
            # Waking the host is in every round, the empty ones too. It varies by more than the floor could allow for.
            rules = replace(rules, holds_host=True, early_under_us=0.0, impossible_by_us=math.inf, slow_empty_round=3.0)
            rules = replace(rules, waking_rounds=0)  # such a time is not ranked, and its host must see the gate open
            rules = replace(rules, closing_under_us=0.0, bare_rounds=0)
            rules = replace(rules, most_quiet_batches=0)  # and that host's jitter would hide a quiet GPU
        return rules

    def beside_a_desktop(self) -> "TimingRules":
        """Drawing the screen disturbs rounds. A median bears that for nearly half of them, and is not rankable."""
        return replace(self, most_slow_share=0.4, most_disturbed_share=0.4, control_every=None)


GPU_RULES = TimingRules(
    clock_name="outside",
    on_gpu=True,
    stop_contexts=3,
    first_batches=6,
    last_batches=2,
    batch_rounds=50,
    bare_rounds=21,
    least_empty_round_us=15.0,
    most_empty_round_us=1500.0,
    slow_empty_round=1.5,
    most_quiet_batches=60,
    usual_rounds=160,
    half_width_us=0.12,
    half_width_share=0.002,
    early_under_us=1000.0,
    closing_under_us=20_000.0,
    control_every=20,
    waking_rounds=11,
    between_calibrations_us=0.6,
    tie_share=0.002,
    impossible_by_us=3.0,
)

CPU_RULES = TimingRules(
    clock_name="cpu",
    on_gpu=False,
    first_batches=1,
    last_batches=1,
    batch_rounds=30,
    usual_rounds=100,
    half_width_us=20.0,
    half_width_share=0.02,
)
