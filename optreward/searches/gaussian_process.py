"""A Gaussian process over genes, for results of which some were lived on the same lifetimes.

With m the Matérn 5/2 correlation of two results' genes, and s = 1 if they share their lifetimes,

    cov = 1 + signal * m + s * (shared + mixed * m) + noise * [they are the same result]

The first two parts are the fitness that is sought. The four variances and each gene's length scale
are drawn by the Metropolis rule, not fitted by an optimiser: a choice between accepting and
refusing is the same on every processor, whatever its last bits.

Fitness is modelled as a *score*, which draws its tails in. That suits a median better than a mean.
So `expected` smears each prediction with the errors of nearby results, and averages on the scale of
fitness (Duan 1983), so that rare gains and rare disasters count at their size.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers

VARIANCES = np.log([0.7, 0.03, 0.03, 0.1])  # signal, shared, mixed and noise, before any result
VARIANCE_SPREADS = [1.0, 2.0, 2.0, 2.0]
LENGTH = 0.2  # for one gene; lengths grow with the root of their number
LENGTH_SPREAD = 0.9
LEAST_NOISE = 1e-4
NEARNESS = 4  # the power of the correlation by which a result's error counts for a prediction


def _standard(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / (values.std() or 1))


class Observations:
    """What a model is fitted to."""

    def __init__(self, genes: Floats, blocks: Integers, fitness: Floats) -> None:
        """`blocks` has the same number for results on the same lifetimes."""
        from scipy.special import ndtri

        self.genes = genes
        self.blocks = blocks
        self.levels, places, counts = np.unique(fitness, return_inverse=True, return_counts=True)
        ranks = ndtri((counts.cumsum() - counts / 2) / len(fitness))[places]
        middle, high = np.quantile(fitness, [0.5, 0.9])
        scale = high - middle
        if not scale:
            scale = fitness.std() or 1
        gains = (fitness - middle) / scale
        gains = np.where(gains < 0, np.arcsinh(gains), gains)
        self.values = _standard(_standard(ranks) + _standard(gains))
        """The scores: half normalised rank, and half fitness with its low tail drawn in."""
        self._scores = np.zeros(len(self.levels))
        self._scores[places] = self.values

    def fitness(self, scores: Floats) -> Floats:
        return np.asarray(np.interp(scores, self._scores, self.levels))

    def scores(self, fitness: Floats) -> Floats:
        return np.asarray(np.interp(fitness, self.levels, self._scores))


class Posterior:
    """The posterior of fitness, for one draw of the `parameters`, which are logarithms."""

    def __init__(self, results: Observations, parameters: Floats, words: NDArray[np.bool_]) -> None:
        from scipy.linalg import cho_factor, cho_solve

        self.results = results
        self.parameters = parameters
        self.words = words
        self.signal, shared, mixed, noise = np.exp(parameters[:4])
        self.scatter = shared / 4 + mixed + noise + LEAST_NOISE
        """The variance of a new result about its fitness. Its companions show most of `shared`."""
        correlation = self._correlation(results.genes, results.genes)
        together = results.blocks[:, None] == results.blocks
        covariance = 1 + self.signal * correlation + together * (shared + mixed * correlation)
        covariance[np.diag_indices(len(correlation))] += noise + LEAST_NOISE
        self._root = cho_factor(covariance, lower=True, overwrite_a=True, check_finite=False)
        self._weights = cho_solve(self._root, results.values, check_finite=False)
        self.evidence = -results.values @ self._weights / 2 - np.log(self._root[0].diagonal()).sum()

    def _correlation(self, these: Floats, those: Floats) -> Floats:
        """Matérn correlations. A gene that picks a word is the same, or a whole range away."""
        from scipy.spatial.distance import cdist

        lengths = np.exp(self.parameters[4:])
        numbers = ~self.words
        squares = cdist((these / lengths)[:, numbers], (those / lengths)[:, numbers], "sqeuclidean")
        for gene in np.flatnonzero(self.words):
            squares += (these[:, gene, None] != those[:, gene]) / lengths[gene] ** 2
        apart = np.sqrt(5 * squares)
        return np.asarray((1 + apart + apart * apart / 3) * np.exp(-apart))

    def mean(self, genes: Floats) -> Floats:
        return np.asarray(
            (1 + self.signal * self._correlation(genes, self.results.genes)) @ self._weights
        )

    @cached_property
    def _errors(self) -> Floats:
        """Of each result's score, as foretold by the others."""
        from scipy.linalg import cho_solve

        inverse = cho_solve(self._root, np.eye(len(self._weights)), check_finite=False)
        return np.asarray(self._weights / inverse.diagonal())

    def expected(self, genes: Floats) -> Floats:
        """The score of the mean fitness, which is not the mean of the score."""
        results = self.results
        correlation = self._correlation(genes, results.genes)
        mean = (1 + self.signal * correlation) @ self._weights
        shares = correlation**NEARNESS
        smeared = shares * results.fitness(mean[:, None] + self._errors)
        total = smeared.sum(axis=1) + results.fitness(mean)
        beyond = mean - mean.clip(results.values.min(), results.values.max())
        return np.asarray(results.scores(total / (shares.sum(axis=1) + 1)) + beyond)

    def _known(self, genes: Floats) -> Floats:
        from scipy.linalg import solve_triangular

        between = 1 + self.signal * self._correlation(self.results.genes, genes)
        return np.asarray(solve_triangular(self._root[0], between, lower=True, check_finite=False))

    def sd(self, genes: Floats) -> Floats:
        variance = 1 + self.signal - (self._known(genes) ** 2).sum(axis=0)
        return np.asarray(np.sqrt(variance.clip(0)))

    def covariance(self, genes: Floats) -> Floats:
        known = self._known(genes)
        return np.asarray(1 + self.signal * self._correlation(genes, genes) - known.T @ known)


class MetropolisChain:
    """Draws of the parameters, which go on from where they were as results arrive."""

    def __init__(self, words: NDArray[np.bool_], rng: np.random.Generator) -> None:
        self.words = words
        self.rng = rng
        self.centre = np.append(VARIANCES, [np.log(LENGTH * len(words) ** 0.5)] * len(words))
        self.spread = np.append(VARIANCE_SPREADS, [LENGTH_SPREAD] * len(words))
        self.parameters = self.centre.copy()
        self._turn = 0

    def _density(self, posterior: Posterior) -> float:
        deviations = (posterior.parameters - self.centre) / self.spread
        return float(posterior.evidence - deviations @ deviations / 2)

    def draws(self, results: Observations, count: int, steps: int) -> list[Posterior]:
        """So many posteriors, each after so many `steps` that move one parameter."""
        current = Posterior(results, self.parameters, self.words)
        drawn = []
        for _ in range(count):
            for _ in range(steps):
                at = self._turn
                self._turn = (at + 1) % len(self.centre)
                moved = current.parameters.copy()
                moved[at] += self.spread[at] * self.rng.normal() / 2
                proposed = Posterior(results, moved.clip(-12, 6), self.words)
                if self._density(proposed) - self._density(current) > -self.rng.exponential():
                    current = proposed
            drawn.append(current)
        self.parameters = current.parameters
        return drawn
