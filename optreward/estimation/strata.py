"""Dealing environments of unequal weight, so that any first n lifetimes give an unbiased mean.

Lifetimes come in *rounds*. A round meets each of the K environments once, and one of weight w as
often as the whole part of w * K, if that is more. So it has fewer than 2 * K lifetimes.

A *stratum* is a set of environments that are neighbours in weight. A round's first lifetime is
drawn by weight from a stratum that holds them all. Each later one either splits a stratum and is
drawn from the half that has no lifetime yet, or repeats an environment that is a stratum by itself,
whichever has the most weight for each lifetime. So every stratum always has lifetimes drawn by
weight from within it, and the strata do not depend on chance.
"""

import functools

import numpy as np

from optreward.core.arrays import Floats, Integers


class Strata:
    """A binary tree over the environments, the lightest first.

    Node i is the i-th lightest environment for i below K, and the cut before the (i - K + 1)-th
    lightest from K on.
    """

    def __init__(self, weights: Floats) -> None:
        size = len(weights)
        self.size = size
        self.lightest = np.argsort(weights, kind="stable")
        ordered = weights[self.lightest] / weights.sum()
        below = np.append(0, ordered.cumsum())

        def cut(starts: Integers, stops: Integers) -> Integers:
            halfway = below.searchsorted((below[starts] + below[stops]) / 2)
            return np.asarray(halfway.clip(starts + 1, stops - 1))

        def node(starts: Integers, stops: Integers) -> Integers:
            return np.where(stops - starts == 1, starts, size + cut(starts, stops) - 1)

        starts = np.array([0])
        stops = np.array([size])
        (self.root,) = node(starts, stops)
        self.levels: list[tuple[Integers, Integers, Integers, Floats]] = []
        """From the root down: cuts, their lighter and heavier halves, and the lighter's share."""
        masses = []
        while len(starts):
            cuts = cut(starts, stops)
            masses.append(below[stops] - below[starts])
            lighter = (below[cuts] - below[starts]) / masses[-1]
            self.levels.append((size + cuts - 1, node(starts, cuts), node(cuts, stops), lighter))
            starts = np.append(starts, cuts)
            stops = np.append(cuts, stops)
            is_divisible = stops - starts > 1
            starts = starts[is_divisible]
            stops = stops[is_divisible]

        extra = np.maximum(1, (ordered * size).astype(np.int64)) - 1
        repeated = np.arange(size).repeat(extra)
        had = 1 + np.arange(len(repeated)) - (extra.cumsum() - extra).repeat(extra)
        moves = np.concatenate([*(level[0] for level in self.levels), repeated])
        urgency = np.concatenate([*masses, ordered[repeated] / had * (1 - 1e-9)])
        self.moves = moves[np.argsort(-urgency, kind="stable")]
        """For each lifetime of a round but the first: the cut made, or the environment repeated."""

    @property
    def round(self) -> int:
        return len(self.moves) + 1

    def deal(self, uniforms: Floats) -> Integers:
        """Environments [round, lifetime], from uniform draws [round, K - 1]."""
        drawn = np.tile(np.arange(2 * self.size - 1), (len(uniforms), 1))  # by weight, in each node
        other = drawn.copy()  # the same, in the half in which that one does not lie
        for cuts, lighter, heavier, share in reversed(self.levels):
            light = uniforms[:, cuts - self.size] < share
            drawn[:, cuts] = np.where(light, drawn[:, lighter], drawn[:, heavier])
            other[:, cuts] = np.where(light, drawn[:, heavier], drawn[:, lighter])
        return self.lightest[np.column_stack([drawn[:, self.root], other[:, self.moves]])]

    def after(self, lifetimes: int) -> Integers:
        """The number of each environment's stratum, after a round's first so many lifetimes."""
        moves = self.moves[: lifetimes - 1]
        opens = np.zeros(self.size, np.int64)
        opens[moves[moves >= self.size] - self.size + 1] = 1
        return opens.cumsum()[self.lightest.argsort()]


def strata_of(weights: Floats) -> Strata | None:
    """None if the weights are equal, for which shuffled rounds do."""
    if weights.min() >= weights.max() * (1 - 1e-12):
        return None
    return _built(np.asarray(weights, float).tobytes())


@functools.lru_cache(8)
def _built(weights: bytes) -> Strata:
    return Strata(np.frombuffer(weights))
