"""A Gaussian process over many coordinates, of which few are expected to matter.

Each coordinate j has a *relevance* r_j. With d_j the distance of two results along it, and s = 1 if
they share their lifetimes,

    cov = 1 + additive * sum(r_j * exp(-d_j^2 / 2 / LENGTH^2)) + joint * exp(-sum(r_j * d_j^2) / 2)
            + shared * s + noise * weight * [they are the same result]

The first sum is what each coordinate does alone, and the next part what they do together. The
relevances have a prior with a long tail, so that a coordinate is ignored until results show that it
matters (as in Eriksson and Jankowiak 2021). They and the four variances are drawn by the Metropolis
rule, which goes the same way on every processor. A forecast averages over several draws.

A result's `weight` is 1, unless the process is *robust*. Then one that lies far below the others
gets a large weight, as under Student's distribution, so that a collapse does not bend the rest.
`ridges.py` describes one more part that the covariance may have.
"""

from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Flags, Floats, Integers
from optreward.searches import ridges
from optreward.searches.ridges import Ridge

LENGTH = 0.7
VARIANCES = np.log([1.0, 0.5, 0.02, 0.2])  # additive, joint, shared and noise, before any result
VARIANCE_SPREADS = np.array([1.0, 1.0, 1.5, 1.5])
RELEVANCE = 0.7  # of all coordinates together, if each had its median
RELEVANCE_SPREAD = 2.0  # of its logarithm
LEAST_NOISE = 1e-4
FREEDOM = 3  # of Student's distribution
DRAWS = 4
WARMING = 6  # sweeps over all parameters, before the first draw


class Forecast(NamedTuple):
    mean: Floats
    sd: Floats


class _Draw(NamedTuple):
    """The posterior under one draw of the parameters."""

    variances: Floats
    relevances: Floats
    ridge: Ridge | None
    inverse: Floats  # of the results' covariance
    solved: Floats  # that times their values


def _squares(these: Floats, those: Floats, words: Flags) -> Floats:
    """[coordinate, this, that]. Two words are the same, or 1 apart."""
    squares: Floats = np.square(these.T[:, :, None] - those.T[:, None, :])
    squares[words] = squares[words] > 0
    return squares


