"""The last step of a search: variations of the winner, on the lifetimes that confirmed it."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.estimation.deals import Deal
from optreward.estimation.estimates import LEVEL
from optreward.estimation.intervals import at_level
from optreward.kinds.capabilities import HasOtherEnvironments, HasPolicies
from optreward.kinds.forms.formulas import without_parts
from optreward.kinds.interface import Experiment
from optreward.problems.interface import Unit
from optreward.rewards.axes import neighbours
from optreward.workflows import enough
from optreward.workflows.budget import Budget
from optreward.workflows.confirm import Confirmed
from optreward.workflows.finalists import Finalists, described, distinct
from optreward.workflows.scoring import Scoring

RIVALS = 8  # scored at a time
USUAL_PARTS = 8  # of a formula, and as many smaller formulas
USUAL_FINALISTS = 4
FEWEST = 3  # lifetimes of a variation, without which none is tried
LEEWAY = 3  # times what is cheap, that variations may cost to share the winner's whole sample
MAX_ENVIRONMENTS = 100  # listed one by one


def planned(experiment: Experiment, room: int | None) -> int:
    """The lifetimes that an explanation is expected to take, within some `room`."""
    first = _essentials(experiment) * _each(experiment, _essentials(experiment), room)
    rest = None if room is None else room - first
    return first + _extras(experiment) * _each(experiment, _extras(experiment), rest)


def needed(scored: Finalists, budget: Budget) -> int:
    """Of those that the budget set aside, now that the winner is known."""
    variations = _essentials(scored.experiment) + _extras(scored.experiment)
    return budget.explaining - budget.explaining // max(variations, 1) * _idle_terms(scored)


def _idle_terms(scored: Finalists) -> int:
    """Those that need no lifetimes, since the winner has the value of every control."""
    values = scored.candidates[:, : len(scored.experiment.space.terms)]
    return int((values == values[0]).all(axis=0).sum()) if len(values) > 1 else 0


def _each(experiment: Experiment, variations: int, room: int | None) -> int:
    """The lifetimes for each of so many variations."""
    wanted = min(experiment.search.explain, experiment.search.confirm)
    each = wanted if room is None else min(wanted, room // max(variations, 1))
    return each if each >= min(FEWEST, wanted) else 0


def _essentials(experiment: Experiment) -> int:
    """The variations that come first where room is short: terms, parts and other environments."""
    count = len(experiment.space.terms)
    if _elsewhere(experiment):
        count += USUAL_FINALISTS
    if experiment.has_formulas:
        count += USUAL_PARTS
    return count


def _extras(experiment: Experiment) -> int:
    """Runners-up, two rewards at a lower and a higher value of each setting, and smaller trees."""
    count = min(RIVALS, experiment.rivals) + 4 * len(experiment.space.scales)
    return count + USUAL_PARTS if experiment.search.needs_formulas else count


def _elsewhere(experiment: Experiment) -> Experiment | None:
    if experiment.search.explain and isinstance(experiment, HasOtherEnvironments):
        return experiment.elsewhere()
    return None


def explain(scoring: Scoring, confirmed: Confirmed) -> dict[str, Any]:
    scoring.meter.begin("explaining")
    experiment = confirmed.finalists.experiment
    variations = _Variations(scoring, confirmed)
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
    if variations.share_out(_essentials(experiment) - _idle_terms(confirmed.finalists)):
        if other := _elsewhere(experiment):
            found["other_environments"] = variations.elsewhere(other)
        if experiment.has_formulas:
            found["parts"] = variations.parts(experiment)
        found["terms"] = variations.terms()
    if variations.share_out(_extras(experiment)):
        found["settings"] = variations.settings()
        if confirmed.by_size is not None:
            found["front"] = variations.by_size(confirmed.by_size)
        if experiment.search.rank_by == "mean":  # Only means compare in pairs.
            found["rivals"] = variations.rivals(confirmed.rivals[: experiment.rivals])
    return found


class _Variations:
    def __init__(self, scoring: Scoring, confirmed: Confirmed) -> None:
        self.scoring = scoring
        self.finalists = confirmed.finalists
        self.names = confirmed.names
        self.experiment = experiment = confirmed.finalists.experiment
        self.space = experiment.space
        self.winner = self.finalists.candidates[0]
        self.lifetimes = 0

    def share_out(self, variations: int) -> bool:
        """Divide what is left among the next so many variations, if that gives each enough."""
        self.lifetimes = _each(self.experiment, variations, self.scoring.left)
        return self.lifetimes > 0

    @property
    def deal(self) -> Deal:
        """It ranks by the mean, and has met all that the run has."""
        deal = self.scoring.deal(self.experiment, self.finalists.deal.purpose)
        return Deal(
            deal.seed, deal.purpose, deal.weights, fitness_bounds=deal.fitness_bounds, met=deal.met
        )

    def _enough(self, variations: int, leeway: int = LEEWAY) -> int:
        """All the confirming lifetimes if they are cheap, so that a page needs only one sample."""
        if "search.explain" not in self.experiment.spec.automatic:
            return self.lifetimes
        whole: int = self.finalists.fitness.shape[1]
        cheap = enough.is_cheap(self.experiment, variations * whole // leeway)
        kept_back = planned(self.experiment, None)
        if cheap and self.scoring.affords(variations * whole + kept_back):
            more = variations * (whole - self.lifetimes)
            self.scoring.meter.expect(more * self.experiment.problem.steps)
            return whole
        return self.lifetimes

    def _score(
        self, candidates: Floats, lifetimes: int = 0, of: Experiment | None = None
    ) -> Floats:
        unit = Unit(candidates, self.deal.purpose, range(lifetimes or self.lifetimes))
        (arrays,) = self.scoring.score((of or self.experiment).problem, [unit])
        return arrays["fitness"]

    def _affordable(self, candidates: Floats) -> Floats:
        """As many as fit in what was set aside for them, if the run has a limit."""
        return candidates if self.scoring.left is None else candidates[:USUAL_PARTS]

    def elsewhere(self, other: Experiment) -> Mapping[str, Any] | None:
        """Every finalist, in the environments that the search never saw."""
        rows, same = distinct(self.finalists.candidates)
        lifetimes = self._enough(len(rows))
        if self.scoring.left is not None:
            lifetimes = min(lifetimes, self.scoring.left // len(rows))
        if not lifetimes:
            return None
        # The run's identity says nothing of these environments, so their own names their results.
        variant = " " + hashlib.sha256(repr(other.identity()).encode()).hexdigest()[:16]
        unit = Unit(rows, "other environments", range(lifetimes), variant=variant)
        fitness = self.scoring.score(other.problem, [unit])[0]["fitness"][same]
        deal = self.scoring.deal(other, unit.purpose)
        gains = self.finalists._replace(deal=deal, fitness=fitness).gains_of(0).rows()
        return {
            **dict(zip(self.names, deal.estimate(fitness).rows(), strict=True)),
            "gain": gains[-1],
            "gain_over": dict(zip(self.names[1:], gains[1:], strict=True)),
        }

    def rivals(self, rivals: Floats) -> dict[str, Any]:
        """Runners-up that are not shown to be `behind`. It stops at a batch that all are."""
        compared = 0
        lifetimes = self._enough(len(rivals), leeway=1)
        close: list[dict[str, Any]] = []
        while len(batch := rivals[compared : compared + RIVALS]):
            if not self.scoring.affords(len(batch) * lifetimes):
                break
            fitness = self._score(batch, lifetimes)
            gaps = self.deal.gain(self.finalists.fitness[0, :lifetimes] - fitness).rows()
            rows = described(self.space, batch, self.deal.rank(fitness))
            more = [
                {**row, "behind": gap}
                for row, gap in zip(rows, gaps, strict=True)
                if not row["diverged"] and (gap["low"] or 0) <= 0
            ]
            close = close + more
            compared = compared + len(batch)
            if not more:
                break
        return {"compared": compared, "lifetimes": lifetimes, "candidates": close}

    def _losses(self, fitness: Floats, unchanged: Any = False) -> list[dict[str, Any]]:
        """The winner's loss by each variation, and whether it `matters` among so many."""
        lived = self.finalists.fitness[:1, : fitness.shape[1]]
        unchanged = np.broadcast_to(unchanged, len(fitness))
        deal = self.deal
        losses = lived - fitness
        strict = deal.gain(losses, at_level(LEVEL, int((~unchanged).sum())))
        rows = deal.gain(losses).exactly_zero(unchanged).rows()
        (winner,) = deal.estimate(lived).mean
        return [
            {"worth": row, "matters": bool(low > 0), "winner_fitness": float(winner)}
            for row, low in zip(rows, strict.low, strict=True)
        ]

    def parts(self, whole: Experiment) -> list[dict[str, Any]]:
        """What the winner loses without each of its parts."""
        experiment, named, rows = without_parts(whole, self.winner)
        rows = self._affordable(rows)
        losses = self._losses(self._score(rows, self._enough(len(rows)), experiment))
        return [part | loss for part, loss in zip(named, losses, strict=False)]

    def by_size(self, candidates: Floats) -> list[dict[str, Any]]:
        """Scored again, since luck helped to put them there."""
        searched = self.scoring.experiment
        rows = self._affordable(candidates)
        fitness = self._score(rows, self._enough(len(rows)), searched)
        found = described(searched.space, rows, self.deal.rank(fitness))
        (winner,) = described(
            self.space, self.winner[None], self.deal.rank(self.finalists.fitness[:1])
        )
        for row in found:  # The winner has one fitness on its page.
            if (row["formula"], row["learner"]) == (winner["formula"], winner["learner"]):
                row["fitness"] = winner["fitness"]
        sizes = searched.space.decode(rows)["size"].tolist()
        return [row | {"size": size} for row, size in zip(found, sizes, strict=True)]

    def terms(self) -> dict[str, Any]:
        """What the winner loses when one term takes its value in `shifted`, and in the baseline."""
        count = len(self.space.terms)
        baseline = self.experiment.as_baseline(self.winner)
        if not count or not self._has_the_terms(self.winner):
            return {}
        control = (
            self.finalists.candidates[self.names.index("shifted")]
            if "shifted" in self.names
            else baseline
        )
        moves = [(term, control[term]) for term in range(count)]
        twice = self.experiment.has_baseline and self._has_the_terms(baseline)
        if twice:
            further = [(term, baseline[term]) for term in range(count)]
            both = list(dict.fromkeys(moves + further))
            moves = both if self.scoring.affords(len(both) * self.lifetimes) else moves
        losses = dict(zip(moves, self._moved(moves), strict=True))

        found = {}
        for term, name in enumerate(self.space.terms):
            found[name] = {"value": self.winner[term], "moved_to": control[term]}
            found[name] |= losses[term, control[term]]
            if twice:
                loss = losses.get((term, baseline[term]), {})
                found[name] |= {
                    "baseline": baseline[term],
                    "worth_over_baseline": loss.get("worth"),
                }
                found[name]["matters"] |= loss.get("matters", False)
        return found

    def _has_the_terms(self, candidate: Floats) -> bool:
        """A control may have another formula or other machines than were searched."""
        return not np.isnan(self.space.decode(candidate[None])[self.space.terms[0]][0])

    def _moved(self, moves: list[tuple[int, float]]) -> list[dict[str, Any]]:
        """The losses when the winner has one term at another value."""
        moved = np.tile(self.winner, (len(moves), 1))
        for row, (term, value) in zip(moved, moves, strict=True):
            row[term] = value
        differs = (moved != self.winner).any(axis=1)
        lifetimes = self._enough(int(differs.sum()))
        fitness = np.tile(self.finalists.fitness[0, :lifetimes], (len(moves), 1))
        if differs.any():
            fitness[differs] = self._score(moved[differs], lifetimes)
        return self._losses(fitness, ~differs)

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
        return [
            {"setting": key, "value": value, **_contrast(self.deal, pair, both)}
            for (key, value), both in zip(changes, fitness, strict=True)
        ]

    def environments(self) -> list[dict[str, Any]]:
        deal = self.deal
        pair = self.finalists.take([0, -1])  # The winner and the baseline.
        candidates = pair.candidates
        fitness = pair.fitness
        dealt = deal.environments(range(fitness.shape[1]))
        listed = list(self.experiment.environments.items())[:MAX_ENVIRONMENTS]
        return [
            {"environment": number, "name": name}
            | _contrast(deal.alone(at), candidates, fitness[:, dealt == at])
            for at, (number, name) in enumerate(listed)
            if at in dealt
        ]


def _contrast(deal: Deal, pair: Floats, fitness: Floats) -> dict[str, Any]:
    same = (pair[:1] == pair[1:]).all(axis=1)
    gain = deal.gain(fitness[:1] - fitness[1:]).exactly_zero(same)
    rows = deal.estimate(fitness).rows() + gain.rows()
    return dict(zip(("best", "baseline", "gain"), rows, strict=True))
