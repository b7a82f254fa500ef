"""Judging rewards in a stepped domain, by what each would have paid for a fitter agent's steps.

That is known for a weighted sum of what lifetimes count: terms, events, edges and the steps.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.engine.worlds.interface import World
from optreward.engine.worlds.stepped_machines import SteppedMachineWorld
from optreward.kinds.learner_experiment import Lowered
from optreward.planning import comparisons
from optreward.rewards.settings import SHIFT
from optreward.simulators.histories import TALLIED

NOT_LINEAR = (
    "its reward is no weighted sum of terms and events, so what it would pay for other agents' "
    "steps is not known in a simulator"
)
OTHER_MACHINES = (
    "it and the fitter agents have different machines, so what it would pay for their steps is "
    "not known in a simulator"
)


def judge(
    world: World,
    rewards: Sequence[Lowered],
    names: Sequence[str],
    detail: Arrays,
    trailed: Sequence[int | None],
) -> list[dict[str, Any]]:
    """`names` are those of the usual world's terms and events, and then of any edges."""
    sums = [detail["scored"][..., : -len(TALLIED)], detail["amounts"][..., -1:]]
    if isinstance(world, SteppedMachineWorld):
        sums.insert(1, detail["amounts"][..., :-1])
    episodes = detail["scored"][..., -len(TALLIED)].clip(1)
    weights = np.zeros((len(rewards), len(names) + 1))
    reasons = {}
    for row, (reward, other) in enumerate(zip(rewards, trailed, strict=True)):
        compared = [reward] if other is None else [reward, rewards[other]]
        if any(each.world is not world for each in compared):
            reasons[row] = OTHER_MACHINES if other is not None else comparisons.UNSOLVED
            continue
        found = _weights(reward)
        if found is None:
            reasons[row] = NOT_LINEAR
        else:
            weights[row] = found
    by_episode = np.dstack(sums) / episodes[..., None]
    verdicts = comparisons.judge(weights, by_episode, detail["fitness"], trailed, [*names, SHIFT])
    for row, reason in reasons.items():
        verdicts[row] = {"unsolved": reason}
    return verdicts


def _weights(reward: Lowered) -> Floats | None:
    """The weight of each sum that lifetimes count, or None if the reward reads anything else."""
    world, table, rest = reward
    if rest is not None:
        return None
    if not isinstance(world, SteppedMachineWorld):
        return table
    places = world.dynamics.places
    if table[places.labels : places.edges].any():
        return None
    of_edges = table[world.edges] + table[places.machine_pay] * world.dynamics.wiring.values
    return np.concatenate([table[: places.machine_pay], of_edges, table[-1:]])
