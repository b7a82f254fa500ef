"""A trainer that the user runs by hand, through `ask` and `tell`.

Each `ask` runs the search from its start on the stored results, until it needs one that is missing.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np

from optreward.core.errors import RunError
from optreward.core.hashes import short_hash
from optreward.estimation.goals import Results
from optreward.execution.ending import NoLeader
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.execution.scheduling import Scheduling, units_of
from optreward.kinds.trainer.attempts import Training
from optreward.kinds.trainer.early_stop import NO_BAR, Stopping
from optreward.kinds.trainer.scheduler import TrainerScheduler
from optreward.kinds.trainer.settings import Trainer
from optreward.kinds.trainer.supply import Supply
from optreward.problems.interface import Problem, Unit
from optreward.runs.requests import Request, Requests
from optreward.runs.trainings import Trainings
from optreward.searches.interface import Proposal, Scores, Search
from optreward.searches.trials import TrialSearch

MOST_TIMES = 2  # that one id is handed out, after which another takes its place


class Waiting(Exception):
    """The run cannot go on before it is told more."""

    def __init__(self, run: Path, requests: Sequence[Request], are_repeats: bool) -> None:
        super().__init__()
        self.run = run
        self.requests = requests
        self.are_repeats = are_repeats


class Desk(Supply):
    """It trains nothing, and hands out up to `most` trainings instead."""

    def __init__(
        self,
        executor: Executor,
        meter: Meter,
        store: Trainings,
        trainer: Trainer,
        most: int,
        steps: int,
    ) -> None:
        super().__init__(executor, meter, store, trainer)
        self.most = most
        self.steps = steps
        self._planned = meter.planned
        self.requests = Requests.of(store.run)
        self._latest = {request.key: request for request in self.requests.trainings}

    def has_started(self, key: str) -> bool:
        return key in self._latest

    def has_result(self, key: str) -> bool:
        """What is told after `finish` must not change which leader is being confirmed."""
        record = self.store.by_key.get(key)
        return record is not None and record["number"] < self.ending.results

    def train(self, trainings: Mapping[str, Training], stopping: Stopping) -> None:
        if not all(map(self.has_result, trainings)):
            self.ending.check()
        missing = {key: each for key, each in trainings.items() if key not in self.store.by_key}
        if not missing:
            return
        later = {key: wanted.training for key, wanted in (self.foreseen | self.spare).items()}
        new = [each for key, each in (missing | later).items() if not self.has_started(key)]
        if new:
            handed = [self._request(training) for training in new[: self.most]]
        else:
            overdue = sorted(missing, key=self._times_handed_out)
            handed = [self._repeat(missing[key]) for key in overdue[: self.most]]
        self.requests.save(self.store.run)
        self.meter.reach(len(self.store.by_key) * self.steps, of=self._planned)
        raise Waiting(self.store.run, handed, are_repeats=not new)

    def _request(self, training: Training) -> Request:
        request = Request(
            id=len(self.requests.trainings) + 1,
            key=training.key,
            purpose=training.purpose,
            lifetime=training.lifetime,
            seed=training.seed,
            candidate=training.candidate,
        )
        self.requests.trainings.append(request)
        return request

    def _times_handed_out(self, key: str) -> int:
        return sum(request.times for request in self.requests.trainings if request.key == key)

    def _repeat(self, training: Training) -> Request:
        """A result that is slow cannot be told from one that will never come."""
        request = self._latest[training.key]
        if request.times == MOST_TIMES:
            return self._request(training)
        request.times += 1
        return request

    def stop(self, reason: str) -> NoReturn:
        raise RunError(
            f"{reason} A result without a fitness counts as a failure. If one has a fitness after "
            "all, tell it again."
        )


class ByHandScheduler(TrainerScheduler):
    supply: Desk

    def drive(
        self,
        problem: Problem,
        search: Search,
        purpose: str,
        watch: Callable[[], None] | None = None,
    ) -> Scores:
        if isinstance(search, TrialSearch):
            self._last_searched = problem
            if not self._bring_up_to_date(problem, search, purpose):
                self.ending.has_cut = True
                if found := search.so_far([]):
                    return found
                raise NoLeader
            return Scheduling.drive(self, problem, search, purpose, watch)
        return super().drive(problem, search, purpose, watch)

    def _bring_up_to_date(self, problem: Problem, search: TrialSearch, purpose: str) -> bool:
        """Such a search proposes as many as are asked for, from whatever has been told so far.

        Failures are tried again only once all its trials are in. Gives False if it is cut short.
        """
        space = search.box.space
        name = short_hash(repr((space.columns, space.bounds, space.choices)).encode())
        noted = self.supply.requests.trials.setdefault(name, [])
        trials = [
            Proposal(
                np.array([each["candidate"]]), range(each["first"], each["first"] + search.each)
            )
            for each in noted[: search.limit]
        ]
        goal = search.deal.goal
        results = [self._first_results(problem, search, trial, purpose) for trial in trials]
        if len(trials) == search.limit and all(told is not None for told in results):
            search.go_on_from(trials, list(self.results_of(problem, trials, purpose, goal)))
            return True
        if self.ending.is_asked:
            ended = [each for each, told in zip(trials, results, strict=True) if told is not None]
            if ended:
                search.go_on_from(ended, list(self.results_of(problem, ended, purpose, goal)))
            return False

        search.go_on_from(trials, results)
        waiting = self.first_trainings(problem, units_of(search.pending, purpose, goal))
        wanted = self.supply.most - sum(not self.supply.has_started(key) for key in waiting)
        while wanted > 0:
            size = min(-(-wanted // search.each), search.batch_size())
            if not (proposals := search.propose(size)):
                break
            for proposal in proposals:
                first = proposal.lifetimes.start
                noted += [
                    {"candidate": row.tolist(), "first": first} for row in proposal.candidates
                ]
                wanted -= len(proposal.candidates) * search.each
        waiting = self.first_trainings(problem, units_of(search.pending, purpose, goal))
        self.supply.train(waiting, NO_BAR)
        if trials:  # It has run out of candidates, and those that it had are still to be counted.
            list(self.results_of(problem, trials, purpose, goal))
        return True

    def _first_results(
        self, problem: Problem, search: TrialSearch, trial: Proposal, purpose: str
    ) -> Results | None:
        """None unless each of its lifetimes has been told."""
        firsts = self.first_trainings(problem, [Unit(trial.candidates, purpose, trial.lifetimes)])
        if not all(map(self.supply.has_result, firsts)):
            return None
        return self.first_results(list(firsts.values()), search.deal.goal)
