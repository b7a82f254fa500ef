"""The first half of a search: choosing the winner and the baselines, within the budget."""

import copy
import logging
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optreward.api import finalists
from optreward.api.driver import Driver
from optreward.api.study import Study
from optreward.core.errors import RunError, refuse_past
from optreward.core.estimates import Estimates, Floats
from optreward.rewards.settings import RewardSettings
from optreward.rewards.space import MAX_SETTINGS
from optreward.runs.folder import Folder
from optreward.searches.generations import Generations
from optreward.searches.interface import Audit, Scores, Search

PURPOSE = "choose"
KEPT = 64
DIVERGED = "its values overflowed. Use smaller rewards or q_init, or a gamma below 1."


class Choice(NamedTuple):
    """What is kept of a search, whose grid may be too large to hold on to."""

    candidates: Floats  # the best few, in order
    merits: Estimates
    baselines: dict[str, Floats]
    searched: int
    skipped: int
    diverged: int
    audit: Audit | None


class Chooser:
    def __init__(self, study: Study, reserved: int) -> None:
        """Plan the searches, leaving `reserved` lifetimes of the budget, besides confirmation."""
        self.study = study
        space, method = study.spec.space, study.spec.search
        _warn_if_unread(study.spec.reward, method.reads, method.method)
        deal = study.deal(PURPOSE)
        self.space = copy.copy(space)
        self.space.choices = method.choices(space)
        combinations = math.prod(map(len, self.space.choices.values()))
        refuse_past(MAX_SETTINGS, combinations, "The baselines' learner settings", "Search fewer.")
        self.lists = study.baselines(self.space)
        self.confirming = (1 + len(self.lists)) * method.confirm

        left = None if study.allowance is None else study.allowance - self.confirming
        self.searches = {}
        for name, candidates in self.lists.items():
            if len(candidates) > 1:
                self.searches[name] = method.among(candidates, deal, left and left // 12)
                left = left and left - (left // 12 or 1)
        rest = left and left - min(reserved, left // 10)
        self.searches["best"] = method.start(space, deal, rest)

    @property
    def planned(self) -> int:
        return self.confirming + sum(search.planned for search in self.searches.values())

    def choose(self, folder: Folder, driver: Driver) -> Choice:
        """Run the searches, and write the tables candidates, progress and lineage."""
        picks = {name: candidates[0] for name, candidates in self.lists.items()}
        for name in list(self.searches):
            search = self.searches.pop(name)
            found = driver.drive(search, PURPOSE, _lineage_keeper(search, folder))
            picks[name] = found.candidates[next(iter(found.ranking), 0)]
        self._write(folder, found)
        if not len(found.ranking):
            raise RunError(f"The learner diverged under every candidate: {DIVERGED}")
        best = found.ranking[:KEPT]
        return Choice(
            found.candidates[best],
            found.standings.merit.take(best),
            {name: picks[name] for name in self.lists},
            len(found.candidates),
            found.skipped,
            len(found.candidates) - len(found.ranking),
            found.audit,
        )

    def _write(self, folder: Folder, found: Scores) -> None:
        rank = np.full(len(found.candidates), np.nan)
        rank[found.ranking] = np.arange(1, len(found.ranking) + 1)
        table = finalists.scored(self.study.spec.space, found.candidates, found.standings)
        folder.write_table("candidates", {**table, "rank": rank})
        spent, means = np.reshape(found.progress, (-1, 2)).T
        steps = spent.astype(np.int64) * self.study.problem.steps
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
    usual = RewardSettings.parse("reward", {})
    if [getattr(reward, key) != getattr(usual, key) for key in (unread, read)] == [True, False]:
        logging.getLogger(__name__).warning(
            "search.method = %r searches reward.%s, so reward.%s has no effect.",
            method,
            read,
            unread,
        )
