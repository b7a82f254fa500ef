"""A simulator's rows, and its methods run on them in Python, where a fault has a line."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.compiler import gatherer, random_stream
from optreward.compiler.methods import Methods
from optreward.compiler.python_copy import Fields, Numbered, flattened
from optreward.core.errors import InputError, quote
from optreward.core.settings import MAX_VALUE
from optreward.simulators import declarations
from optreward.simulators.dynamics import DRAW, GOES_ON, RESET, STEP, TERMINATED, Rows, Spaces
from optreward.simulators.interface import Simulator
from optreward.simulators.labels import label_bits

METHODS = "draw_environment", "reset", "step", "observe", "variables"
METHOD_OF = {DRAW: "draw_environment", RESET: "reset", STEP: "step"}


def gather(simulator: Simulator, labelled: bool) -> gatherer.Gathered:
    """The methods that are run, with all that they use."""
    methods = [*METHODS, "labels"] if labelled else METHODS
    return gatherer.Gathered(simulator, methods, declarations.of(simulator).title)


def record_of_floats(names: list[str]) -> np.dtype[Any]:
    return np.dtype([(name, "f8") for name in names], align=True)


class InterpretedSimulator:
    """A row's `state` has these fields.

    - `now` is the simulator's state, and `before` a copy from before the last compiled call.
    - `variables` are those that formulas may read.
    - `labels` has the bits of the last step's labels. It is there only if it is `labelled`.
    - `stream` is the random stream.
    """

    def __init__(self, simulator: Simulator, gathered: gatherer.Gathered, labelled: bool) -> None:
        declared = declarations.of(simulator)
        self.title = declared.title
        self.terms = declared.names("terms")
        self.events = declared.names("events")
        self.fields = declared.state("state")
        self.variables: list[str] = []
        self.labelled = labelled
        self.methods = gathered.methods
        self.code = Methods(self.title, gathered.methods, gathered.files)

        # What is not declared is found by a first call, after which a row needs more room.
        self._lay_out(declarations.spaces_of(simulator, 0))
        if simulator.observations is None:
            rows = self._drawn_row()
            self._call(rows, RESET, 0, 0)
            self._lay_out(declarations.spaces_of(simulator, len(self._observation(rows))))
        if type(simulator).variables is not Simulator.variables:
            rows = self._drawn_row()
            self.interpret(rows, RESET, 0, 0)
            self.variables = list(self._variables(rows))
            self._lay_out(self.spaces)

    def _lay_out(self, spaces: Spaces) -> None:
        fields: list[Any] = [("now", self.fields), ("before", self.fields)]
        fields.append(("variables", "f8", (len(self.variables),)))
        if self.labelled:
            fields.append(("labels", "i8"))
        fields.append(("stream", "u8"))
        self.spaces = spaces
        self.row = spaces.row(len(self.terms) + len(self.events), np.dtype(fields, align=True))

    def _drawn_row(self) -> Rows:
        rows = np.zeros(1, self.row)
        self.interpret(rows, DRAW, 0, 0)
        return rows

    def amounts(self, rows: Rows) -> tuple[NDArray[np.void], NDArray[np.void]]:
        """The terms and the events in an array of one row, each as an array of one record."""
        numbers = rows["amounts"][0]
        count = len(self.terms)
        terms = np.ndarray(1, record_of_floats(self.terms), numbers[:count])
        events = np.ndarray(1, record_of_floats(self.events), numbers[count:])
        return terms, events

    def interpret(self, rows: Rows, request: int, key: int, age: int) -> int:
        """Do in Python, to an array of one row, what the compiled function does."""
        status = self._call(rows, request, key, age)
        if request == DRAW:
            return status
        if request == STEP and self.labelled:
            with self._blamed("labels"):
                rows["state"]["labels"] = label_bits(self.code.in_python.labels(_state_in(rows)))
        observation = self._observation(rows)
        self._check_observation(observation)
        rows["observation"] = observation
        if self.variables:
            variables = self._variables(rows)
            if list(variables) != self.variables:
                raise InputError(
                    f"{self._at('variables')}: variables gave the names {quote(list(variables))}, "
                    f"after {quote(self.variables)}. They must always be the same, in one order."
                )
            rows["state"]["variables"] = list(variables.values())
        return status

    def _at(self, method: str) -> str:
        return f"{self.title}, at {self.code.place_of(method)}"

    @contextmanager
    def _blamed(self, method: str) -> Iterator[None]:
        """Turn an error into one that names the user's line."""
        try:
            with np.errstate(divide="raise", invalid="raise", over="ignore"):
                yield
        except Exception as error:
            raise self.code.raised(error, method) from None

    def _call(self, rows: Rows, request: int, key: int, age: int) -> int:
        """Call the method for a request. Gives the status."""
        stream = np.zeros(1, np.uint64)
        random_stream.start(stream, np.uint64(key), age + 1 if request == STEP else age)
        random = random_stream.Random(stream)
        with self._blamed(METHOD_OF[request]):
            if request == STEP:
                return self._step(rows, random)
            getattr(self.code.in_python, METHOD_OF[request])(_state_in(rows), random)
            return GOES_ON

    def _step(self, rows: Rows, random: random_stream.Random) -> int:
        action = rows["action"][0].copy()
        if self.spaces.limits is None:
            action = Numbered(action[0], "action", "the place of the action in `actions`, from 0")
        rows["amounts"] = 0
        terms, events = self.amounts(rows)
        terminated = self.code.in_python.step(
            _state_in(rows), action, Fields("terms", terms), Fields("events", events), random
        )
        if not (terminated is None or isinstance(terminated, bool | np.bool_)):
            raise TypeError(
                f"step gave {quote(terminated)}. It must give only whether the episode has "
                "terminated, and set what is paid in `terms`"
            )
        return TERMINATED if terminated else GOES_ON

    def _observation(self, rows: Rows) -> list[float]:
        with self._blamed("observe"):
            return flattened("observe", self.code.in_python.observe(_state_in(rows)))

    def _check_observation(self, observation: list[float]) -> None:
        if len(observation) != len(self.spaces.names) or not observation:
            raise InputError(
                f"{self._at('observe')}: observe gave {len(observation)} number(s), where "
                f"{len(self.spaces.names) or 'some'} were expected. It must always give as many, "
                "and one for each of `observations` if that is declared."
            )
        for name, number in zip(self.spaces.names, observation, strict=True):
            if not abs(number) <= MAX_VALUE:
                raise InputError(
                    f"{self._at('observe')}: observe gave {number} for {name}. It must be finite, "
                    f"and within +-{MAX_VALUE:g}."
                )

    def _variables(self, rows: Rows) -> dict[str, float]:
        with self._blamed("variables"):
            given = self.code.in_python.variables(_state_in(rows))
            is_named = isinstance(given, dict) and all(isinstance(name, str) for name in given)
            if not (is_named and np.isfinite(np.array([*given.values(), 0], float)).all()):
                raise TypeError(
                    f"variables gave {quote(given)}. It must give finite numbers by name, as in "
                    '{"energy": 3.0}'
                )
        return dict(given)


def _state_in(rows: Rows) -> Fields:
    return Fields("state", rows["state"]["now"])
