"""Trying a simulator with random actions before any work: in Python, side by side, compiled."""

import functools
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.compiler.comparison import difference
from optreward.core.errors import InputError
from optreward.numerics import streams
from optreward.simulators.dynamics import (
    DRAW,
    GOES_ON,
    RESET,
    STEP,
    TERMINATED,
    Rows,
    Spaces,
    random_actions,
)
from optreward.simulators.interpreted_simulator import METHOD_OF, InterpretedSimulator
from optreward.simulators.session import SimulatorSession

PYTHON_STEPS = 300
COMPILED_STEPS = 20_000
TRIAL_SECONDS = 1.0  # the most for each of the three
TRIAL_EPISODES = 5  # of each environment that is drawn

Ask = Callable[[int, int, int], int]
"""From a request, a key and an age to a status, for one row."""


def wander(spaces: Spaces, rows: Rows, ask: Ask, steps: int, limit: int | None) -> Iterator[None]:
    """Take the same random actions as ever in an array of one row, and yield after each."""
    keys = streams.keys(0, "trial", np.arange(steps)).tolist()
    episode = -1
    age = 0
    status = TERMINATED
    for action in random_actions(spaces, steps):
        if status != GOES_ON or age == limit:
            episode += 1
            age = 0
            if episode % TRIAL_EPISODES == 0:
                rows[:] = np.zeros(1, rows.dtype)
                ask(DRAW, keys[-1 - episode], 0)
            ask(RESET, keys[episode], 0)
        rows["action"] = action
        status = ask(STEP, keys[episode], age)
        age += 1
        yield


def _within_time(steps: Iterator[None]) -> None:
    deadline = time.monotonic() + TRIAL_SECONDS
    for _ in steps:
        if time.monotonic() > deadline:
            break


def in_python(simulator: InterpretedSimulator, limit: int | None) -> NDArray[np.float32]:
    """Gives the observations [sample, number] that were met."""
    rows = np.zeros(1, simulator.row)
    observations = []

    def ask(request: int, key: int, age: int) -> int:
        status = simulator.interpret(rows, request, key, age)
        if request != DRAW:
            observations.append(rows["observation"][0].copy())
        return status

    _within_time(wander(simulator.spaces, rows, ask, PYTHON_STEPS, limit))
    return np.array(observations)


def compiled(simulator: InterpretedSimulator, address: int, limit: int | None) -> None:
    """Try the machine code at an address, first beside Python and then alone."""
    rows = np.zeros(1, simulator.row)
    session = SimulatorSession(simulator, address, rows)
    side_by_side = functools.partial(_compared, session)
    _within_time(wander(simulator.spaces, rows, side_by_side, PYTHON_STEPS, limit))
    _within_time(wander(simulator.spaces, rows, session.ask, COMPILED_STEPS, limit))


def _results(
    simulator: InterpretedSimulator, rows: Rows, status: int, method: str
) -> list[tuple[str, str, NDArray[Any]]]:
    """Each array that a call gives, after its name and the method that makes it."""
    terms, events = simulator.amounts(rows)
    results = [
        ("state", method, rows["state"]["now"]),
        ("terms", method, terms),
        ("events", method, events),
        ("its result", method, np.array([status == TERMINATED])),
        ("a number of the observation", "observe", rows["observation"]),
        ("a variable", "variables", rows["state"]["variables"]),
    ]
    if simulator.labelled:
        results.append(("the bits of its labels", "labels", rows["state"]["labels"]))
    return results


def _compared(session: SimulatorSession, request: int, key: int, age: int) -> int:
    """Make a compiled call on a session's one row, and refuse it if Python gives something else."""
    simulator = session.simulator
    before = session.rows.copy()
    rows = before.copy()
    expected_status = simulator.interpret(rows, request, key, age)
    status = session.ask(request, key, age)
    expected = _results(simulator, rows, expected_status, METHOD_OF[request])
    actual = _results(simulator, session.rows, status, METHOD_OF[request])
    for (name, method, of_python), (_, _, of_compiled) in zip(expected, actual, strict=True):
        found = difference(name, of_python, of_compiled)
        if found:
            rows[:] = before
            replay = functools.partial(simulator.interpret, rows, request, key, age)
            raise simulator.code.differs(found, method, replay)
    return status


def check_ranges(
    simulator: InterpretedSimulator, observations: NDArray[np.float32], tiled: Collection[str]
) -> None:
    """Refuse a range of something `tiled` that none of the observations lies in."""
    lows, highs = simulator.spaces.ranges.T.astype(np.float32)
    always_outside = ((observations < lows) | (observations > highs)).all(axis=0)
    for at in np.flatnonzero(always_outside).tolist():
        name = simulator.spaces.names[at]
        if name in tiled:
            raise InputError(
                f"{simulator.title}: in a trial, {name} went from {observations[:, at].min():g} to "
                f"{observations[:, at].max():g}, and was never within its range in "
                f"`observations`, {lows[at]:g} to {highs[at]:g}. Tiles would be blind to it. "
                "Mend that range, or give the one that you want in domain.ranges."
            )
