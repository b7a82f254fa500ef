"""What these learners share: stepping the copies of an environment, and tallying what happens.

The last copy is for the tests that follow learning. A learner puts an action in a copy's row, calls
`take`, looks at the row's new observation, learns from what `pay` gives, and calls `move_on`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.core.settings import MAX_VALUE
from optreward.engine.cpu.networks.formula_rows import Formula, note_state, work_out
from optreward.numerics.addresses import call
from optreward.numerics.kernels import Kernel, called, compact
from optreward.numerics.streams import draw
from optreward.simulators import dynamics
from optreward.simulators.dynamics import DRAW, FAILED, GOES_ON, PAUSED, RESET, STEP, TRUNCATED

ENVIRONMENT, EPISODES, TESTS, WEIGHTS, ACTING, TIES, SAMPLES = range(7)
"""The slots of a lifetime's key."""

ALIVE, DIVERGED, BROKEN = range(3)
"""A lifetime's health. It is broken once its dynamics have failed."""

ABSURD = 1e6
"""A learner has diverged once a value is this many times all that its rewards could add up to."""

EPISODES_ENDED, THEIR_FITNESS = -2, -1
"""The columns of a tally that follow the amounts."""

_RULES = "address", "shared", "steps", "limit", "tests", "delayed"
CLOCK = np.dtype(
    [
        *((name, "i8") for name in (*_RULES, "step", "tested", "bin", "health")),
        *((name, "f8") for name in ("shift", "horizon", "largest")),  # the last of a reward's size
        *(("key", "u8"), ("failure", dynamics.CALL)),
    ]
)
COPY = np.dtype(
    [
        *(("key", "u8"), ("luck", "u8"), ("episode", "i8"), ("age", "i8")),
        *(("held", "f8"), ("fitness", "f8")),  # the reward not yet paid, and the episode's fitness
    ]
)
NOTE = np.dtype(
    [
        *((name, "i4") for name in ("copy", "episode", "status")),
        *((name, "f4") for name in ("reward", "value", "td_error", "advantage")),
    ]
)


class Life(NamedTuple):
    clock: NDArray[np.void]  # [1]
    copies: NDArray[np.void]
    rows: NDArray[np.uint8]  # [copy, byte], of which the next three are views
    actions: Floats  # [copy, number]
    amounts: Floats  # [copy, term or event]
    observations: NDArray[np.float32]  # [copy, number]
    pay: Floats  # [term or event] in reward
    worth: Floats  # [term or event] in fitness
    formula: Formula
    bin_ends: Integers
    tallies: Floats  # [time bin and then the tests, column]
    notes: NDArray[np.void]  # [step] if a history is kept
    snapshots: NDArray[np.uint8]  # [step, before or after, byte] likewise


@compact
def _ask(life: Life, request: int, copy: int, luck: Any) -> Any:
    """Ask the dynamics. If they fail, or give what is no finite number, the lifetime is broken."""
    clock, age = life.clock[0], life.copies[copy].age
    row = np.int64(life.rows.ctypes.data) + copy * life.rows.shape[1]
    arguments = np.int64(request), np.int64(copy), luck, age, clock.step, clock.shared, row
    status, nothing = call(clock.address, arguments), 0.0
    for number in range(life.observations.shape[1]):
        nothing += life.observations[copy, number] * np.float32(0)
    for at in range(life.amounts.shape[1]):
        nothing += life.amounts[copy, at] * 0
    if (status == FAILED or nothing != 0) and clock.health == ALIVE:
        clock.health, failure = BROKEN, clock.failure
        failure.request, failure.copy, failure.luck, failure.age = request, copy, luck, age
        return FAILED
    return status


@called
def _restart(life: Life, copy: int) -> None:
    own = life.copies[copy]
    own.luck, own.age, own.fitness = draw(own.key, own.episode, 0), 0, 0.0
    if life.clock[0].health == ALIVE:
        _ask(life, RESET, copy, own.luck)