class SparsePosterior:
    def __init__(self, points: Floats, words: Flags, draws: list[_Draw], errors: Floats) -> None:
        self.points = points
        self.words = words
        self.draws = draws
        self.errors = errors
        """How far each value lies above what the others foretell for it."""
        self.noise = float(np.mean([draw.variances[2:].sum() for draw in draws]))
        """The variance of a new result."""

    @property
    def ridges(self) -> list[Ridge]:
        return sorted({draw.ridge for draw in self.draws if draw.ridge})

    def _between(self, these: Floats, those: Floats) -> Floats:
        """The prior covariances [draw, this, that]."""
        squares = _squares(these, those, self.words)
        relevances = np.array([draw.relevances for draw in self.draws])
        additive, joint = np.array([draw.variances[:2] for draw in self.draws]).T[..., None, None]
        alone = np.tensordot(relevances, np.exp(squares * (-0.5 / LENGTH**2)), 1)
        together = np.exp(-0.5 * np.tensordot(relevances, squares, 1))
        covariances: Floats = 1 + additive * alone + joint * together
        for covariance, draw in zip(covariances, self.draws, strict=True):
            if draw.ridge:
                covariance += draw.ridge.covariance(these, those)
        return covariances

    def forecast(self, points: Floats) -> Forecast:
        size = max(1, (1 << 21) // self.points.size)  # bounds the memory
        parts = [self._forecast(points[at : at + size]) for at in range(0, len(points), size)]
        return Forecast(*np.hstack(parts))

    def _forecast(self, points: Floats) -> Forecast:
        means = []
        variances = []
        for draw, between in zip(self.draws, self._between(points, self.points), strict=True):
            additive, joint = draw.variances[:2]
            prior = 1 + additive * draw.relevances.sum() + joint
            if draw.ridge:
                prior += ridges.VARIANCE
            means.append(between @ draw.solved)
            variances.append(prior - ((between @ draw.inverse) * between).sum(axis=1))
        variance = np.mean(variances, axis=0) + np.var(means, axis=0)
        return Forecast(np.mean(means, axis=0), np.sqrt(variance.clip(0)))

    def covariance(self, points: Floats) -> Floats:
        known = self._between(points, self.points)
        covariances = self._between(points, points)
        for draw, between, covariance in zip(self.draws, known, covariances, strict=True):
            covariance -= between @ draw.inverse @ between.T
        return np.asarray(covariances.mean(axis=0))


class _Fitting:
    """The covariance of some results, kept in parts so that one parameter moves cheaply."""

    def __init__(self, points: Floats, blocks: Integers, values: Floats, words: Flags) -> None:
        self.points = points
        self.values = values
        self.squares = _squares(points, points, words)
        self.alone = np.exp(self.squares * (-0.5 / LENGTH**2))
        self.shares_lifetimes = blocks[:, None] == blocks
        self.weights = np.ones(len(values))
        self.set_ridge(None)

    def set_ridge(self, ridge: Ridge | None) -> None:
        self.ridge = ridge
        self.fixed = 1 + ridge.covariance(self.points, self.points) if ridge else 1
        """The part of the covariance that no variance scales."""

    def parts(self, relevances: Floats) -> tuple[Floats, Floats]:
        """The two sums over the coordinates."""
        return np.tensordot(relevances, self.alone, 1), np.tensordot(relevances, self.squares, 1)

    def root(self, variances: Floats, alone: Floats, squares: Floats) -> Floats:
        """The Cholesky factor of the covariance."""
        from scipy.linalg.lapack import dpotrf

        additive, joint, shared, noise = variances
        covariance = np.exp(-0.5 * squares)
        covariance *= joint
        covariance += additive * alone
        covariance += shared * self.shares_lifetimes + self.fixed
        covariance.ravel()[:: len(alone) + 1] += noise * self.weights + LEAST_NOISE
        root: Floats = dpotrf(covariance.T, lower=True, overwrite_a=True)[0]
        return root

    def log_likelihood(self, root: Floats) -> float:
        from scipy.linalg.blas import dtrsv

        whitened = dtrsv(root, self.values, lower=True)
        return float(-whitened @ whitened / 2 - np.log(root.diagonal()).sum())

    def draw(self, parameters: Floats) -> _Draw:
        from scipy.linalg import cho_solve

        variances, relevances = np.split(np.exp(parameters), [len(VARIANCES)])
        root = self.root(variances, *self.parts(relevances))
        inverse = cho_solve((root, True), np.eye(len(root)), check_finite=False)
        return _Draw(variances, relevances, self.ridge, inverse, inverse @ self.values)

    def reweigh(self, draw: _Draw) -> None:
        """One step of expectation-maximisation, for the results that lie below the posterior."""
        noise = draw.variances[-1] + LEAST_NOISE
        residuals = noise * self.weights * draw.solved
        surprise = np.minimum(residuals, 0) ** 2 / noise
        self.weights = np.maximum((FREEDOM + surprise) / (FREEDOM + 1), 1)


class SparseProcess:
    """Draws of the parameters, which go on from where they were as results arrive."""

    def __init__(
        self,
        words: Flags,
        rng: np.random.Generator,
        robust: bool = False,
        with_ridges: bool = False,
    ) -> None:
        self._words = words
        self._rng = rng
        self._robust = robust
        count = len(words)
        self._centre = np.append(VARIANCES, np.full(count, np.log(RELEVANCE / count)))
        self._spread = np.append(VARIANCE_SPREADS, np.full(count, RELEVANCE_SPREAD))
        self._parameters = self._centre.copy()
        self._is_warm = False
        self._possible_ridges = ridges.possible_ridges(words)
        self._with_ridges = with_ridges and len(self._possible_ridges) > 0
        self._ridge: Ridge | None = None

    def fit(
        self, points: Floats, blocks: Integers, values: Floats, draws: int = DRAWS
    ) -> SparsePosterior:
        """`values` should have a mean near 0, and a spread near 1."""
        fitting = _Fitting(points, blocks, values, self._words)
        fitting.set_ridge(self._ridge)
        warming = 0 if self._is_warm else WARMING
        self._is_warm = True
        if self._robust:
            for _ in range(3):
                fitting.reweigh(fitting.draw(self._parameters))
        drawn = []
        for _ in range(warming + draws):
            if self._with_ridges:
                self._redraw_ridge(fitting)
            self._sweep(fitting)
            drawn.append(fitting.draw(self._parameters))
            if self._robust:
                fitting.reweigh(drawn[-1])
        drawn = drawn[warming:]
        errors = np.mean([draw.solved / draw.inverse.diagonal() for draw in drawn], axis=0)
        return SparsePosterior(points, self._words, drawn, errors)

    def _redraw_ridge(self, fitting: _Fitting) -> None:
        fitting.set_ridge(None)
        variances, relevances = np.split(np.exp(self._parameters), [len(VARIANCES)])
        root = fitting.root(variances, *fitting.parts(relevances))
        self._ridge = ridges.drawn_ridge(
            self._possible_ridges, self._ridge, fitting.points, fitting.values, root, self._rng
        )
        fitting.set_ridge(self._ridge)

    def _sweep(self, fitting: _Fitting) -> None:
        """Offer each parameter a move that keeps its prior (preconditioned Crank-Nicolson)."""
        parameters = self._parameters
        count = len(VARIANCES)
        steps = self._rng.choice([0.25, 0.9], len(parameters))
        steps[:count] /= 2
        offers = self._centre + np.sqrt(1 - steps**2) * (parameters - self._centre)
        offers += steps * self._spread * self._rng.standard_normal(len(parameters))
        offers = offers.clip(-12, 5)
        thresholds = -self._rng.exponential(size=len(parameters))

        variances, relevances = np.split(np.exp(parameters), [count])
        alone, squares = fitting.parts(relevances)
        likelihood = fitting.log_likelihood(fitting.root(variances, alone, squares))
        for at, offer in enumerate(np.exp(offers).tolist()):
            if at < count:
                moved = variances.copy(), alone, squares
                moved[0][at] = offer
            else:
                change = offer - relevances[at - count]
                moved = (
                    variances,
                    alone + change * fitting.alone[at - count],
                    squares + change * fitting.squares[at - count],
                )
            offered = fitting.log_likelihood(fitting.root(*moved))
            if offered - likelihood > thresholds[at]:
                likelihood = offered
                variances, alone, squares = moved
                parameters[at] = offers[at]
