"""The first step of a search: choosing the winner and the controls, within the budget."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from optreward.core.errors import RunError
from optreward.core.estimates import Estimates, Floats
from optreward.kinds.interface import Experiment
from optreward.rewards.settings import RewardSettings
from optreward.runs.folder import Folder
from optreward.searches.generations import Generations
from optreward.searches.interface import Scores, Search
from optreward.workflows import finalists
from optreward.workflows.scoring import Scoring, allowance

PURPOSE = "choose"
KEPT = 64
DIVERGED = "its values blew up. Use smaller rewards, q_init or learning rates, or a gamma below 1."


class Choice(NamedTuple):
    """What is kept of a search, whose grid may be too large to hold on to."""

    experiment: Experiment
    """Whose rows the next fields are. A winner that has terms of its own brings another."""
    candidates: Floats  # the best few, in order
    merits: Estimates
    controls: dict[str, Floats]
    summary: dict[str, Any]
    importance: Mapping[str, float] | None
    front: Floats | None
    """Rows of the experiment that was searched."""


class Chooser:
    def __init__(self, experiment: Experiment, reserved: int) -> None:
        """Plan the searches, leaving `reserved` lifetimes of the budget, besides confirmation."""
        self.experiment, method, space = experiment, experiment.search, experiment.space
        _warn_if_unread(experiment.spec.sections["reward"], method.reads, method.method)
        deal = experiment.deal(PURPOSE)
        self.contests = experiment.contests(PURPOSE)
        self.confirming = (1 + len(self.contests)) * method.confirm

        most = allowance(experiment)
        left = None if most is None else most - self.confirming
        self.searches = {}
        for name, contest in self.contests.items():
            if contest.begin:
                share = left and left * contest.shares // 12
                self.searches[name] = contest.begin(share)
                left = left and left - (share or 1)
        rest = left and left - min(reserved, left // 10)
        self.searches["best"] = method.begin(space, deal, rest)

    @property
    def planned(self) -> int:
        return self.confirming + sum(search.planned for search in self.searches.values())

    def choose(self, scoring: Scoring) -> Choice:
        """Run the searches, and write the tables candidates, progress and lineage."""
        scoring.meter.begin("choosing")
        experiment, folder = self.experiment, scoring.folder
        picks: dict[str, Any] = {name: contest.only for name, contest in self.contests.items()}
        for name in list(self.searches):
            search, contest = self.searches.pop(name), self.contests.get(name)
            keeper = None if contest else _lineage_keeper(search, folder)
            found = scoring.scheduler.drive(
                (contest or experiment).problem, search, PURPOSE, keeper
            )
            if contest:
                picks[name] = found.candidates[next(iter(found.ranking), 0)]
        found, more = scoring.scheduler.review(found, experiment.deal(PURPOSE))
        self._write(folder, found, more)
        if not len(found.ranking):
            scoring.scheduler.blame_failures()
            raise RunError(f"The learner diverged under every candidate: {DIVERGED}")
        experiment, best, controls = experiment.lined_up(
            found.candidates[found.ranking[:KEPT]], picks
        )
        if experiment is not self.experiment:
            folder.note(terms=experiment.space.terms)
        summary = {
            "searched": len(found.candidates),
            "skipped": found.skipped,
            "diverged": len(found.candidates) - len(found.ranking),
            "audit": found.audit and found.audit._asdict(),
        }
        merits = found.standings.merit.take(found.ranking[:KEPT])
        named = dict(zip(picks, controls, strict=True))
        return Choice(experiment, best, merits, named, summary, found.importance, found.front)

    def _write(self, folder: Folder, found: Scores, more: Mapping[str, Any]) -> None:
        rank = np.full(len(found.candidates), np.nan)
        rank[found.ranking] = np.arange(1, len(found.ranking) + 1)
        table = finalists.scored(self.experiment.space, found.candidates, found.standings)
        folder.write_table("candidates", {**table, **more, "rank": rank})
        spent, means = np.reshape(found.progress, (-1, 2)).T
        steps = spent.astype(np.int64) * self.experiment.problem.steps
        folder.write_table("progress", {"steps": steps, "fitness": means})
        if found.lineage is not None:
            folder.write_table("lineage", found.lineage)


def _lineage_keeper(search: Search, folder: Folder) -> Callable[[], None]:
    """Writes the lineage so far for `analyse`, seldom enough to take 2% of the time."""
    due = 0.0

    def keep() -> None:
        nonlocal due
        began = time.monotonic()
        if isinstance(search, Generations) and began >= due:
            if lineage := search.breeder.lineage():
                folder.write_table("lineage", lineage)
            due = began + 50 * (time.monotonic() - began)

    return keep


def _warn_if_unread(reward: RewardSettings, read: str, method: str) -> None:
    unread = "bounds" if read == "values" else "values"
    usual = RewardSettings.parse("reward", reward.usual)
    if [getattr(reward, key) != getattr(usual, key) for key in (unread, read)] == [True, False]:
        logging.getLogger(__name__).warning(
            "search.method = %r searches reward.%s, so reward.%s has no effect. To search that, "
            "set search.method = %r.",
            method,
            read,
            unread,
            "cma" if unread == "bounds" else "race",
        )
