"""Calling a world's dynamics for one copy's row, as `simulators/dynamics.py` describes."""

import numpy as np

from optreward.engine.cpu.networks.life import BROKEN, AgentLife, Bits, is_alive, is_test
from optreward.numerics.addresses import call
from optreward.numerics.kernels import called, inlined
from optreward.numerics.streams import draw
from optreward.simulators.dynamics import FAILED, RESET


@inlined
def row_address(life: AgentLife, copy: int) -> int:
    return int(np.int64(life.rows.ctypes.data) + copy * life.rows.shape[1])


@inlined
def ask(life: AgentLife, request: int, copy: int, key: Bits) -> int:
    """Ask the dynamics. If they fail, or give what is no finite number, the lifetime is broken."""
    clock = life.clock[0]
    age = life.copies[copy].age
    step = clock.step
    if is_test(life, copy):  # A test keeps the phase of the step before it.
        step = max(0, step - 1)
    row = row_address(life, copy)
    status: int = call(clock.address, (request, np.int64(copy), key, age, step, clock.shared, row))
    zero_if_finite = 0.0
    for number in range(life.observations.shape[1]):
        zero_if_finite += life.observations[copy, number] * np.float32(0)
    for column in range(life.amounts.shape[1]):
        zero_if_finite += life.amounts[copy, column] * 0
    if (status == FAILED or zero_if_finite != 0) and is_alive(life):
        clock.health = BROKEN
        clock.failure.request = request
        clock.failure.copy = copy
        clock.failure.key = key
        clock.failure.age = age
        return FAILED
    return status


@called
def start_episode(life: AgentLife, copy: int) -> None:
    progress = life.copies[copy]
    progress.episode_key = draw(progress.key, progress.episode, 0)
    progress.age = 0
    progress.fitness = 0.0
    if is_alive(life):
        ask(life, np.int64(RESET), copy, progress.episode_key)
