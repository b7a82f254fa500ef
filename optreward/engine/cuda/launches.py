"""Launching a kernel again and again, each time briefly enough for Ctrl-C and for saving."""

import time
from collections.abc import Callable

from optreward.card.jobs import Held
from optreward.compiler import interrupts
from optreward.engine.cpu.networks.agents import STEP_SECONDS

LAUNCH_SECONDS = 0.5
MOST_GROWTH = 4  # from one launch to the next
PATIENCE = 4
"""A card works for so many times a CPU's allowance, since its units are large."""
RESUMING_SHARE = 0.1  # of the time, at most


def launch_until(
    is_over: Callable[[], bool], held: Held, work: int, allowance: int, setting_up: float
) -> bool:
    """Gives whether it is over. `work` is that of the first launch, and `setting_up` in seconds."""
    launched_at = time.monotonic()
    patience = max(PATIENCE * allowance * STEP_SECONDS, setting_up / RESUMING_SHARE)
    deadline = launched_at + (patience if allowance > 1 else 0)
    while True:
        held.launch(work)
        if is_over():
            return True
        interrupts.check()
        now = time.monotonic()
        if now >= deadline:
            return False
        work = max(1, int(work * min(MOST_GROWTH, LAUNCH_SECONDS / max(now - launched_at, 1e-6))))
        launched_at = now
