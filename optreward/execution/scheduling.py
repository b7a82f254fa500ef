"""What workflows ask of a scheduler, and how any scheduler answers a search."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from optreward.core.arrays import Arrays, Floats
from optreward.estimation.deals import Deal
from optreward.estimation.goals import Goal, Results
from optreward.estimation.intervals import NOTHING_MET, Met
from optreward.estimation.settings import FitnessSettings
from optreward.execution.ending import CutShort, Ending
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.problems.interface import Problem, Unit
from optreward.runs.folder import Folder
from optreward.searches.interface import Arrived, Proposal, ProposesAhead, Scores, Search


def units_of(batches: Sequence[Proposal], purpose: str, goal: Goal | None) -> list[Unit]:
    measured = goal is not None
    return [
        Unit(batch.candidates, purpose, batch.lifetimes, measured=measured) for batch in batches
    ]


class Scheduling:
    def __init__(self, executor: Executor, meter: Meter) -> None:
        self.executor = executor
        self.meter = meter
        self.lifetimes = 0
        """The number behind all results so far, whether simulated now or recalled."""
        self.steps = 0
        self.met = NOTHING_MET
        """The range of fitness that lifetimes have shown."""
        self.stated = FitnessSettings()
        """The range that they must keep to."""
        self.met_measures: dict[str, Met] = {}
        self.ending = Ending()
        self.variant = ""
        """Keeps the results that follow apart from those of another attempt's problems."""
        self.forgone = 0
        """The lifetimes of the run's limit that a search which was cut short left unused."""

    def score(self, problem: Problem, units: Sequence[Unit]) -> Iterator[Arrays]:
        """The results of `units` of any size, in order."""
        raise NotImplementedError

    def arrived(self, goal: Goal | None) -> list[Arrived]:
        """What is known of the units that `score` has been given and has not yet answered."""
        raise NotImplementedError

    def give_up_the_round(self, goal: Goal | None) -> list[Arrived]:
        """Stop its work. Gives all that is known of it, which now counts among the run's."""
        raise NotImplementedError

    def failures(self) -> dict[str, Any]:
        """What a run's status says of the lifetimes that have failed so far."""
        return {}

    def prefers_digests(self, units: Sequence[Unit]) -> bool:
        """Whether the driver would fall behind if it were given each of these lifetimes."""
        return False

    def measures_of(self, arrays: Arrays) -> dict[str, Floats]:
        """By name, [candidate, lifetime], from the results of a measured or a detailed unit."""
        raise NotImplementedError

    def foresee(self, problem: Problem, units: Sequence[Unit], spare: bool = False) -> None:
        """These will be asked for later. `spare` ones only fill time that would be idle."""

    def flush(self) -> None:
        """Store every result that has arrived."""

    def review(self, found: Scores, deal: Deal) -> tuple[Scores, dict[str, Any]]:
        """A search's scores with any failed lifetimes accounted for, and more columns for them."""
        return found, {}

    def blame_failures(self) -> None:
        """The run has no winner with a fitness. Raise a RunError, if failures are the cause."""

    def finish(self, folder: Folder) -> dict[str, Any]:
        """Write its last files, and give what it adds to the summary."""
        self.flush()
        return {"steps": self.steps}

    def drive(
        self,
        problem: Problem,
        search: Search,
        purpose: str,
        watch: Callable[[], None] | None = None,
    ) -> Scores:
        """Answer a search until it asks no more, or is cut short.

        It is never cut short before it has a leader. `watch` is called before each round.
        """

        def has_a_leader() -> bool:
            found = self.so_far(search)
            return found is not None and len(found.ranking) > 0

        try:
            with self.ending.cuttable(has_a_leader):
                return self._answered(problem, search, purpose, watch)
        except CutShort:
            self.ending.has_cut = True
            found = search.so_far(self.give_up_the_round(search.deal.goal))
            assert found is not None
            return found

    def so_far(self, search: Search) -> Scores | None:
        """The scores of the search that is being answered."""
        return search.so_far(self.arrived(search.deal.goal))

    def _answered(
        self, problem: Problem, search: Search, purpose: str, watch: Callable[[], None] | None
    ) -> Scores:
        planned = search.planned
        while True:
            batches = list(search.ask())
            self.meter.expect((search.planned - planned) * problem.steps)
            planned = search.planned
            if not batches:
                return search.scores()
            if watch:
                watch()
            if isinstance(search, ProposesAhead):
                self.foresee(problem, units_of(search.pending, purpose, search.deal.goal))
            results = self.results_of(problem, batches, purpose, search.deal.goal)
            for batch, told in zip(batches, results, strict=True):
                search.tell(batch, told)

    def results_of(
        self, problem: Problem, batches: Sequence[Proposal], purpose: str, goal: Goal | None
    ) -> Iterator[Results]:
        """Those of one round, as a search is told them."""
        units = units_of(batches, purpose, goal)
        digest = batches[0].digest and batches[0].digest(problem)
        if digest and (not digest.is_optional or self.prefers_digests(units)):
            for arrays in self.score(digest, [digest.unit(batch.candidates) for batch in batches]):
                self.meet(digest.ends_in(arrays["fitness"]))
                yield arrays["fitness"]
            return
        for arrays in self.to_tell(problem, units):
            self.meet(arrays["fitness"])
            yield self.as_results(arrays, goal)

    def as_results(self, arrays: Arrays, goal: Goal | None) -> Results:
        fitness = arrays["fitness"]
        return goal.results(fitness, self.measures_of(arrays)) if goal else fitness

    def meet(self, fitness: ArrayLike) -> None:
        """Take note of what some lifetimes scored."""
        self.met = self.met.including(fitness)
        self.stated.refuse_outside(self.met)

    def meet_measures(self, measures: Mapping[str, ArrayLike]) -> None:
        for name, amounts in measures.items():
            self.met_measures[name] = self.met_measures.get(name, NOTHING_MET).including(amounts)

    def to_tell(self, problem: Problem, units: Sequence[Unit]) -> Iterator[Arrays]:
        """What `score` gives, with fitness as a search is to see it."""
        return self.score(problem, units)
