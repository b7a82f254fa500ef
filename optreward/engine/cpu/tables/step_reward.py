"""The reward of a move: what the table and any formula pay, at once or when the return ends.

After `moves.move`, a learner tells a formula what it reads of its values, calls `work_out` for the
pack, and then `reward_of` once for each group.
"""

import numpy as np

from optreward.engine.cpu.tables import clocks, formula_lanes, visits
from optreward.engine.cpu.tables.history import History
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import WIDTH, Vector, gather, load, members, splat, store, where


@inlined
def table_pay(lives: Lifetimes, group: int) -> Vector:
    return gather(lives.pay, lives.pack.kind, group)


@inlined
def work_out(lives: Lifetimes, history: History, actions: int) -> None:
    """Count visits and run any formula, for the move that every lane has just made."""
    if history.visits.are_counted:
        visits.count_moves(lives.pack, history.visits, actions)
        formula_lanes.tell_visits(lives.pack, history.formula, history.visits.visitors)
    if history.formula.is_given:
        formula_lanes.work_out(lives.pack, history.formula)


@inlined
def _delayed(lives: Lifetimes, history: History, group: int, earned: Vector) -> Vector:
    """Hold rewards back until their returns end."""
    held = history.recent.held
    store(held, group, load(held, group) + earned)
    reward = splat(np.float32(0))
    for lane in range(group, group + WIDTH):
        if clocks.ends_return(lives, lane):
            reward = where(members() == lane - group, held[lane], reward)
            held[lane] = 0
    return reward


@inlined
def reward_of(lives: Lifetimes, history: History | None, group: int, pay: Vector) -> Vector:
    """A group's rewards for the move just made, given its `table_pay`."""
    reward = pay
    if history is None:
        return reward
    if history.formula.is_given:
        reward = reward + formula_lanes.pay_of(history.formula, group)
    if history.delayed:
        reward = _delayed(lives, history, group, reward)
    return reward
