"""Trainers whose every candidate has a known worth, so that a search's regret can be measured."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter

from optreward.core.arrays import Floats
from optreward.kinds.registry import resolve
from optreward.problems.interface import Unit
from optreward.rewards.axes import Axis, Scale

DIERKES = Path(os.environ.get("OPTREWARD_REFERENCE", "")) / "dierkes-2024" / "landscapes.npz"
"""From Dierkes, Cramer, Hoos and Trimpe (2024): steps to land, by [setting, weight, seed]."""

SEEN = 5  # of their ten seeds. The others give the truth.
TRUTH_LIFETIMES = 240


@functools.cache
def _recorded(name: str) -> tuple[Floats, Floats]:
    with np.load(DIERKES) as arrays:
        steps = arrays[name].astype(float)
    truth = uniform_filter(steps[..., SEEN:].mean(axis=-1), 3, mode="nearest")
    return steps, truth / np.quantile(truth, 0.002) - 1


@dataclass(frozen=True)
class Recorded:
    """PPO on LunarLander. A point of the unit square picks a cell."""

    name: str
    genes = 2

    def _cell(self, point: Floats) -> tuple[int, ...]:
        return tuple(np.minimum(point * 100, 99).astype(int))

    def train(self, point: Floats, seed: int) -> float:
        return -float(_recorded(self.name)[0][self._cell(point)][seed % SEEN])

    def regret(self, point: Floats) -> float:
        return float(_recorded(self.name)[1][self._cell(point)])


def recorded() -> list[Recorded]:
    """Those in even places are the ones on which `bayes` was tuned."""
    with np.load(DIERKES) as arrays:
        return [Recorded(name) for name in sorted(arrays)]


_experiment = functools.cache(resolve)


@dataclass(frozen=True)
class Simulated:
    """A preset, in which a seed also picks the environment. Terms range from -1 to 1."""

    name: str
    genes: int
    scale: Scale
    best: float
    """The fitness of the best reward on the grid of the `searches` benchmark."""

    def _fitness(self, point: Floats, purpose: str, lifetimes: range) -> Any:
        experiment = _experiment(self.name)
        reward = Axis(-1, 1, self.scale).values(point)
        unit = Unit(experiment.space.with_settings(reward[None]), purpose, lifetimes)
        arrays = experiment.problem.run(unit, 10**12).arrays
        assert arrays
        return arrays["fitness"].mean()

    def train(self, point: Floats, seed: int) -> float:
        return float(self._fitness(point, "train", range(seed, seed + 1)))

    def regret(self, point: Floats) -> float:
        return float(1 - self._fitness(point, "truth", range(TRUTH_LIFETIMES)) / self.best)


SIMULATED = [
    Simulated("hungry-thirsty", 4, "linear", 8378),
    Simulated("hungry-thirsty", 4, "log", 8378),
    Simulated("boxes-step", 5, "linear", 341.7),
]
