"""What workflows ask of a scheduler, and how any scheduler answers a search."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from optreward.core.arrays import Arrays, Floats
from optreward.estimation.deals import Deal
from optreward.estimation.goals import Goal, Results
from optreward.estimation.intervals import NOTHING_MET, Met
from optreward.estimation.samples import Samples
from optreward.estimation.settings import FitnessSettings
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.problems.averages import Averaged
from optreward.problems.interface import Problem, Unit
from optreward.runs.folder import Folder
from optreward.searches.interface import Proposal, ProposesAhead, Scores, Search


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

    def score(self, problem: Problem, units: Sequence[Unit], each: int = 1) -> Iterator[Arrays]:
        """The results of `units` of any size, in order. One stands for `each` lifetimes."""
        raise NotImplementedError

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
        """Answer a search until it asks no more. `watch` is called before each round."""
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
        first = batches[0]
        if first.averaged:
            averaged = Averaged(problem, first.averaged, first.lifetimes)
            units = [averaged.unit(batch.candidates) for batch in batches]
            for arrays in self.to_tell(averaged, units, each=len(first.lifetimes)):
                self.meet(Samples(*arrays["fitness"][:, 0].T).ends)
                yield arrays["fitness"]
            return
        for arrays in self.to_tell(problem, units_of(batches, purpose, goal), each=1):
            fitness = arrays["fitness"]
            self.meet(fitness)
            yield goal.results(fitness, self.measures_of(arrays)) if goal else fitness

    def meet(self, fitness: ArrayLike) -> None:
        """Take note of what some lifetimes scored."""
        self.met = self.met.including(fitness)
        self.stated.refuse_outside(self.met)

    def meet_measures(self, measures: Mapping[str, ArrayLike]) -> None:
        for name, amounts in measures.items():
            self.met_measures[name] = self.met_measures.get(name, NOTHING_MET).including(amounts)

    def to_tell(self, problem: Problem, units: Sequence[Unit], each: int) -> Iterator[Arrays]:
        """What `score` gives, with fitness as a search is to see it."""
        return self.score(problem, units, each)
