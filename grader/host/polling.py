"""Waits for what the host gives no notice of."""

import time
from collections.abc import Callable


def lasts(condition: Callable[[], bool], seconds: float, *, every: float = 0.05) -> bool:
    """Returns False as soon as `condition` does."""
    deadline = time.monotonic() + seconds
    while condition():
        if time.monotonic() > deadline:
            return True
        time.sleep(every)
    return False
