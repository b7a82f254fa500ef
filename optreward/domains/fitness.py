"""Fitness as a user's function of a lifetime: of its counts of events, or of its whole history."""

from collections.abc import Callable
from typing import Annotated, Any, Self

import cloudpickle
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainSerializer, model_validator

from optreward.core.arrays import Floats, Integers
from optreward.core.errors import InputError, quote, suggest
from optreward.domains import namesakes
from optreward.domains.histories import Columns, TabularLegend
from optreward.domains.lifetime import Lifetime
from optreward.estimation.samples import MAX_AMOUNT
from optreward.estimation.settings import FitnessSettings
from optreward.usercode import loader, user_functions

Function = Annotated[Any, PlainSerializer(loader.name_of, when_used="json-unless-none")]


class Fitness(FitnessSettings):
    """The spec's `[fitness]` section."""

    counts: Function = Field(
        None,
        description="Your own fitness, as a function of each event's counts [lifetime, time bin].",
        examples=["my_file.py:name"],
    )
    history: Function = Field(
        None,
        description="Your own fitness, as a function of a DataFrame of one lifetime's steps. It"
        " is slower.",
        examples=["my_file.py:name"],
    )

    @model_validator(mode="after")
    def _one_function(self) -> Self:
        if self.counts is not None and self.history is not None:
            raise ValueError("fitness.counts and fitness.history are both set. Remove one.")
        for key, given in self.functions.items():
            if not (callable(given) or (isinstance(given, str) and loader.source_file(given))):
                raise ValueError(
                    f"fitness.{key} = {quote(given)} is not allowed: it should name a function, as "
                    "in my_file.py:name, or in Python be one."
                )
        return self

    @property
    def functions(self) -> dict[str, Any]:
        """The function that is set, if any, by its key."""
        given = {"counts": self.counts, "history": self.history}
        return {key: function for key, function in given.items() if function is not None}

    def check_score(self, lifetime: Lifetime) -> None:
        if lifetime.averaged and self.functions:
            raise InputError(
                f"fitness.{min(self.functions)} and lifetime.score = 'episodes' both say what "
                "fitness is. Use lifetime.score = 'life'."
            )

    def function(
        self, legend: Callable[[bool], Any], beside: loader.Neighbours | None
    ) -> "UserFitness | None":
        """`legend` is told whether states are needed. `beside` are the domain's modules."""
        for key, given in self.functions.items():
            return UserFitness(key, given, legend(key == "history"), beside)
        return None


class UserFitness:
    """A user's fitness function. It pickles by value, so that workers need no file of theirs."""

    def __init__(
        self, kind: str, given: Any, legend: TabularLegend, beside: loader.Neighbours | None
    ) -> None:
        self.key = f"fitness.{kind}"
        self.reads_history = kind == "history"
        self.legend = legend
        self.function = user_functions.UserFunction(
            self.key, given, beside if self.reads_history else None
        )
        self.name = self.function.name
        if beside and self.reads_history and not self.function.shares_classes:
            legend.states = namesakes.rebuilt(legend.states, self.function, beside)

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (UserFitness,), cloudpickle.dumps(vars(self))

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(cloudpickle.loads(pickled))

    def check(self, ends: Integers, worth: Floats) -> None:
        """Try a function of counts on made-up lifetimes, which must not affect one another."""
        lifetimes = 4 if len(ends) == 3 else 3  # So that the wrong axis gives the wrong shape.
        counts = 1 + np.random.default_rng(0).poisson(9, (lifetimes, len(ends), len(worth)))
        together = self._of_counts(counts, ends, worth)
        alone = [self._of_counts(each[None], ends, worth)[0] for each in counts]
        if not np.allclose(together, alone, equal_nan=True):
            raise InputError(
                f"{self.name} gives a lifetime another fitness when it comes with others. Its "
                "arrays are [lifetime, time bin]: reduce them along axis=1 only."
            )

    def of_counts(self, counts: NDArray[Any], ends: Integers, worth: Floats) -> Floats:
        """From `counts[lifetime, time bin, event]`, and the step that `ends` each bin."""
        return self._finite(self._of_counts(counts, ends, worth))

    def of_history(self, history: Columns) -> float:
        return float(self._finite(self._call(self.legend.frame(history), (), "one number")))

    def _of_counts(self, counts: NDArray[Any], ends: Integers, worth: Floats) -> Floats:
        # Floats, since a product of counts soon overflows an integer.
        by_event = counts.transpose(2, 0, 1).astype(float, order="C")
        named = dict(zip(self.legend.events, by_event, strict=False))
        named["fitness"] = sum(map(np.multiply, worth, by_event), np.zeros(counts.shape[:2]))
        named["step"] = np.broadcast_to(ends, counts.shape[:2])
        wanted = "a number for each lifetime. Its arrays are [lifetime, time bin]: sum with axis=1"
        return self._call(named, (len(counts),), wanted)

    def _call(self, argument: Any, shape: tuple[int, ...], wanted: str) -> Floats:
        try:
            with np.errstate(all="ignore"):
                found = np.asarray(self.function(argument))
        except Exception as error:
            mend = f". {suggest(error.args[0], argument)}" if _is_missing_name(error) else ""
            line = loader.line_of(error, self.function.file)
            raise InputError(f"{self.name} raised {error!r}{line}{mend}") from error
        if found.dtype.kind not in "biuf" or found.shape != shape:
            gave = f"the shape {found.shape}" if found.ndim else quote(found.item())
            raise InputError(f"{self.name} gave {gave}. It must give {wanted}.")
        return np.asarray(found + 0.0, float)

    def _finite(self, fitness: Floats) -> Floats:
        bad = fitness[~(abs(fitness) <= MAX_AMOUNT)]
        if len(bad):
            raise InputError(
                f"{self.name} gave {bad[0]} for a lifetime. It must be finite, also where an "
                f"event never happens, and within the limit of +-{MAX_AMOUNT:g}."
            )
        return fitness


def _is_missing_name(error: Exception) -> bool:
    return isinstance(error, KeyError) and len(error.args) == 1 and isinstance(error.args[0], str)