@Kernel
def begin(life: Life) -> None:
    """Every copy draws the same environment, and starts an episode of its own."""
    clock, learners = life.clock[0], len(life.copies) - 1
    for copy in range(learners + (clock.tests > 0)):
        own = life.copies[copy]
        own.key = draw(clock.key, copy, EPISODES) if copy < learners else draw(clock.key, 0, TESTS)
        if clock.health == ALIVE:
            _ask(life, DRAW, copy, draw(clock.key, 0, ENVIRONMENT))
        _restart(life, copy)


@called
def _snapshot(life: Life, copy: int, step: int, side: int) -> None:
    for byte in range(life.rows.shape[1]):
        life.snapshots[step, side, byte] = life.rows[copy, byte]


@compact
def take(life: Life, copy: int) -> Any:
    """Take the action in a copy's row. Gives the status."""
    clock, own = life.clock[0], life.copies[copy]
    step = clock.step + clock.tested
    if step < len(life.notes):
        _snapshot(life, copy, step, 0)
    if life.formula.reads_state_left:
        note_state(life.formula, copy, np.int64(life.rows.ctypes.data) + copy * life.rows.shape[1])
    status = _ask(life, STEP, copy, own.luck)
    own.age += 1
    if own.age == clock.limit and status == GOES_ON:
        status = TRUNCATED
    fitness, tally = 0.0, life.tallies[clock.bin]
    for at in range(len(life.pay)):
        amount = life.amounts[copy, at]
        fitness += life.worth[at] * amount
        tally[at] += amount
    own.fitness += fitness
    if own.age == clock.limit and status == PAUSED:
        status = dynamics.TERMINATED
    if status != GOES_ON and status != PAUSED:
        tally[EPISODES_ENDED] += 1
        tally[THEIR_FITNESS] += own.fitness
    return status


@compact
def pay(life: Life, copy: int, status: int, estimates: tuple[float, float, float]) -> Any:
    """The reward for the step just taken, which this completes.

    `estimates` are a formula's `q`, `value` and `next_value`, if it `reads_learner`.
    """
    clock, own = life.clock[0], life.copies[copy]
    step, reward = clock.step + clock.tested, clock.shift
    for at in range(len(life.pay)):
        reward += life.pay[at] * life.amounts[copy, at]
    if len(life.formula.code.instructions):
        row = np.int64(life.rows.ctypes.data) + copy * life.rows.shape[1]
        counts = (clock.step == clock.steps) == (clock.tests > 0)
        agent = np.int64(counts), clock.step, own.age - 1
        reward += work_out(life.formula, copy, row, agent, estimates)
    if clock.delayed:
        own.held += reward
        reward, own.held = (0.0, own.held) if status == GOES_ON else (own.held, 0.0)
    clock.largest = max(clock.largest, abs(reward))
    if step < len(life.notes):
        _snapshot(life, copy, step, 1)
        note = life.notes[step]
        note.copy, note.episode, note.status, note.reward = copy, own.episode, status, reward
        note.value = note.td_error = note.advantage = math.nan
    if clock.step < clock.steps:
        clock.step += 1
        clock.bin += clock.step == life.bin_ends[clock.bin]
    else:
        clock.tested += 1
    return reward


@compact
def move_on(life: Life, copy: int, status: int) -> None:
    if status != GOES_ON and status != PAUSED:
        life.copies[copy].episode += 1
        _restart(life, copy)


@compact
def bootstraps(status: int) -> bool:
    """Whether the value of the observation reached counts, as it does at a time limit."""
    return status in (GOES_ON, TRUNCATED)


@compact
def is_learning(life: Life) -> Any:
    return life.clock[0].health == ALIVE and life.clock[0].step < life.clock[0].steps


@compact
def is_testing(life: Life) -> Any:
    return life.clock[0].health == ALIVE and life.copies[-1].episode < life.clock[0].tests


@compact
def check(life: Life, sound: bool) -> Any:
    """Unless its numbers are sound, the learner has diverged. Gives whether the life goes on."""
    if not sound and life.clock[0].health == ALIVE:
        life.clock[0].health = DIVERGED
    return life.clock[0].health == ALIVE


@compact
def check_value(life: Life, value: float) -> Any:
    """`check`, for a learned value."""
    most = life.clock[0].largest * life.clock[0].horizon
    return check(life, abs(value) < ABSURD * (1 + most) and most < MAX_VALUE)
