"""The arrays of one agent's lifetime, apart from its mind.

The agent acts in several *copies* of its environment. It learns in all but the last, which take
their steps in turn, and the last is for its test episodes. Each copy has a *row* of bytes, which
`simulators/dynamics.py` describes. The *mind* is all that the learner itself keeps, such as its
weights and its samples.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.core.settings import MAX_VALUE
from optreward.engine.cpu.networks.scores import EpisodeScores
from optreward.engine.cpu.networks.step_formula import StepFormula
from optreward.engine.cpu.networks.visits import AgentVisits
from optreward.engine.schedule import Schedule
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw
from optreward.simulators import dynamics

ENVIRONMENT, EPISODES, TESTS, WEIGHTS, ACTING, TIES, SAMPLES, TEST_ACTING, TEST_TIES = range(9)
"""The slots of a lifetime's key."""

ALIVE, DIVERGED, BROKEN = range(3)
"""A lifetime's health. It is broken once its dynamics have failed."""

ABSURD = 1e6
"""A learner has diverged once a value is this many times all that its rewards could add up to."""

EPISODES_ENDED, THEIR_FITNESS = -2, -1
"""The columns of a tally that follow the amounts."""

CLOCK = np.dtype(
    [
        ("key", "u8"),
        ("address", "i8"),  # of the dynamics' function
        ("shared", "i8"),  # the address that the dynamics chose
        ("step", "i8"),  # the steps of learning so far
        ("tested", "i8"),  # the steps of tests so far
        ("tests_due", "i8"),
        ("bin", "i8"),  # the time bin of the last step of learning
        ("health", "i8"),
        ("delayed", "i8"),
        ("shift", "f8"),  # what every step pays
        ("horizon", "f8"),  # the steps over which rewards add up
        ("largest", "f8"),  # the size of the largest reward so far
        ("failure", dynamics.CALL),
    ],
    align=True,
)
COPY = np.dtype(
    [
        ("key", "u8"),
        ("episode_key", "u8"),
        ("site", "u8"),  # the key of the site that its last step left, if visits are counted
        ("episode", "i8"),
        ("age", "i8"),  # the steps of this episode so far, which formulas call `episode_step`
        ("held", "f8"),  # the delayed reward that is not yet paid
        ("fitness", "f8"),  # of this episode so far
    ],
    align=True,
)
NOTE = np.dtype(
    [
        ("copy", "i4"),
        ("episode", "i4"),
        ("status", "i4"),
        ("reward", "f4"),
        ("value", "f4"),
        ("td_error", "f4"),
        ("advantage", "f4"),
        ("testing", "?"),
    ],
    align=True,
)

Bits: TypeAlias = Any
"""A uint64: a key, or a draw."""


class AgentLife(NamedTuple):
    schedule: Schedule
    clock: NDArray[np.void]  # one CLOCK
    copies: NDArray[np.void]  # [copy] COPY
    rows: NDArray[np.uint8]  # [copy, byte], of which the next three are views
    actions: Floats  # [copy, number]
    amounts: Floats  # [copy, term or event]
    observations: NDArray[np.float32]  # [copy, number]
    pay: Floats  # [term or event] in reward
    worth: Floats  # [term or event] in fitness
    formula: StepFormula
    visits: AgentVisits
    tallies: Floats
    """[row, column]: the steps of each time bin, and in one more row all the other steps."""
    scores: EpisodeScores
    notes: NDArray[np.void]  # [tick] NOTE, for as many as are recorded
    snapshots: NDArray[np.uint8]  # [tick, before or after, byte] likewise


class ValueEstimates(NamedTuple):
    """What a learner makes of a step before it learns from it, for a formula to read."""

    q: float
    value: float
    next_value: float
    later: float
    reward_scale: float
    """Its TD error is reward * reward_scale + later - q."""


@inlined
def test_copy(life: AgentLife) -> int:
    """The number of the copy for tests, which is also the number of copies that learn."""
    return len(life.copies) - 1


@inlined
def is_test(life: AgentLife, copy: int) -> bool:
    return bool(copy == test_copy(life))


@inlined
def tick(life: AgentLife) -> int:
    """The steps so far, with those of tests."""
    return int(life.clock[0].step + life.clock[0].tested)


@inlined
def is_alive(life: AgentLife) -> bool:
    return bool(life.clock[0].health == ALIVE)


@inlined
def is_learning(life: AgentLife) -> bool:
    return bool(is_alive(life) and life.clock[0].step < life.schedule.steps)


@inlined
def is_testing(life: AgentLife) -> bool:
    return bool(is_alive(life) and life.clock[0].tests_due > 0)


@inlined
def explores_in_tests(life: AgentLife) -> bool:
    """Tests between episodes show the agent as it behaves, and final ones show it at its best."""
    return life.schedule.tested


@inlined
def action_draw(life: AgentLife, copy: int, ahead: int) -> Bits:
    """The draw for the action of a copy, whose step comes after so many others from now."""
    clock = life.clock[0]
    if is_test(life, copy):
        return draw(clock.key, clock.tested, TEST_ACTING)
    return draw(clock.key, clock.step + ahead, ACTING)


@inlined
def tie_draw(life: AgentLife, copy: int) -> Bits:
    """The draw that breaks a tie in the next step, which is this copy's."""
    clock = life.clock[0]
    if is_test(life, copy):
        return draw(clock.key, clock.tested, TEST_TIES)
    return draw(clock.key, clock.step, TIES)


@inlined
def check(life: AgentLife, sound: bool) -> bool:
    """Unless its numbers are sound, the learner has diverged. Gives whether the life goes on."""
    if not sound and is_alive(life):
        life.clock[0].health = DIVERGED
    return bool(is_alive(life))


@inlined
def check_value(life: AgentLife, value: float) -> bool:
    """`check`, for a learned value."""
    largest_return = life.clock[0].largest * life.clock[0].horizon
    sound = abs(value) < ABSURD * (1 + largest_return) and largest_return < MAX_VALUE
    return bool(check(life, sound))
