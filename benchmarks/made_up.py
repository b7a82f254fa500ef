"""Made-up rewards to improve, with ridges, plateaus and collapses. Each seed draws another.

A reward is placed by `decades`: the logarithm of each weight over the baseline's. Only a few terms
matter much. Energy rises with some of those, so that a limit on it costs fitness.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from optreward.core.arrays import Floats

AT_BASELINE = 0.7
AT_BEST = 0.92
COLLAPSED = 0.05  # the fitness of a training that collapses
ENERGY_NOISE = 0.04


class Landscape:
    def __init__(self, family: "Family", seed: int) -> None:
        self.family = family
        rng = np.random.default_rng([seed, family.terms])
        count = family.terms
        weights = rng.choice([-1, 1], count) * 10 ** rng.uniform(-7, 2, count)
        self.baseline = {f"term_{at}": float(f"{weight:.2g}") for at, weight in enumerate(weights)}
        self.order = rng.permutation(count)
        self.signs = rng.choice([-1, 1], count)
        self.peak = rng.uniform(0.3, 0.9, count)
        self.strength = rng.uniform(0.3, 1, count)
        self.strength[family.important :] *= 0.03 * rng.integers(2, size=count - family.important)
        self.thirst = np.zeros(count)
        self.thirst[:3] = 0.3, 0.2, -0.15
        self.thirst[-1] = 0.15
        self.limit = 105.0

    def _place(self, reward: Mapping[str, float]) -> Floats:
        """The terms that matter come first, and improve as they rise."""
        decades = np.log10([reward[name] / weight for name, weight in self.baseline.items()])
        return np.asarray((decades * self.signs)[self.order])

    def _loss(self, places: Floats) -> Floats:
        bowl = (self.strength * (places - self.peak) ** 2).sum(axis=-1)
        bowl /= (self.strength * self.peak**2).sum()
        first, second, third = np.moveaxis(places[..., :3], -1, 0)
        if self.family.shape == "ridge":  # Two weights must keep their ratio as they rise.
            return np.asarray(bowl + 2 * (1 - np.exp(-(((first - second) / 0.2) ** 2))))
        if self.family.shape == "plateau":  # Nothing changes near the baseline.
            steps = expit((first - 0.4) / 0.07) + expit((second - 0.3) / 0.07)
            return np.asarray(0.2 * bowl + 0.4 * (2 - steps) + 3 * expit((-third - 0.5) / 0.1))
        return np.asarray(bowl)

    def _sound_fitness(self, places: Floats) -> Floats:
        return np.asarray(AT_BEST * (AT_BASELINE / AT_BEST) ** self._loss(places))

    def _collapse_rate(self, places: Floats) -> Floats:
        """Some are chance. More come far from the peak, or just beyond it at a cliff."""
        risk = expit(2 * (self._loss(places) - 3.5))
        if self.family.shape == "cliff":
            beyond = places[..., :2] - self.peak[:2] + 0.1
            risk = np.maximum(risk, expit(beyond.max(axis=-1) / 0.05))
        return np.asarray(self.family.chance + (1 - self.family.chance) * risk)

    def _mean_fitness(self, places: Floats) -> Floats:
        rate = self._collapse_rate(places)
        return np.asarray((1 - rate) * self._sound_fitness(places) + rate * COLLAPSED)

    def _energy(self, places: Floats) -> Floats:
        return np.asarray(100 * np.exp(places @ self.thirst))

    def train(self, reward: Mapping[str, float], seed: int) -> dict[str, float]:
        """Luck depends on the reward too, since two trainings soon go different ways."""
        place = self._place(reward)
        rng = np.random.default_rng([seed, *np.array(list(reward.values())).view(np.uint64)])
        fitness = float(self._sound_fitness(place)) + self.family.noise * rng.normal()
        if rng.random() < self._collapse_rate(place):
            fitness = COLLAPSED * 2 * rng.random()
        energy = self._energy(place) * (1 + ENERGY_NOISE * rng.normal())
        return {"fitness": float(fitness), "energy": float(energy)}

    def truth(self, reward: Mapping[str, float]) -> dict[str, float]:
        place = self._place(reward)
        return {"fitness": float(self._mean_fitness(place)), "energy": float(self._energy(place))}

    @functools.cached_property
    def best(self) -> float:
        return self._highest(np.inf)

    @functools.cached_property
    def best_within_limit(self) -> float:
        return self._highest(self.limit)

    def _highest(self, limit: float) -> float:
        """By the cross-entropy method, on the true means."""
        rng = np.random.default_rng(0)
        centre = np.zeros(len(self.peak))
        spread = np.full(len(centre), 0.6)
        for _ in range(50):
            places = (centre + spread * rng.normal(size=(400, len(centre)))).clip(-1, 1)
            fitness = self._mean_fitness(places) - (self._energy(places) > limit)
            elite = places[np.argsort(-fitness)[:50]]
            centre = elite.mean(axis=0)
            spread = (spread + elite.std(axis=0)) / 2
        return float(fitness.max())


@dataclass(frozen=True)
class Family:
    shape: str
    terms: int
    important: int
    noise: float
    chance: float
    """Of a collapse under any reward."""

    @property
    def name(self) -> str:
        return f"{self.shape}, {self.terms} terms"

    def for_seed(self, seed: int) -> Landscape:
        return Landscape(self, seed)


TUNED_ON = [
    Family("smooth", 16, important=5, noise=0.04, chance=0.05),
    Family("ridge", 12, important=4, noise=0.03, chance=0.02),
    Family("plateau", 20, important=4, noise=0.02, chance=0.05),
    Family("cliff", 14, important=6, noise=0.03, chance=0.0),
]
HELD_OUT = [
    Family("smooth", 24, important=7, noise=0.03, chance=0.08),
    Family("ridge", 18, important=5, noise=0.02, chance=0.05),
    Family("plateau", 15, important=3, noise=0.04, chance=0.02),
    Family("cliff", 21, important=4, noise=0.05, chance=0.03),
]
