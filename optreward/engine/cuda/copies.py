"""Stepping the copies of an environment side by side, each in a thread, with the CPU's own steps.

Those steps keep one clock and one set of tallies for copies that take turns. Here each copy that
learns has its own. Its clock is set to where the life's would be at its turn, and afterwards the
first thread gathers the clocks. The tallies are added up when life is over.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.card.parcels import with_own
from optreward.core.arrays import Floats
from optreward.engine.cpu.networks import environment_steps
from optreward.engine.cpu.networks.life import ALIVE, BROKEN, AgentLife, test_copy
from optreward.numerics.kernels import inlined


class CardAgent(NamedTuple):
    life: AgentLife
    mind: Any
    clocks: NDArray[np.void]  # [copy that learns] CLOCK
    tallies: Floats  # [copy that learns, row, column]
    scratch: NDArray[np.uint8]  # [copy, byte] for the arrays that a simulator makes
    minibatches: Floats  # [minibatch, 2] for a learner to use within an update
    is_over: NDArray[np.bool_]  # [1]


class _OwnClock(NamedTuple):
    clock: NDArray[np.void]
    tallies: Floats


@inlined
def life_of(agent: CardAgent, copy: int) -> AgentLife:
    """The life, as a copy that learns is to see it in the next step of all the copies."""
    life: AgentLife = with_own(
        agent.life, _OwnClock(agent.clocks[copy : copy + 1], agent.tallies[copy])
    )
    agent.clocks[copy] = agent.life.clock[0]
    clock = life.clock[0]
    clock.shared = agent.scratch[copy].ctypes.data
    clock.tests_due = 0
    clock.step += copy
    while clock.step > life.schedule.bin_ends[clock.bin]:
        clock.bin += 1
    return life


@inlined
def life_in_tests(agent: CardAgent) -> AgentLife:
    life = agent.life
    life.clock[0].shared = agent.scratch[test_copy(life)].ctypes.data
    return life


@inlined
def gather_clocks(agent: CardAgent, copies: int) -> None:
    """Once the first so many copies have each taken a step."""
    life = agent.life
    clock = life.clock[0]
    for copy in range(copies):
        own = agent.clocks[copy]
        if own.health == BROKEN and clock.health == ALIVE:
            clock.failure = own.failure
        if clock.health == ALIVE:
            clock.health = own.health
            clock.step = own.step
            clock.bin = own.bin
        clock.tests_due += own.tests_due
        clock.largest = max(clock.largest, own.largest)
    if clock.step == life.schedule.steps:
        environment_steps.end_learning(life)
