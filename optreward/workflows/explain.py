"""The last step of a search: variations of the winner, on the lifetimes that confirmed it."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from optreward.core.dealing import Deal
from optreward.core.estimates import Floats, Integers
from optreward.core.problem import Unit
from optreward.kinds.capabilities import HasOtherEnvironments, HasParts, HasPolicies
from optreward.kinds.interface import Experiment
from optreward.rewards.axes import neighbours
from optreward.workflows.confirm import Confirmed
from optreward.workflows.finalists import described
from optreward.workflows.scoring import Scoring

RIVALS = 8  # scored at a time
USUAL_PARTS = 8  # of a formula, and as many formulas on a front
MAX_ENVIRONMENTS = 100  # listed one by one


def planned(experiment: Experiment) -> int:
    """The lifetimes that an explanation is expected to take."""
    return _variations(experiment) * min(experiment.search.explain, experiment.search.confirm)


def _variations(experiment: Experiment) -> int:
    pairs = 2 * len(experiment.space.scales) + bool(_elsewhere(experiment))
    parts = USUAL_PARTS * isinstance(experiment, HasParts) * (1 + experiment.search.needs_formulas)
    return min(RIVALS, experiment.rivals) + len(experiment.space.terms) + parts + 2 * pairs


def _elsewhere(experiment: Experiment) -> Experiment | None:
    if experiment.search.explain and isinstance(experiment, HasOtherEnvironments):
        return experiment.elsewhere()
    return None


def explain(scoring: Scoring, confirmed: Confirmed) -> dict[str, Any]:
    scoring.meter.begin("explaining")
    experiment, variations = confirmed.finalists.experiment, _Variations(scoring, confirmed)
    found: dict[str, Any] = {
        **confirmed.explanation,
        "policy": None,
        "environments": variations.environments() if experiment.has_baseline else [],
        "rivals": {"compared": 0, "candidates": []},
        "terms": {},
        "settings": [],
        "other_environments": None,
    }
    if experiment.search.explain and isinstance(experiment, HasPolicies):
        found["policy"] = experiment.incentives(variations.winner)
    if variations.lifetimes:
        found |= {"terms": variations.terms(), "settings": variations.settings()}
        if isinstance(experiment, HasParts):
            found["parts"] = variations.parts(experiment)
        if confirmed.front is not None:
            found["front"] = variations.front(confirmed.front)
        if other := _elsewhere(experiment):
            found["other_environments"] = variations.elsewhere(other)
        if experiment.search.rank_by == "mean":  # Only means compare in pairs.
            found["rivals"] = variations.rivals(confirmed.rivals[: experiment.rivals])
        if experiment.has_baseline and found["terms"]:
            variations.add_baseline(found["terms"])
    return found


class _Variations:
    def __init__(self, scoring: Scoring, confirmed: Confirmed) -> None:
        self.scoring, self.finalists = scoring, confirmed.finalists
        self.experiment = experiment = confirmed.finalists.experiment
        self.space, self.deal = experiment.space, self.finalists.deal
        self.winner, *controls = self.finalists.candidates
        self.control = controls[0] if controls else experiment.as_baseline(self.winner)
        self.pair = [0, len(self.finalists.candidates) - 1]
        """The places of the winner and the baseline."""
        self.lifetimes = min(experiment.search.explain, experiment.search.confirm)
        if scoring.left is not None:
            self.lifetimes = min(self.lifetimes, scoring.left // _variations(experiment))

    def elsewhere(self, other: Experiment) -> Mapping[str, Any]:
        # The run's identity says nothing of these environments, so their own names their results.
        variant = " " + hashlib.sha256(repr(other.identity()).encode()).hexdigest()[:16]
        unit = Unit(
            self.finalists.candidates[self.pair], "other environments", range(self.lifetimes)
        )
        (arrays,) = self.scoring.scheduler.score(other.problem, [replace(unit, variant=variant)])
        return _contrast(other.problem.deal(unit.purpose), arrays["fitness"])

    def rivals(self, rivals: Floats) -> dict[str, Any]:
        """Runners-up that are not shown to be `behind`. It stops at a batch that all are."""
        deal, compared = self.deal, 0
        close: list[dict[str, Any]] = []
        while len(batch := rivals[compared : compared + RIVALS]):
            if not self.scoring.affords(len(batch) * self.lifetimes):
                break
            fitness = self._score(batch)
            gaps = deal.gain(self.finalists.fitness[0, : self.lifetimes] - fitness).rows()
            rows = described(self.space, batch, deal.rank(fitness))
            more = [
                {**row, "behind": gap}
                for row, gap in zip(rows, gaps, strict=True)
                if not row["diverged"] and (gap["low"] or 0) <= 0
            ]
            close, compared = close + more, compared + len(batch)
            if not more:
                break
        return {"compared": compared, "candidates": close}

    def _score(
        self, candidates: Floats, lifetimes: int = 0, of: Experiment | None = None
    ) -> Floats:
        unit = Unit(candidates, self.deal.purpose, range(lifetimes or self.lifetimes))
        (arrays,) = self.scoring.scheduler.score((of or self.experiment).problem, [unit])
        return arrays["fitness"]

    def _affordable(self, candidates: Floats) -> Floats:
        """As many as fit in what was set aside for them, if the run has a limit."""
        return candidates if self.scoring.left is None else candidates[:USUAL_PARTS]

    def parts(self, whole: HasParts) -> list[dict[str, Any]]:
        """What the winner loses without each of its parts."""
        experiment, named, rows = whole.without_parts(self.winner)
        fitness = self._score(self._affordable(rows), of=experiment)
        losses = self.deal.gain(self.finalists.fitness[0, : self.lifetimes] - fitness).rows()
        return [own | {"worth": loss} for own, loss in zip(named, losses, strict=False)]

    def front(self, candidates: Floats) -> list[dict[str, Any]]:
        """Scored again, since luck helped to put them there."""
        searched, rows = self.scoring.experiment, self._affordable(candidates)
        fitness, sizes = self._score(rows, of=searched), searched.space.decode(rows)["size"]
        found = described(searched.space, rows, self.deal.rank(fitness))
        return [own | {"size": size} for own, size in zip(found, sizes.tolist(), strict=True)]

    def terms(self) -> dict[str, Any]:
        """What the winner loses when one term takes its value in the first control, or 0."""
        every = np.arange(len(self.space.terms))
        worth = self._worth(every, self.control, self.lifetimes)
        return {
            term: {"value": self.winner[at], "moved_to": self.control[at], "worth": worth[at]}
            for at, term in enumerate(self.space.terms)
        }

    def add_baseline(self, terms: dict[str, Any]) -> None:
        """The same for the baseline's values, with the lifetimes that are left."""
        own, lifetimes = list(terms.values()), self.lifetimes
        plain = self.experiment.as_baseline(self.winner)
        if np.isnan(self.space.decode(plain[None])[self.space.terms[0]][0]):
            return  # The baseline has other terms.
        new = np.flatnonzero(plain[: len(own)] != self.control[: len(own)])
        if self.scoring.left is not None and len(new):
            lifetimes = min(lifetimes, self.scoring.left // len(new))
        worth = dict(zip(new, self._worth(new, plain, lifetimes), strict=True)) if lifetimes else {}
        for at, term in enumerate(own):
            term |= {
                "baseline": plain[at],
                "worth_over_baseline": worth.get(at) if at in new else term["worth"],
            }

    def _worth(self, terms: Integers, plain: Floats, lifetimes: int) -> list[dict[str, Any]]:
        moved = np.tile(self.winner, (len(terms), 1))
        moved[np.arange(len(terms)), terms] = plain[terms]
        differs, losses = (moved != self.winner).any(axis=1), np.zeros((len(terms), lifetimes))
        if differs.any():
            own = self.finalists.fitness[0, :lifetimes]
            losses[differs] = own - self._score(moved[differs], lifetimes)
        return self.deal.gain(losses).rows() if len(terms) else []

    def settings(self) -> list[dict[str, Any]]:
        """The winning and the fitness-based reward, for learners a little unlike the winner's."""
        pair = np.array([self.winner, self.experiment.as_baseline(self.winner)])
        changes = [
            (key, value)
            for key, scale in self.space.scales.items()
            for value in neighbours(pair[0, self.space.columns.index(key)], scale)
        ]
        if not changes:
            return []
        pairs = np.tile(pair, (len(changes), 1, 1))
        for both, (key, value) in zip(pairs, changes, strict=True):
            both[:, self.space.columns.index(key)] = value
        fitness = np.split(self._score(np.vstack(list(pairs))), len(changes))
        deal = self.deal
        return [
            {"setting": key, "value": value, **_contrast(deal, both)}
            for (key, value), both in zip(changes, fitness, strict=True)
        ]

    def environments(self) -> list[dict[str, Any]]:
        deal = self.deal
        dealt = deal.environments(range(self.finalists.fitness.shape[1]))
        pair = self.finalists.fitness[self.pair]
        listed = list(self.experiment.environments.items())[:MAX_ENVIRONMENTS]
        return [
            {"environment": number, "name": name, **_contrast(deal.alone(at), pair[:, dealt == at])}
            for at, (number, name) in enumerate(listed)
            if at in dealt
        ]


def _contrast(deal: Deal, pair: Floats) -> Mapping[str, Any]:
    rows = deal.estimate(pair).rows() + deal.gain(pair[:1] - pair[1:]).rows()
    return dict(zip(("best", "baseline", "gain"), rows, strict=True))
