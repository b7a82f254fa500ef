"""The reward of a move: from the table of pay, a formula, and the agent's past."""

from typing import Any

import numpy as np

from optreward.engine.cpu.tables import formula_lanes, lanes
from optreward.engine.cpu.tables.history import (
    ACTION_GAP,
    ACTION_NOVELTY,
    ACTION_RECENCY,
    ACTION_VISITS,
    GAP,
    NOVELTY,
    RECENCY,
    SURPRISE,
    VISITS,
    History,
    visit,
)
from optreward.engine.cpu.tables.lanes import LANES, Life
from optreward.formulas import registers
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import (
    WIDTH,
    Vector,
    cast,
    converted,
    gather,
    load,
    magnitude,
    members,
    root,
    splat,
    store,
    where,
)
from optreward.numerics.vectors import lane as lane_of


@inlined
def _recalled(history: History, what: int, group: int) -> Vector:
    return cast(load(history.visits, what * LANES + group), np.float64)


@inlined
def after_move(pack: Any, life: Life, history: History, actions: int) -> None:
    """For the move that every lane has just made, once a formula has the learner's inputs."""
    formula = history.formula
    if history.counts_actions or history.counts_sites:
        visit(pack, history, actions)
    for group in range(0, pack.used if formula.reads_visits else 0, WIDTH):
        for what in range(GAP + 1):
            place = (registers.ACTION_VISITS + what) * LANES + group
            store(formula.registers, place, _recalled(history, what, group))
    if formula.given:
        formula_lanes.work_out(pack, life, formula)


@inlined
def paid_to(pack: Any, group: int, life: Life, history: History | None) -> Vector:
    """What the table of pay, and any formula, give for the move just made."""
    paid = gather(life.memory.reward, pack.kind, group)
    if history is not None and history.formula.given:
        paid = paid + converted(load(history.formula.registers, registers.REWARD * LANES + group))
    return paid


@inlined
def _curiosity(history: History, group: int) -> Vector:
    """`recency` and `novelty` at their weights, summed in float64."""
    bonus, one = splat(0.0), splat(1.0)
    for feature, what in (
        (ACTION_RECENCY, ACTION_GAP),
        (ACTION_NOVELTY, ACTION_VISITS),
        (RECENCY, GAP),
        (NOVELTY, VISITS),
    ):
        if history.paid[feature]:
            count = _recalled(history, what, group)
            if what in (ACTION_GAP, GAP):
                amount = one - one / where(count > 1, count, one)
            else:
                amount = one / root(count + 1)
            bonus = bonus + converted(load(history.lane_weights, feature * LANES + group)) * amount
    return converted(bonus)


@inlined
def _delayed(pack: Any, group: int, tick: int, life: Life, history: History, own: Vector) -> Vector:
    """Hold rewards back until their returns end."""
    reward = splat(np.float32(0))
    for lane in range(group, group + WIDTH):
        current = history.current[lane]
        current.held += lane_of(own, lane - group)
        if lanes.return_ends(pack, lane, tick, life.schedule):
            reward = where(members() == lane - group, current.held, reward)
            current.held = 0
    return reward


@inlined
def felt(
    pack: Any,
    group: int,
    tick: int,
    life: Life,
    history: History,
    reward: Vector,
    value: Vector,
    later: Vector,
) -> Vector:
    """The reward of the move just made, from what it paid. Its TD error adds `later` - `value`."""
    if history.weights.shape[1]:
        reward = reward + _curiosity(history, group)
        surprise = magnitude(reward + later - value)
        reward = reward + load(history.lane_weights, SURPRISE * LANES + group) * surprise
    return _delayed(pack, group, tick, life, history, reward) if history.delayed else reward
