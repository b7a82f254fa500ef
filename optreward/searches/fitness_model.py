"""A model of fitness near a reward that works, where some trainings collapse.

It gives *scores*, which are fitness in units of the spread among the better results. Those far
below 0 are compressed, so that a collapse counts against its neighbours but hides no small gain.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Flags, Floats
from optreward.searches.sparse_process import SparsePosterior, SparseProcess
from optreward.searches.trial_log import Observed

KNEE = 1.5  # spreads below the median, from which scores are compressed
COLLAPSE = 4  # standard deviations of its noise, by which a collapsed result falls short
NORMAL_GAP = 1.8  # standard deviations from the 30th to the 90th percentile


class FitnessForecast(NamedTuple):
    posterior: SparsePosterior
    median: float
    spread: float

    def cautious(self, points: Floats, caution: float) -> Floats:
        """The scores, less so many standard deviations of the model's doubt."""
        mean, sd = self.posterior.forecast(points)
        return np.asarray(mean - caution * sd)

    @property
    def collapsed(self) -> Flags:
        """Which results lie far below what the others foretell for them."""
        return np.asarray(self.posterior.errors < -COLLAPSE * np.sqrt(self.posterior.noise))

    def in_units(self, point: Floats) -> float:
        return float(f"{self.median + self.spread * self.cautious(point, 0)[0]:.6g}")


class FitnessModel:
    def __init__(
        self, words: Flags, place: Callable[[Floats], Floats], rng: np.random.Generator
    ) -> None:
        """`place` gives the coordinates of genes."""
        self._place = place
        self._process = SparseProcess(words, rng, robust=True, with_ridges=True)

    def fit(self, observed: Observed, draws: int) -> FitnessForecast:
        merits = observed.with_a_floor()
        low, median, high = np.quantile(merits, [0.3, 0.5, 0.9])
        spread = (high - low) / NORMAL_GAP or merits.std() or 1
        gains = (merits - median) / spread
        scores = np.where(gains < 0, KNEE * np.arcsinh(gains / KNEE), gains)
        posterior = self._process.fit(self._place(observed.genes), observed.blocks, scores, draws)
        return FitnessForecast(posterior, median, spread)
