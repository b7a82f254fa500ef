"""The ranges that a trainer's baseline gives to the terms for which the spec has none."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from optreward.core.errors import InputError, nearest, quote
from optreward.core.settings import MAX_VALUE
from optreward.kinds.trainer.settings import GRID_POINTS, TrainerReward

ALIKE = 0.75  # difflib's ratio, from which one name passes for a misspelling of another


def weights_without_ranges(
    baseline: Mapping[str, Any], reward: TrainerReward, settings: Collection[str]
) -> dict[str, float]:
    """The terms that only the baseline names. `settings` are the learner's."""
    named = [*reward.names(), *settings]
    left_out = {name.lower(): name for name in named if name not in baseline}
    weights = {}
    for name, weight in baseline.items():
        if name in named:
            continue
        if meant := left_out.get(nearest(name, left_out, ALIKE) or ""):
            raise InputError(
                f"trainer.baseline has {quote(name)}, and not {meant!r}. Did you mean {meant!r}? "
                "If both are meant, give both a value in trainer.baseline."
            )
        weights[name] = checked_weight(name, weight)
    return weights


def checked_weight(name: str, weight: Any) -> float:
    if type(weight) not in (int, float) or not abs(weight) <= MAX_VALUE:
        raise InputError(f"trainer.baseline: {name} = {quote(weight)} is not a finite number.")
    return float(weight) + 0.0  # The sum turns -0.0 into 0.0.


def around(weight: float, spread: float) -> list[float]:
    """A grid from `spread` times smaller to as many times larger, in rising order."""
    powers = (2 * step / (GRID_POINTS - 1) - 1 for step in range(GRID_POINTS))
    values = {float(f"{weight * spread**power:.4g}") if power else weight for power in powers}
    return sorted(min(max(value, -MAX_VALUE), MAX_VALUE) for value in values)


def with_ranges(
    reward: TrainerReward, weights: Mapping[str, float], order: Collection[str]
) -> TrainerReward:
    """With a range for each of these terms too. Those in `order` come first, as it has them."""
    if not weights:
        return reward
    if zeros := [name for name, weight in weights.items() if not weight]:
        logging.getLogger(__name__).warning(
            "trainer.baseline has %s at 0, which gives no size or sign to search around, so that "
            "stays 0. To search it, add bounds such as reward.bounds.%s = [0, 1].",
            ", ".join(zeros),
            zeros[0],
        )
    grids = {name: around(weight, reward.spread) for name, weight in weights.items()}
    bounds = {name: [grid[0], grid[-1]] for name, grid in grids.items()}
    ranged = reward.model_copy(
        update={"bounds": (reward.bounds or {}) | bounds, "values": (reward.values or {}) | grids}
    )
    return ranged.in_order(order)
