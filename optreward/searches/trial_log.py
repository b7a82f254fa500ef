"""The results of a search's trials and of any evidence, as its models read them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.estimation.deals import Deal
from optreward.estimation.goals import Results, fitness_of
from optreward.estimation.standings import Standings
from optreward.rewards.box import Box
from optreward.rewards.space import Evidence
from optreward.searches.interface import Proposal

FARTHEST = 0.5  # beyond the cube, as a share of its side, at which evidence is placed


class Observed(NamedTuple):
    """Some trials. A merit is NaN where a lifetime diverged, and a measure where none gave it."""

    genes: Floats
    blocks: Integers
    """The same number for trials on the same lifetimes."""
    merits: Floats
    measures: Mapping[str, Floats]

    def with_a_floor(self) -> Floats:
        """The merits, with those that diverged far below the rest."""
        sound = self.merits[~np.isnan(self.merits)]
        if not len(sound):
            sound = np.zeros(1)
        return np.nan_to_num(self.merits, nan=sound.min() - (np.ptp(sound) or 1))


class _Lived(NamedTuple):
    environments: Integers
    results: Results


class TrialLog:
    def __init__(self, box: Box, deal: Deal) -> None:
        self._box = box
        self._deal = deal
        self._genes: list[Floats] = []
        self._blocks: list[int] = []
        self._merits: list[float] = []
        self._measures: dict[str, list[float]] = defaultdict(list)
        self._lived: dict[bytes, list[_Lived]] = {}
        """For each candidate that could win."""
        self._closed: set[bytes] = set()
        if box.space.evidence:
            self._add_evidence(box.space.evidence)
        self.evidence = len(self)
        """How many of its trials were not lived in this run."""

    def __len__(self) -> int:
        return len(self._merits)

    def add(self, proposal: Proposal, results: Results) -> None:
        first = proposal.lifetimes.start
        self._note(proposal.candidates, [first] * len(results), self._deal.rank(results, first))
        environments = self._deal.environments(proposal.lifetimes)
        for row, lived in zip(proposal.candidates, results, strict=True):
            self._lived.setdefault(row.tobytes(), []).append(_Lived(environments, lived))
            if np.isnan(fitness_of(lived)).any():
                self._closed.add(row.tobytes())

    def _add_evidence(self, evidence: Evidence) -> None:
        """What lies beyond the bounds teaches the model, though it cannot win."""
        results: Results = evidence.fitness
        if self._deal.goal:
            results = self._deal.goal.results(evidence.fitness, evidence.measures)
        placed = self._box.can_place(evidence.candidates)
        rows = evidence.candidates[placed]
        results = results[placed, None]
        if not len(rows):
            return
        self._note(rows, list(range(-len(rows), 0)), self._deal.rank(results))
        inside = self._box.holds(rows)
        for row, lived in zip(rows[inside], results[inside], strict=True):
            self._lived.setdefault(row.tobytes(), []).append(_Lived(np.zeros(1, np.int64), lived))
            self._closed.add(row.tobytes())

    def _note(self, candidates: Floats, blocks: list[int], standings: Standings) -> None:
        self._genes += list(self._box.genes(candidates).clip(-FARTHEST, 1 + FARTHEST))
        self._blocks += blocks
        self._merits += standings.merit.mean.tolist()
        for name, measured in standings.measures.items():
            self._measures[name] += measured.mean.tolist()

    @property
    def candidates(self) -> Floats:
        """Each that could win, once."""
        rows = [np.frombuffer(row) for row in self._lived]
        return np.reshape(rows, (-1, len(self._box.space.columns)))

    def has(self, candidate: Floats) -> bool:
        return candidate.tobytes() in self._lived

    def is_closed(self, candidate: Floats) -> bool:
        """Whether it has diverged, or is among the evidence."""
        return candidate.tobytes() in self._closed

    def trials_of(self, candidate: Floats) -> int:
        return len(self._lived.get(candidate.tobytes(), ()))

    def observed(self, most: int) -> Observed:
        """At most so many trials: the latest, and a sample of the earlier."""
        count = len(self)
        kept = np.arange(count)
        if count > most:
            earlier = np.linspace(0, count - most // 2 - 1, most // 2).astype(int)
            kept = np.append(earlier, kept[-most // 2 :])
        measures = {name: np.take(amounts, kept) for name, amounts in self._measures.items()}
        genes = np.array(self._genes)[kept]
        return Observed(genes, np.take(self._blocks, kept), np.take(self._merits, kept), measures)

    def standings(self, untried: int) -> Standings:
        """Of the `candidates`, and then of so many more."""
        return Standings.join(
            [*map(self._standing, self._lived.values()), self._deal.unranked(untried)]
        )

    def _standing(self, trials: list[_Lived]) -> Standings:
        dealt = np.concatenate([trial.environments for trial in trials])
        results = np.concatenate([trial.results for trial in trials])
        return replace(self._deal, dealt=dealt).rank(results[None])
