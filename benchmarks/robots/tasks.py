"""Rewards to improve by real learning: `tile-q` in a simulator serves as the trainer."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.robots.arm import Arm
from benchmarks.robots.rover import Rover
from optreward.core.arrays import Floats
from optreward.kinds.registry import resolve
from optreward.problems.interface import Unit, run_whole

TRUTH_LIFETIMES = 40


@dataclass(frozen=True, eq=False)
class Robot:
    name: str
    domain: Mapping[str, Any]
    baseline: Mapping[str, float]
    best: float
    """The fitness of the best reward that the cross-entropy method found in 2,000 trainings."""
    limit: float
    """On energy."""
    best_within_limit: float

    def for_seed(self, seed: int) -> "Robot":
        return self

    def lifetimes(self, reward: Mapping[str, float], purpose: str, numbers: range) -> Floats:
        """[lifetime, (fitness, energy)]."""
        experiment = _experiment(self.name)
        weights = np.array([[reward[term] for term in experiment.space.terms]])
        unit = Unit(experiment.space.with_settings(weights), purpose, numbers, detailed=True)
        arrays = run_whole(experiment.problem, unit)
        energy = arrays["scored"][0, :, experiment.events().index("energy")]
        return np.column_stack([arrays["fitness"][0], energy])

    def train(self, reward: Mapping[str, float], seed: int) -> dict[str, float]:
        ((fitness, energy),) = self.lifetimes(reward, "train", range(seed, seed + 1))
        return {"fitness": fitness, "energy": energy}

    def truth(self, reward: Mapping[str, float]) -> dict[str, float]:
        fitness, energy = self.lifetimes(reward, "truth", range(TRUTH_LIFETIMES)).mean(axis=0)
        return {"fitness": fitness, "energy": energy}


@functools.cache
def _experiment(name: str) -> Any:
    (robot,) = [each for each in TUNED_ON + HELD_OUT if each.name == name]
    return resolve({"domain": dict(robot.domain)})


_ROVER = {
    **{"parked": 4, "fell": -10, "time": -0.03, "height": 0.01, "speed": 0.002},
    **{"distance": -1e-4, "on_ledge": 0.1, "ledge_speed": -0.02, "torque": -2e-5},
    **{"action_rate": -0.01, "acceleration": -2.5e-7, "bump": -1, "idle": -0.02},
    **{"reversing": -0.02, "shake": -0.005, "heat": -0.005},
}
_WINDY_ROVER = {
    **{"parked": 100, "fell": -20, "time": -0.1, "height": 0.2, "speed": 0.05},
    **{"distance": -0.002, "on_ledge": 0.5, "ledge_speed": -0.1, "torque": -2e-5},
    **{"action_rate": -0.2, "acceleration": -1e-6, "bump": -2, "idle": -0.5},
    **{"reversing": -0.1, "shake": -0.1, "heat": -0.05},
}
_ARM = {
    **{"upright": 0.5, "height": 0.5, "tilt": -0.03, "tracking": 0.5, "spin": -0.005},
    **{"top_spin": -0.02, "broken": -10, "alive": 0.2, "torque": -2e-5, "power": -0.002},
    **{"action_rate": -0.02, "acceleration": -2e-7, "saturated": -0.02, "swing": 0.01},
    **{"hanging": -0.1, "level": 0.1, "cable": -0.1, "left_side": -0.05, "vibration": -0.02},
    **{"heat": -0.02, "pushing": 0.02, "near_limit": -0.1},
}
_WEAK_ARM = {
    **{"upright": 1, "height": 2, "tilt": -0.1, "tracking": 1, "spin": -0.002},
    **{"top_spin": -0.05, "broken": -50, "alive": 0.5, "torque": -1e-4, "power": -0.02},
    **{"action_rate": -0.1, "acceleration": -1e-7, "saturated": -0.2, "swing": 0.05},
    **{"hanging": -0.5, "level": 0.3, "cable": -0.5, "left_side": -0.1, "vibration": -0.1},
    **{"heat": -0.2, "pushing": 0.05, "near_limit": -1},
}

TUNED_ON = [
    Robot("rover", {"name": Rover}, _ROVER, best=0.58, limit=34, best_within_limit=0.52),
    Robot("arm", {"name": Arm}, _ARM, best=0.78, limit=45, best_within_limit=0.78),
]
HELD_OUT = [
    Robot(
        "windy rover",
        {"name": Rover, "engine": 0.0015, "gusts": 0.001},
        _WINDY_ROVER,
        best=0.5,
        limit=60,
        best_within_limit=0.5,
    ),
    Robot(
        "weak arm",
        {"name": Arm, "motor": 5.0, "wind": 2.0},
        _WEAK_ARM,
        best=0.65,
        limit=52,
        best_within_limit=0.58,
    ),
]
