"""Climbing a model to its best genes nearby, by comparisons alone.

An optimiser that follows gradients would end in other last bits on another processor.
"""

from collections.abc import Callable, Sequence

import numpy as np

from optreward.core.arrays import Floats
from optreward.rewards.axes import Axis
from optreward.rewards.box import Box
from optreward.searches.acquisition import best_first
from optreward.searches.ridges import Ridge

CLIMBS = 8
FIRST_REACH = 0.2  # decades
SHRINKING = 0.8  # of the reach, at each climb
TOGETHER = (1, 2, 3, 5, 8, 12, 18)  # genes that are moved at once, besides all that gain


class Ascent:
    def __init__(self, box: Box, anchor: Floats, widths: Floats) -> None:
        """`anchor` has the baseline's genes, and `widths` the decades that each gene spans."""
        self._box = box
        self._anchor = anchor
        self._widths = widths
        self._is_number = [isinstance(axis, Axis) for axis in box.axes]

    def top(
        self, tried: Floats, worth: Callable[[Floats], Floats], ridges: Sequence[Ridge]
    ) -> Floats:
        """It starts from the baseline, the best that was tried, or the mean of the best few."""
        leaders = tried[best_first(worth(tried))]
        means = [leaders[:count].mean(axis=0) for count in (1, 4, 12)]
        centre = self._best_of(np.array([self._anchor, *means]), worth)
        for climb in range(CLIMBS):
            reach = np.where(self._is_number, FIRST_REACH * SHRINKING**climb / self._widths, 0.5)
            along = np.zeros((len(ridges), len(centre)))
            for move, (first, second, sign) in zip(along, ridges, strict=True):
                move[[first, second]] = reach[first], -sign * reach[second]
            options = [centre, self._moves(centre, reach, worth), centre + along, centre - along]
            centre = self._best_of(np.vstack(options).clip(0, 1), worth)
        return centre

    def _rounded(self, genes: Floats) -> Floats:
        return self._box.genes(self._box.candidates(genes))

    def _best_of(self, options: Floats, worth: Callable[[Floats], Floats]) -> Floats:
        options = self._rounded(options)
        return np.asarray(options[best_first(worth(options))[0]])

    def _moves(self, centre: Floats, reach: Floats, worth: Callable[[Floats], Floats]) -> Floats:
        """Each gene tries going down, up and back to the baseline. Those that gain most move."""
        count = len(centre)
        ends = np.array([centre - reach, centre + reach, self._anchor]).clip(0, 1)
        alone = np.where(np.eye(count, dtype=bool), ends[:, None, :], centre).reshape(-1, count)
        worths = worth(np.vstack([centre, self._rounded(alone)]))
        gains = (worths[1:] - worths[0]).reshape(3, count).round(8)
        targets = ends[gains.argmax(axis=0), np.arange(count)]
        best_gains = gains.max(axis=0)
        order = best_first(best_gains)[: max(1, (best_gains > 0).sum())]
        sizes = sorted({min(size, len(order)) for size in (*TOGETHER, count)})
        moves = np.tile(centre, (len(sizes), 1))
        for move, size in zip(moves, sizes, strict=True):
            move[order[:size]] = targets[order[:size]]
        return moves
