"""A simulator as the dynamics that learners step."""

import functools
from collections.abc import Collection
from typing import Any, NoReturn

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from optreward.compiler import gatherer, random_stream
from optreward.compiler.cache_key import CacheKey
from optreward.compiler.methods import Methods
from optreward.compiler.provenance import Provenance
from optreward.compiler.python_copy import Fields, Numbered, flattened
from optreward.core.arrays import Arrays
from optreward.core.errors import InputError, quote
from optreward.core.settings import MAX_VALUE
from optreward.numerics.kernels import Callback
from optreward.simulators import declarations, dynamics, entry_point, trial
from optreward.simulators.dynamics import DRAW, FAILED, GOES_ON, RESET, STEP, TERMINATED
from optreward.simulators.interface import Simulator
from optreward.usercode import fingerprints

METHODS = "draw_environment", "reset", "step", "observe", "variables"

_WAY_OUT = "For any Python, write a Gymnasium environment."
_ACTION = "action", "the place of the action in `actions`, from 0"
_COMPILED: dict[CacheKey, Callback] = {}


class CompiledSimulator:
    """A row's state is the simulator's, a copy from before the last call, its variables, and a
    random stream."""

    effort = 20

    def __init__(self, simulator: Simulator) -> None:
        declared = declarations.of(simulator)
        self.title = declared.title
        self.terms = declared.names("terms")
        self.events = declared.names("events")
        self._own, self.variables = declared.state("state"), list[str]()
        gathered = gatherer.Gathered(simulator, METHODS, self.title)
        self.methods, self.files = gathered.methods, gathered.files
        self.code = Methods(self.title, self.methods, self.files)
        self._lay_out(declarations.spaces_of(simulator, 0))
        if simulator.observations is None:
            rows = np.zeros(1, self.row)
            self.interpret(rows, DRAW, 0, 0)
            self._lay_out(declarations.spaces_of(simulator, len(self._run(rows, RESET, 0, 0)[1])))
        if type(simulator).variables is not Simulator.variables:
            rows = np.zeros(1, self.row)
            for request in (DRAW, RESET):
                self.interpret(rows, request, 0, 0)
            self.variables = list(self._variables(rows))
            self._lay_out(self.spaces)
        self.version = fingerprints.of_function([self.methods, self._layout()], gatherer.__name__)
        self.provenance = Provenance(gathered)
        self._compiled_layout = self._layout() | {"variable_names": tuple(self.variables)}
        self._key = self.provenance.key.joined(self._compiled_layout)

    def _lay_out(self, spaces: dynamics.Spaces) -> None:
        fields = [("now", self._own), ("before", self._own)]
        more = [("variables", "f8", (len(self.variables),)), ("stream", "u8")]
        self.spaces, self._state = spaces, np.dtype([*fields, *more], align=True)
        self.row = spaces.row(len(self.terms) + len(self.events), self._state)

    def _layout(self) -> dict[str, Any]:
        at = {name: field[1] for name, field in (self.row.fields or {}).items()}
        return {
            "state": self._state["now"],
            "terms": _floats(self.terms),
            "events": _floats(self.events),
            "state_at": at["state"],
            "stream_at": at["state"] + self._state.itemsize - 8,
            "variables_at": at["state"] + self._state.itemsize - 8 * (1 + len(self.variables)),
            "variables": len(self.variables),
            "terms_at": at["amounts"],
            "events_at": at["amounts"] + 8 * len(self.terms),
            "observation_at": at["observation"],
            "amounts": len(self.terms) + len(self.events),
            "continuous": self.spaces.limits is not None,
            "action_size": self.row["action"].shape[0],
            "size": len(self.spaces.names),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (CompiledSimulator,), cloudpickle.dumps(vars(self))

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(cloudpickle.loads(pickled))

    @property
    def address(self) -> int:
        if self._key not in _COMPILED:
            try:
                callback = entry_point.compiled(self.code, self._compiled_layout, self._key)
            except Exception as error:
                raise self.code.not_compiled(error, "step", _WAY_OUT) from None
            _COMPILED.setdefault(self._key, callback)
        return _COMPILED[self._key].address

    def open(self, rows: NDArray[np.void], saved: Arrays | None) -> "_Session":
        return _Session(self, rows)

    def interpret(self, rows: NDArray[np.void], request: int, key: int, age: int) -> int:
        """Do in Python, to an array of one row, what the compiled function does."""
        status, seen = self._run(rows, request, key, age)
        if request == DRAW:
            return status
        if len(seen) != len(self.spaces.names) or not seen:
            raise InputError(
                f"{self._at('observe')}: observe gave {len(seen)} number(s), where "
                f"{len(self.spaces.names) or 'some'} were expected. It must always give as many, "
                "and one for each of `observations` if that is declared."
            )
        for name, number in zip(self.spaces.names, seen, strict=True):
            if not abs(number) <= MAX_VALUE:
                raise InputError(
                    f"{self._at('observe')}: observe gave {number} for {name}. It must be finite, "
                    f"and within +-{MAX_VALUE:g}."
                )
        rows["observation"] = seen
        if self.variables:
            if list(variables := self._variables(rows)) != self.variables:
                raise InputError(
                    f"{self._at('variables')}: variables gave the names {quote(list(variables))}, "
                    f"after {quote(self.variables)}. They must always be the same, in one order."
                )
            rows["state"]["variables"] = list(variables.values())
        return status

    def _at(self, method: str) -> str:
        return f"{self.title}, at {self.code.place_of(method)}"

    def _variables(self, rows: Any) -> dict[str, float]:
        try:
            given = self.code.in_python.variables(Fields("state", rows["state"]["now"]))
            named = isinstance(given, dict) and all(isinstance(name, str) for name in given)
            if not (named and np.isfinite(np.array([*given.values(), 0], float)).all()):
                raise TypeError(
                    f"variables gave {quote(given)}. It must give finite numbers by name, as in "
                    '{"energy": 3.0}'
                )
        except Exception as error:
            raise self.code.raised(error, "variables") from None
        return dict(given)

    def amounts(self, rows: Any) -> list[NDArray[np.void]]:
        """The terms and the events in an array of one row, each as an array of one record."""
        numbers, count = rows["amounts"][0], len(self.terms)
        return [
            np.ndarray(1, _floats(self.terms), numbers[:count]),
            np.ndarray(1, _floats(self.events), numbers[count:]),
        ]

    def _run(self, rows: Any, request: int, key: int, age: int) -> tuple[int, list[float]]:
        """Gives the status, and what is then observed."""
        methods, stream, ended = self.code.in_python, np.zeros(1, np.uint64), None
        random_stream.start(stream, np.uint64(key), age + (request == STEP))
        state, random = Fields("state", rows["state"]["now"]), random_stream.Random(stream)
        method = trial.METHOD_OF[request]
        try:
            with np.errstate(divide="raise", invalid="raise", over="ignore"):
                if request == DRAW:
                    methods.draw_environment(state, random)
                    return GOES_ON, []
                if request == RESET:
                    methods.reset(state, random)
                else:
                    action = rows["action"][0].copy()
                    action = Numbered(action[0], *_ACTION) if self.spaces.limits is None else action
                    rows["amounts"] = 0
                    terms, events = self.amounts(rows)
                    counts = Fields("terms", terms), Fields("events", events)
                    ended = methods.step(state, action, *counts, random)
                if not (ended is None or isinstance(ended, bool | np.bool_)):
                    raise TypeError(
                        f"step gave {quote(ended)}. It must give only whether the episode has "
                        "terminated, and set what is paid in `terms`"
                    )
                method = "observe"
                return TERMINATED if ended else GOES_ON, flattened(method, methods.observe(state))
        except Exception as error:
            raise self.code.raised(error, method) from None

    def try_out(self, limit: int | None, tiled: Collection[str] = ()) -> None:
        trial.try_out(self, limit, tiled)


def _floats(names: list[str]) -> np.dtype[Any]:
    return np.dtype([(name, "f8") for name in names])


class _Session:
    shared, opening = 0, 0.0

    def __init__(self, program: CompiledSimulator, rows: NDArray[np.void]) -> None:
        self.program, self.rows, self.address = program, rows, program.address
        self._function, self._first = dynamics.FUNCTION(self.address), rows.ctypes.data

    def ask(self, request: int, key: int, age: int) -> int:
        """Call the compiled function from Python, for the first row."""
        status: int = self._function(request, 0, key, age, 0, 0, self._first)
        if status == FAILED:
            self.explain(np.array((request, 0, key, age), dynamics.CALL)[()])
        return status

    def saved(self) -> Arrays:
        return {}

    def explain(self, call: Any) -> NoReturn:
        rows, request = self.rows[call["copy"] :][:1].copy(), int(call["request"])
        rows["state"]["now"] = rows["state"]["before"]
        arguments = rows, request, int(call["luck"]), int(call["age"])
        replay = functools.partial(self.program.interpret, *arguments)
        stop = int(rows["state"]["stream"][0])
        self.program.code.explain(stop, trial.METHOD_OF[request], replay)

    def close(self) -> None:
        pass
