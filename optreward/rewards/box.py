"""The candidates between bounds, as points of a unit cube."""

from typing import Any

import numpy as np

from optreward.core.arrays import Flags, Floats
from optreward.core.errors import InputError
from optreward.rewards.axes import Axis, Levels, Scale
from optreward.rewards.space import Space

ANCHOR_TRIES = 2048
SETTING_POINTS = 5
ROUNDING = 1e-3  # more than an axis changes a value by


class Box:
    """A gene for each group of terms that can vary, then for each setting that lists several.

    A list of numbers stands for the range that it spans. Any row of real numbers maps to an
    allowed candidate: it is reflected into the cube, and terms out of order trade places.
    """

    def __init__(self, space: Space, scale: Scale, typical: Floats | None = None) -> None:
        """`typical` is a candidate whose terms have sizes that are known to matter."""
        self.space = space
        self.group_of = {term: at for at, group in enumerate(space.groups) for term in group}
        bounds = np.array(space.bounds, float).reshape(-1, 2)
        self.pairs = []
        for condition in space.order:
            lower, upper = condition.ascending()
            if lower.term is not None and upper.term is not None:
                self.pairs.append([self.group_of[lower.term], self.group_of[upper.term]])
            elif lower.term is not None:
                ends = bounds[self.group_of[lower.term]]
                ends[1] = ends.clip(max=upper.number).max(initial=ends[0])
            elif upper.term is not None:
                ends = bounds[self.group_of[upper.term]]
                ends[0] = ends.clip(min=lower.number).min(initial=ends[1])
        self.bounds = bounds
        self.terms: dict[int, Axis | Levels] = {}
        for at, (low, high) in enumerate(bounds.tolist()):
            term = space.groups[at][0]
            if low >= high:
                continue
            if space.terms[term] in space.listed:
                self.terms[at] = Levels(tuple(sorted(space.values[at])))
            else:
                its_scale = "log" if space.terms[term] in space.by_ratio else scale
                size = 0 if typical is None else float(typical[term])
                self.terms[at] = Axis(low, high, its_scale, size)
        self.settings = {
            key: self._axis(key, values) for key, values in space.choices.items() if len(values) > 1
        }
        self.names = [*(space.terms[space.groups[at][0]] for at in self.terms), *self.settings]
        if not self.names:
            raise InputError("There is nothing to search: widen reward.bounds, or use evaluate.")
        tries = self._sorted(np.random.default_rng(0).random((ANCHOR_TRIES, len(self.names))))
        self.anchors = tries[space.allows(self._rewards(tries))]
        if not len(self.anchors):
            raise InputError(
                "Found no reward within reward.bounds that meets reward.order. Loosen either one; "
                "for equal terms use reward.tie."
            )

    @property
    def axes(self) -> list[Axis | Levels]:
        return [*self.terms.values(), *self.settings.values()]

    @property
    def words(self) -> Flags:
        """Which genes pick among things that have no order."""
        return np.isin(self.names, list(self.space.words))

    def holds(self, candidates: Floats) -> Flags:
        """Which of them it could have given itself, but for rounding."""
        return np.asarray(self._held_values(candidates).all(axis=1))

    def _held_values(self, candidates: Floats) -> Flags:
        nearest = self.candidates(self.genes(candidates).clip(0, 1))
        return np.isclose(candidates, nearest, rtol=ROUNDING, atol=0)

    def can_place(self, candidates: Floats) -> Flags:
        """Which of them differ from its own only in genes, though perhaps past the cube's sides."""
        is_placed = self._held_values(candidates)
        for at in self.terms:
            group = self.space.groups[at]
            is_placed[:, group] = candidates[:, group] == candidates[:, group[:1]]
        for key in self.settings.keys() - self.space.words:
            is_placed[:, self.space.columns.index(key)] = True
        return np.asarray(is_placed.all(axis=1))

    def _axis(self, key: str, values: list[Any]) -> Axis | Levels:
        if key in self.space.words:
            return Levels(tuple(range(len(values))))
        if key in self.space.listed:
            return Levels(tuple(sorted(values)))
        return Axis(min(values), max(values), self.space.scale(key))

    def genes(self, candidates: Floats) -> Floats:
        """The one place in the cube that stands for each candidate."""
        columns = dict(zip(self.space.columns, candidates.T, strict=True))
        for key in self.settings.keys() & self.space.words:
            numbers = self.space.encode(key, self.space.choices[key])
            columns[key] = np.equal.outer(columns[key], numbers).argmax(axis=1)
        axes = zip(self.names, self.axes, strict=True)
        return np.stack([axis.genes(columns[name]) for name, axis in axes], axis=1)

    def starts(self) -> Floats:
        """The genes of the allowed candidates that are nearest to the space's `firsts`."""
        if not len(self.space.firsts):
            return np.zeros((0, len(self.names)))
        return self.repair(self.genes(self.space.firsts).clip(0, 1))

    def repair(self, genes: Floats) -> Floats:
        """Genes [candidate, gene] inside the cube, whose rewards meet `reward.order`."""
        genes = np.where(abs(genes - 0.5) > 0.5, abs((genes + 1) % 2 - 1), genes)
        if not self.space.order:
            return genes
        genes = self._sorted(genes)
        for row in np.flatnonzero(~self.space.allows(self._rewards(genes))):
            genes[row] = self.anchors[((self.anchors - genes[row]) ** 2).sum(axis=1).argmin()]
        return genes

    def candidates(self, genes: Floats) -> Floats:
        genes = self.repair(genes)
        fixed = {}
        for column, key in zip(genes.T[len(self.terms) :], self.settings, strict=True):
            options = self.space.choices[key]
            if key in self.space.words:
                fixed[key] = [options[min(int(g * len(options)), len(options) - 1)] for g in column]
            else:
                fixed[key] = self._values(key, column)
        return self.space.with_settings(self._rewards(genes), fixed)

    def choices(self) -> dict[str, list[float | str]]:
        """Learner settings that stand for their ranges: those listed, and some between."""
        choices = dict(self.space.choices)
        for key in self.settings:
            if key not in self.space.words and len(choices[key]) < SETTING_POINTS:
                between = self._values(key, np.linspace(0, 1, SETTING_POINTS)[1:-1])
                choices[key] = sorted({*choices[key], *between})
        return choices

    def _values(self, key: str, genes: Floats) -> list[float]:
        values = self.settings[key].values(genes)
        whole = isinstance(self.space.choices[key][0], int)
        return list((values.round() if whole else values).tolist())

    def _groups(self, genes: Floats) -> Floats:
        values = np.tile(self.bounds[:, :1], len(genes))
        for column, (at, axis) in zip(genes.T, self.terms.items(), strict=False):
            values[at] = axis.values(column)
        return values

    def _rewards(self, genes: Floats) -> Floats:
        if not self.space.terms:
            return np.zeros((len(genes), 0))
        return self.space.rewards(list(self._groups(genes)))

    def _sorted(self, genes: Floats) -> Floats:
        before = self._groups(genes)
        values = before.copy()
        for pair in self.pairs * len(self.pairs):
            values[pair] = np.sort(values[pair], axis=0).clip(*self.bounds[pair].T[..., None])
        for column, (at, axis) in enumerate(self.terms.items()):
            moved = values[at] != before[at]
            genes[moved, column] = axis.genes(values[at, moved])
        return genes
