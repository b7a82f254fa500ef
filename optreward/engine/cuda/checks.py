"""What the back ends share for trying a card against the CPU, before they trust it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from optreward.card.interface import Card
from optreward.core.arrays import Arrays
from optreward.core.errors import RunError
from optreward.engine.cpu.networks.agents import STEP_SECONDS
from optreward.engine.interface import Batch, Payment
from optreward.numerics import streams
from optreward.problems.interface import CALL_STEPS
from optreward.problems.pieces import Progress

PURPOSE = "trying the card"


def as_allowance(seconds: float) -> int:
    return 1 + int(seconds / STEP_SECONDS)


def trial_like(batch: Batch, candidates: int, lifetimes: int, most_steps: int) -> Batch:
    """A short, detailed one with its first settings, and rewards that pay for everything."""
    steps = min(batch.schedule.steps, most_steps)
    columns = batch.payment.table.shape[1]
    return Batch(
        keys=streams.keys(0, PURPOSE, np.arange(lifetimes)),
        environments=np.zeros(lifetimes, np.int64),
        payment=Payment(np.random.default_rng(0).uniform(-1, 1, (candidates, columns))),
        settings=batch.settings[:1].repeat(candidates),
        schedule=batch.schedule._replace(steps=steps, bin_ends=np.array([steps])),
        detailed=True,
    )


def lived_whole(live: Callable[[Batch, int, Any], Progress], batch: Batch) -> Arrays:
    progress = live(batch, CALL_STEPS, None)
    while progress.arrays is None:
        progress = live(batch, CALL_STEPS, progress.state)
    return progress.arrays


def differs(card: Card, what: str) -> RunError:
    return RunError(
        f"In a short trial, {card.name} and the CPU disagreed on {what}, so the GPU was not used. "
        "That is a fault in the card, its driver or optreward. Use --device cpu."
    )
