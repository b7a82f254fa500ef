"""Choosing a batch from a shortlist of candidates, given what some draws of a model say of them."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from optreward.core.arrays import Flags, Floats, Integers
from optreward.estimation.estimates import descending
from optreward.searches.gaussian_process import Posterior

CONTENDERS = 60  # those that a result could make the winner
JITTER = 1e-6

_OUTCOMES = np.array([NormalDist().inv_cdf((at + 0.5) / 9) for at in range(9)])
_OUTCOMES *= 1.15  # for the tails that nine quantiles miss


def best_first(scores: Floats) -> Integers:
    """Places from the highest score down. Rounding hides the last bits, which vary by processor."""
    return descending(scores.round(8))


def condition(covariance: Floats, place: int, scatter: float) -> None:
    """Shrink a covariance in place, by what one more result at this place will teach."""
    row = covariance[place].copy()
    covariance -= np.outer(row, row) / (row[place] + scatter)


class Shortlist:
    """Candidates as each draw of the model sees them: their means and covariances."""

    def __init__(
        self, genes: Floats, draws: Sequence[Posterior], allowed: Flags, penalties: Floats
    ) -> None:
        shift = draws[-1].expected(genes) - draws[-1].mean(genes) - penalties
        self.means = [draw.mean(genes) + shift for draw in draws]
        self.covariances = [draw.covariance(genes) for draw in draws]
        self.scatters = [draw.scatter for draw in draws]
        self.allowed = allowed.copy()

    def thompson(self, rng: np.random.Generator) -> Floats:
        """One fitness for each, drawn from the model. Its best explores."""
        draw = rng.integers(len(self.means))
        root = np.linalg.cholesky(self.covariances[draw] + JITTER * np.eye(len(self.allowed)))
        return np.asarray(self.means[draw] + root @ rng.standard_normal(len(self.allowed)))

    def knowledge_gradient(self) -> Floats:
        """How good the winner would look after one more result of each. It favours repeats."""
        worth = np.zeros(len(self.allowed))
        for mean, covariance, scatter in zip(
            self.means, self.covariances, self.scatters, strict=True
        ):
            contenders = best_first(mean)[:CONTENDERS]
            spread = np.sqrt(covariance.diagonal() + scatter)
            moves = covariance[contenders] / spread
            move_of_itself = covariance.diagonal() / spread
            for outcome in _OUTCOMES:
                others = (mean[contenders, None] + moves * outcome).max(axis=0)
                worth += np.maximum(others, mean + move_of_itself * outcome)
        return worth

    def take(self, scores: Floats) -> int:
        """The best that is allowed. The next choice knows that its result is on the way."""
        chosen = int(best_first(np.where(self.allowed, scores, np.nan))[0])
        self.allowed[chosen] = False
        self.expect(chosen)
        return chosen

    def expect(self, place: int) -> None:
        """Take account of a result that is on the way."""
        for covariance, scatter in zip(self.covariances, self.scatters, strict=True):
            condition(covariance, place, scatter)
