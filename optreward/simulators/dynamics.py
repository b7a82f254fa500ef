"""What a learner with a network or tiles needs of an environment: one function, by its address.

A lifetime runs several *copies* of its environment side by side. Each has a *row* of bytes, which
holds its state, the action to take, and what came of it. The function does one thing to one row:

    status = function(request, copy, key, age, clock, shared, row)

`key` is the random key of the episode, or of the lifetime for `DRAW`. `age` counts the episode's
steps so far, and `clock` the lifetime's. `shared` is an address that the dynamics chose. The
function may be compiled or call Python, and no learner is compiled again for it.
"""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

import numpy as np
from numba import types
from numpy.typing import NDArray

from optreward.core.arrays import Arrays

DRAW, RESET, STEP = range(3)
"""Requests: draw the lifetime's environment; start an episode; take the row's action."""

GOES_ON, TERMINATED, TRUNCATED, PAUSED, FAILED = range(5)
"""Statuses. After `PAUSED` a learner's return ends, but the episode does not."""

SIGNATURE = types.int64(
    types.int64, types.int64, types.uint64, types.int64, types.int64, types.voidptr, types.voidptr
)
FUNCTION = ctypes.CFUNCTYPE(
    ctypes.c_int64,  # status
    ctypes.c_int64,  # request
    ctypes.c_int64,  # copy
    ctypes.c_uint64,  # key
    ctypes.c_int64,  # age
    ctypes.c_int64,  # clock
    ctypes.c_int64,  # shared
    ctypes.c_int64,  # row
)
CALL = np.dtype([("request", "i8"), ("copy", "i8"), ("key", "u8"), ("age", "i8")], align=True)
"""The first arguments of a call."""

MAX_NUMBERS = 10_000  # of an observation
MAX_ACTIONS = 1000

Rows = NDArray[np.void]


def offset_of(row: Any, *path: str) -> int:
    """The byte of a row at which a field starts, or a field of a field."""
    offset = 0
    for name in path:
        offset += row.fields[name][1]
        row = row[name]
    return offset


@dataclass(frozen=True)
class Spaces:
    """What an agent sees and does."""

    names: Sequence[str]
    """The names of the numbers of an observation."""
    ranges: NDArray[np.float64]  # [number, low or high], perhaps infinite
    actions: Sequence[str]
    limits: NDArray[np.float64] | None = None
    """[action, low or high] if actions are numbers to set."""
    categories: int = 0
    """If above 0, an observation is one of so many whole numbers, and is seen as one-hot."""
    first_category: int = 0
    parts: tuple[int, ...] = ()
    """If there are any, `actions` names the parts of an action, each a choice among so many.

    With neither these nor `limits`, one of `actions` is chosen.
    """
    first_choices: tuple[int, ...] = (0,)
    """What the environment calls the first action, or each part's first choice. Rows hold 0."""
    action_shape: tuple[int, ...] | None = None
    """The shape of the array in which the environment takes an action, if that is not flat."""
    whole_numbers: bool = False
    """Whether every number of an observation is whole, so that visits to it are counted exactly."""
    without_machine: "Spaces | None" = None
    """The domain's, if these also show the state of a machine."""

    @property
    def inputs(self) -> int:
        return self.categories or len(self.names)

    @property
    def chooses_one(self) -> bool:
        """Whether an action is a single choice."""
        return self.limits is None and not self.parts

    @property
    def choices(self) -> tuple[int, ...]:
        """For each choice that makes up an action, how many there are to choose from."""
        return (len(self.actions),) if self.chooses_one else self.parts

    def action(self, numbers: NDArray[np.float64]) -> Any:
        """The action in a row, as the environment takes it."""
        if self.chooses_one:
            return int(numbers[0]) + self.first_choices[0]
        action: NDArray[Any] = numbers
        if self.parts:
            action = numbers.astype(np.int64) + self.first_choices
        if self.action_shape is not None:
            action = action.reshape(self.action_shape)
        return action

    def row(self, amounts: int, state: np.dtype[Any]) -> np.dtype[Any]:
        """A row's layout. A choice is its number, from 0."""
        fields = [
            ("action", "f8", (1 if self.chooses_one else len(self.actions),)),
            ("amounts", "f8", (amounts,)),
            ("state", state),
            ("observation", "f4", (len(self.names),)),
        ]
        return np.dtype(fields, align=True)


class DynamicsSession(Protocol):
    """Dynamics at work on one lifetime's rows."""

    address: int
    shared: int
    opening: float
    """The seconds that the next session would take to get as far as this one began."""

    def saved(self) -> Arrays | None:
        """What it needs to go on, besides the rows. None if no other session could, just now."""

    def explain(self, call: np.void) -> NoReturn:
        """Raise the error behind a `CALL` that failed, or that left a number that is not finite."""

    def close(self) -> None: ...


class Dynamics(Protocol):
    """An environment as learners meet it. It pickles with all that it needs."""

    spaces: Spaces
    row: np.dtype[Any]
    """Its `amounts` are those of one step: each term's, and then each event's count."""
    effort: int
    """Roughly the time of a step, in those of a tabular learner."""

    def open(self, rows: Rows, saved: Arrays | None) -> DynamicsSession:
        """A session for new rows, or for those of a session that `saved` something."""


def random_actions(spaces: Spaces, count: int) -> NDArray[np.float64]:
    """[step, number] for a trial. Continuous ones often lie at a limit, as clipped ones do."""
    generator = np.random.default_rng(0)
    if spaces.limits is None:
        return generator.integers(spaces.choices, size=(count, len(spaces.choices))).astype(float)
    low, high = np.nan_to_num(spaces.limits, posinf=10, neginf=-10).T
    shares = generator.normal(0.5, 0.5, (count, len(low)))
    return np.asarray((low + (high - low) * shares).clip(low, high))
