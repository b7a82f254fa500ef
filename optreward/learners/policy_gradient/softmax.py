"""Moving rows of logits, and finding their chances again, a vector of rows at a time."""

import numpy as np
from numpy.typing import NDArray

from optreward.learners.policy_gradient import rule
from optreward.learners.policy_gradient.agents import ActorAgents
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import (
    QUAD,
    WIDTH,
    Vector,
    gather_rows,
    load,
    scatter_rows,
    splat,
    store,
    where,
)

_FOUR_ACTIONS = (0,) * QUAD


@inlined
def _lower_logits(agents: ActorAgents, at: int, pushes: Vector) -> None:
    """Lower a vector of rows by their pushes, and copy the new logits to `columns`."""
    actions = len(agents.actions)
    for first in range(0, actions, QUAD):
        logits = gather_rows(agents.logits[first:], agents.stale_rows, at, _FOUR_ACTIONS)
        chances = gather_rows(agents.chances[first:], agents.stale_rows, at, _FOUR_ACTIONS)
        lowered = (
            rule.lowered(logits[0], pushes, chances[0]),
            rule.lowered(logits[1], pushes, chances[1]),
            rule.lowered(logits[2], pushes, chances[2]),
            rule.lowered(logits[3], pushes, chances[3]),
        )
        scatter_rows(agents.logits[first:], agents.stale_rows, at, lowered)
        for action in range(min(QUAD, actions - first)):
            store(agents.columns, (first + action) * WIDTH, lowered[action])


@inlined
def _softmax(columns: NDArray[np.float32], actions: int) -> None:
    """Turn a vector of logits for each action into one of chances."""
    highest = load(columns, 0)
    for action in range(1, actions):
        logit = load(columns, action * WIDTH)
        highest = where(logit > highest, logit, highest)
    total = splat(np.float32(0))
    for action in range(actions):
        weight = rule.softmax_weight(load(columns, action * WIDTH), highest)
        store(columns, action * WIDTH, weight)
        total = total + weight
    for action in range(actions):
        store(columns, action * WIDTH, load(columns, action * WIDTH) / total)


@inlined
def move_rows(agents: ActorAgents, at: int, pushes: Vector) -> None:
    """Finish an epoch in `stale_rows[at : at + WIDTH]`, which have had these pushes."""
    columns = agents.columns
    _lower_logits(agents, at, pushes)
    _softmax(columns, len(agents.actions))
    for first in range(0, len(agents.actions), QUAD):
        chances = (
            load(columns, first * WIDTH),
            load(columns, (first + 1) * WIDTH),
            load(columns, (first + 2) * WIDTH),
            load(columns, (first + 3) * WIDTH),
        )
        scatter_rows(agents.chances[first:], agents.stale_rows, at, chances)
