"""Why the winner wins: variations of it, scored on the lifetimes that confirmed it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optreward.api.driver import Driver
from optreward.api.finalists import Finalists, described
from optreward.api.study import Study
from optreward.core.dealing import Deal
from optreward.core.estimates import Floats
from optreward.core.problem import Unit
from optreward.rewards.axes import neighbours

RIVALS, MAX_RIVALS = 8, 32  # scored at a time, and in all
MAX_ENVIRONMENTS = 100  # listed one by one


class Explainer:
    def __init__(self, study: Study) -> None:
        self.study, self.space = study, study.spec.space
        self.elsewhere = study.elsewhere() if study.spec.search.explain else None
        pairs = 2 * len(self.space.scales) + bool(self.elsewhere)
        self.rows = RIVALS + len(self.space.terms) + 2 * pairs
        self.lifetimes = min(study.spec.search.explain, study.spec.search.confirm)

    @property
    def planned(self) -> int:
        return self.rows * self.lifetimes

    def identity(self) -> dict[str, Any]:
        """What else must be the same for its stored results to apply."""
        if not self.elsewhere:
            return {}
        return {"other environments' hash": self.elsewhere.identity()["domain tables' hash"]}

    def explain(self, driver: Driver, confirmed: Finalists, rivals: Floats) -> dict[str, Any]:
        """`confirmed` holds the winner, then `shifted` if there is one, and last the baseline."""
        if self.study.allowance is not None:
            left = self.study.allowance - driver.lifetimes
            self.lifetimes = min(self.lifetimes, left // self.rows)
        explains = self.study.spec.search.explain
        found: dict[str, Any] = {
            "policy": self.study.incentives(confirmed.candidates[0]) if explains else None,
            "environments": self._environments(confirmed),
            "rivals": {"compared": 0, "candidates": []},
            "terms": {},
            "settings": [],
            "other_environments": None,
        }
        if self.lifetimes:
            found["terms"] = self._terms(driver, confirmed)
            found["settings"] = self._settings(driver, confirmed)
            if self.elsewhere:
                problem, purpose = self.elsewhere.problem, "other environments"
                unit = Unit(confirmed.candidates[[0, -1]], purpose, range(self.lifetimes))
                (arrays,) = driver.score([unit], problem)
                found["other_environments"] = _contrast(problem.deal(purpose), arrays["fitness"])
            if self.study.spec.search.rank_by == "mean":  # Only means compare in pairs.
                found["rivals"] = self._rivals(driver, confirmed, rivals[:MAX_RIVALS])
        return found

    def _rivals(self, driver: Driver, confirmed: Finalists, rivals: Floats) -> dict[str, Any]:
        """Runners-up that are not shown to be `behind`. It stops at a batch that all are."""
        deal, compared = self.study.problem.deal(confirmed.purpose), 0
        close: list[dict[str, Any]] = []
        while len(batch := rivals[compared : compared + RIVALS]):
            if not self.study.affords(driver, len(batch) * self.lifetimes):
                break
            fitness = self._score(driver, confirmed, batch)
            gaps = deal.gain(confirmed.fitness[0, : self.lifetimes] - fitness).rows()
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

    def _score(self, driver: Driver, confirmed: Finalists, candidates: Floats) -> Floats:
        (arrays,) = driver.score([Unit(candidates, confirmed.purpose, range(self.lifetimes))])
        return arrays["fitness"]

    def _terms(self, driver: Driver, confirmed: Finalists) -> dict[str, Any]:
        """What the winner loses when one term takes its value in the next finalist."""
        winner, plain = confirmed.candidates[:2]
        moved = np.tile(winner, (len(self.space.terms), 1))
        np.fill_diagonal(moved, plain)
        differs = (moved != winner).any(axis=1)
        losses = np.zeros((len(moved), self.lifetimes))
        if differs.any():
            own = confirmed.fitness[0, : self.lifetimes]
            losses[differs] = own - self._score(driver, confirmed, moved[differs])
        worth = self.study.problem.deal(confirmed.purpose).gain(losses).rows()
        return {
            term: {"value": winner[at], "moved_to": plain[at], "worth": worth[at]}
            for at, term in enumerate(self.space.terms)
        }

    def _settings(self, driver: Driver, confirmed: Finalists) -> list[dict[str, Any]]:
        """The winning and the fitness-based reward, for learners a little unlike the winner's."""
        pair = np.array([confirmed.candidates[0], self.study.as_baseline(confirmed.candidates[0])])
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
        fitness = np.split(self._score(driver, confirmed, np.vstack(list(pairs))), len(changes))
        deal = self.study.problem.deal(confirmed.purpose)
        return [
            {"setting": key, "value": value, **_contrast(deal, both)}
            for (key, value), both in zip(changes, fitness, strict=True)
        ]

    def _environments(self, confirmed: Finalists) -> list[dict[str, Any]]:
        deal = self.study.problem.deal(confirmed.purpose)
        dealt = deal.environments(range(confirmed.fitness.shape[1]))
        pair = confirmed.fitness[[0, -1]]
        listed = list(self.study.environments.items())[:MAX_ENVIRONMENTS]
        return [
            {"environment": number, "name": name, **_contrast(deal.alone(at), pair[:, dealt == at])}
            for at, (number, name) in enumerate(listed)
            if at in dealt
        ]


def _contrast(deal: Deal, pair: Floats) -> Mapping[str, Any]:
    rows = deal.estimate(pair).rows() + deal.gain(pair[:1] - pair[1:]).rows()
    return dict(zip(("best", "baseline", "gain"), rows, strict=True))


def overstatement(chosen: dict[str, Any], confirmed: dict[str, Any]) -> dict[str, Any]:
    """The winner's score when chosen less its score when confirmed, which are independent."""
    excess = chosen["mean"] - confirmed["mean"]
    low = high = None
    if chosen["low"] is not None and confirmed["low"] is not None:
        below, above = (
            np.hypot(chosen[a] - chosen["mean"], confirmed[b] - confirmed["mean"])
            for a, b in (("low", "high"), ("high", "low"))
        )
        low, high = excess - below, excess + above
    return {"chosen": chosen, "mean": excess, "low": low, "high": high}
