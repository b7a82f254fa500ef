"""Trying a simulator with random actions before any work: in Python, side by side, compiled."""

import functools
import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from optreward.compiler.comparison import difference
from optreward.core.errors import InputError
from optreward.numerics import streams
from optreward.simulators import dynamics
from optreward.simulators.dynamics import DRAW, GOES_ON, RESET, STEP, TERMINATED

if TYPE_CHECKING:
    from optreward.simulators.compiled_simulator import CompiledSimulator

PYTHON_TRIAL, COMPILED_TRIAL = 300, 20_000  # steps
TRIAL_SECONDS = 1.0  # the most for each
TRIAL_EPISODES = 5  # of each environment that is drawn

METHOD_OF = {DRAW: "draw_environment", RESET: "reset", STEP: "step"}


def try_out(program: "CompiledSimulator", limit: int | None, tiled: Collection[str]) -> None:
    """Episodes last up to `limit` steps. A learner relies on the ranges of what is `tiled`."""
    rows, seen = np.zeros(1, program.row), []

    def watched(request: int, key: int, age: int) -> int:
        status = program.interpret(rows, request, key, age)
        if request != DRAW:
            seen.append(rows["observation"][0].copy())
        return status

    _wander(program, rows, watched, PYTHON_TRIAL, limit)
    session = program.open(rows, None)
    _wander(program, rows, functools.partial(compared, program, session), PYTHON_TRIAL, limit)
    _wander(program, rows, session.ask, COMPILED_TRIAL, limit)
    _check_ranges(program, np.array(seen), tiled)


def _results(
    program: "CompiledSimulator", rows: Any, status: int, method: str
) -> list[tuple[str, str, Any]]:
    """Each array that a call gives, after its name and the method that makes it."""
    terms, events = program.amounts(rows)
    return [
        ("state", method, rows["state"]["now"]),
        ("terms", method, terms),
        ("events", method, events),
        ("its result", method, np.array([status == TERMINATED])),
        ("a number of the observation", "observe", rows["observation"]),
        ("a variable", "variables", rows["state"]["variables"]),
    ]


def compared(program: "CompiledSimulator", session: Any, request: int, key: int, age: int) -> int:
    """Make a compiled call on a session's one row, and refuse it if Python gives something else."""
    before, rows = session.rows.copy(), session.rows.copy()
    expected = program.interpret(rows, request, key, age)
    status: int = session.ask(request, key, age)
    in_python = _results(program, rows, expected, METHOD_OF[request])
    compiled = _results(program, session.rows, status, METHOD_OF[request])
    for (name, method, one), (*_, other) in zip(in_python, compiled, strict=True):
        if found := difference(name, one, other):
            rows[:] = before
            replay = functools.partial(program.interpret, rows, request, key, age)
            raise program.code.differs(found, method, replay)
    return status


def _check_ranges(
    program: "CompiledSimulator", seen: NDArray[np.float32], tiled: Collection[str]
) -> None:
    low, high = program.spaces.ranges.T.astype(np.float32)
    for at in np.flatnonzero(((seen < low) | (seen > high)).all(axis=0)).tolist():
        if (name := program.spaces.names[at]) in tiled:
            raise InputError(
                f"{program.title}: in a trial, {name} went from {seen[:, at].min():g} to "
                f"{seen[:, at].max():g}, and was never within its range in "
                f"`observations`, {low[at]:g} to {high[at]:g}. Tiles would be blind to it. "
                "Mend that range, or give the one that you want in domain.ranges."
            )


def _wander(
    program: "CompiledSimulator", rows: Any, ask: Callable[..., int], steps: int, limit: int | None
) -> None:
    keys, episode, age = streams.keys(0, "trial", np.arange(steps)).tolist(), -1, 0
    deadline, status = time.monotonic() + TRIAL_SECONDS, TERMINATED
    for action in dynamics.random_actions(program.spaces, steps):
        if status != GOES_ON or age == limit:
            episode, age = episode + 1, 0
            if episode % TRIAL_EPISODES == 0:
                rows[:] = np.zeros(1, program.row)
                ask(DRAW, keys[-1 - episode], 0)
            ask(RESET, keys[episode], 0)
        rows["action"] = action
        status, age = ask(STEP, keys[episode], age), age + 1
        if time.monotonic() > deadline:
            break
