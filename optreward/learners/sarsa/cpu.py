"""Epsilon-greedy SARSA(lambda).

The next action a' is chosen first, and then every Q with a trace z learns, in float32:

    Q += alpha * (r + gamma * Q[s', a'] - Q[s, a]) * z

Taking an action sets its trace to 1, or adds 1. Traces fade by gamma * lambda a step, and are
dropped below `FAINTEST` and when an episode ends. A time limit still bootstraps.

Traces are [group, slot, lane]. A new one takes its lane's first empty slot, which has no strength.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.engine.cpu.tables import epsilon_greedy, formula_lanes, lanes, loop, moves
from optreward.engine.cpu.tables.epsilon_greedy import highest
from optreward.engine.cpu.tables.lanes import LANES, Life
from optreward.engine.cpu.tables.moves import lesser
from optreward.engine.cpu.tables.records import record_values
from optreward.engine.cpu.tables.rows import TINY, Table
from optreward.engine.cpu.tables.step_reward import after_move, felt, paid_to
from optreward.engine.packed_tables import PackedTables
from optreward.formulas.registers import LATER, NEXT_VALUE, VALUE, Q
from optreward.learners.q_learning import cpu
from optreward.machines.wiring import Wiring
from optreward.numerics.kernels import Kernel, aligned_zeros, inlined
from optreward.numerics.vectors import (
    WIDTH,
    Vector,
    gather,
    gather_rows,
    lanes_of,
    load,
    magnitude,
    members,
    scatter,
    splat,
    store,
    where,
)

FAINTEST = np.float32(1e-4)
UNCHOSEN = -1

PLANS = np.dtype(
    [
        ("action", "i4", LANES),  # the next one
        ("entry", "i4", LANES),  # its place in Q
        ("fade", "f4", LANES),
        ("accumulates", "f4", LANES),
        ("learns", "i4", LANES),
        ("free", "i4", LANES),  # the place of its new trace
        ("slots", "i4", LANES),  # up to its last trace
    ],
    align=True,
)


@inlined
def _be_born(pack: Any, lane: int, life: Life, mind: Any) -> None:
    cpu.be_born(pack, lane, life, mind)
    _, _, _, plans, entries, strengths = mind
    settings = lanes.settings_of(pack, life.jobs, lane)
    plans.fade[lane], plans.accumulates[lane] = settings.gamma * settings.lam, settings.traces
    plans.action[lane], plans.slots[lane] = UNCHOSEN, 0
    for slot in range(entries.shape[1]):
        place = lane // WIDTH, slot, lane % WIDTH
        entries[place], strengths[place] = pack.row_0[lane], 0


@inlined
def _settle(pack: Any, lane: int, life: Life, mind: Any) -> None:
    cpu.settle(pack, lane, life, mind)
    mind[3].learns[lane] = lanes.learns(pack, lane)


@inlined
def _spread(pack: Any, group: int, before: Vector, change: Vector, mind: Any) -> None:
    """Change Q along a group's traces, and fade them. The actions taken were worth `before`."""
    _, _, q, plans, entries, strengths = mind
    entry, fade, first = load(pack.entry, group), load(plans.fade, group), group * entries.shape[1]
    nothing, slots = splat(np.float32(0)), 0
    for lane in range(group, group + WIDTH):
        slots = max(slots, plans.slots[lane])
    own, free, used = nothing, splat(np.int32(slots)), splat(np.int32(0))
    for slot in range(slots):
        at = first + slot * WIDTH
        value, strength = gather(q, entries, at), load(strengths, at)
        scatter(q, entries, at, value + where(strength > 0, strength * change, nothing))
        taken = load(entries, at) == entry
        own = own + where(taken, strength, nothing)
        strength = strength * fade
        empty = taken | (strength < FAINTEST)
        store(strengths, at, where(empty, nothing, strength))
        free = lesser(free, where(empty, slot, free))
        used = where(empty, used, splat(np.int32(slot + 1)))
    learns = load(plans.learns, group) > 0
    trace = own * load(plans.accumulates, group) + np.float32(1)
    after = before + change * trace
    scatter(q, pack.entry, group, where(learns, _flushed(after), before))
    lasts = learns & (splat(FAINTEST) <= trace * fade)
    store(plans.free, group, free * WIDTH + members() + first)
    scatter(entries, plans.free, group, entry)
    scatter(strengths, plans.free, group, where(lasts, trace * fade, nothing))
    store(plans.slots, group, where(lasts & (used <= free), free + 1, used))


@inlined
def _flushed(values: Vector) -> Vector:
    return where(magnitude(values) < TINY, np.float32(0), values)


@inlined
def _choose(pack: Any, group: int, tick: int, life: Life, mind: Any) -> Vector:
    actions, agents, q = mind[:3]
    row = gather_rows(q, pack.row, group, actions)
    dice = moves.roll(pack, group, tick, life.tables)
    return epsilon_greedy.choose(pack, agents, group, tick, row, dice)


@inlined
def _later(group: int, mind: Any) -> Vector:
    _, agents, q, plans = mind[:4]
    return load(agents.gamma, group) * gather(q, plans.entry, group)


@inlined
def _tell(pack: Any, group: int, history: Any, mind: Any) -> None:
    actions, _, q = mind[:3]
    formula = history.formula
    formula_lanes.tell(formula, Q, group, gather(q, pack.entry, group))
    formula_lanes.tell(
        formula, NEXT_VALUE, group, highest(gather_rows(q, pack.row, group, actions))
    )
    formula_lanes.tell(formula, LATER, group, _later(group, mind))


@inlined
def _step(pack: Any, life: Life, history: Any, mind: Any) -> Any:
    """True if an episode ended."""
    actions, agents, q, plans = mind[:4]
    tick, tables = pack.tick, life.tables
    for group in range(0, pack.used, WIDTH):
        moves.act(pack, group, load(plans.action, group), moves.roll(pack, group, tick, tables))
        if history is not None and history.formula.reads_learner:
            best = highest(gather_rows(q, pack.row, group, actions))
            formula_lanes.tell(history.formula, VALUE, group, best)
    ended = moves.move(pack, pack.used, tables)
    for group in range(0, pack.used, WIDTH):
        action = _choose(pack, group, tick + 1, life, mind)
        store(plans.action, group, action)
        store(plans.entry, group, load(pack.row, group) + action)
        if history is not None and history.formula.reads_learner:
            _tell(pack, group, history, mind)
    if history is not None:
        after_move(pack, life, history, len(actions))
    for group in range(0, pack.used, WIDTH):
        reward, later = paid_to(pack, group, life, history), _later(group, mind)
        moves.tally(pack, group, life.memory)
        value = gather(q, pack.entry, group)
        if history is not None:
            reward = felt(pack, group, tick, life, history, reward, value, later)
            record_values(pack, group, tick, life, history, q, reward, later)
        change = _flushed(load(agents.alpha, group) * (reward + later - value))
        _spread(pack, group, value, change, mind)
    return ended


@inlined
def _step_until(pack: Any, stop: int, life: Life, history: Any, mind: Any) -> None:
    _, _, _, plans, _, strengths = mind
    for group in range(0, pack.used, WIDTH):
        planned = load(plans.action, group)
        if lanes_of(planned == UNCHOSEN):
            fresh = _choose(pack, group, pack.tick, life, mind)
            store(plans.action, group, where(planned == UNCHOSEN, fresh, planned))
    ended = False
    while pack.tick < stop and not ended:
        ended = _step(pack, life, history, mind)
        pack.tick += 1
    for lane in range(pack.used):  # No return ends before the last of these steps.
        if lanes.return_ends(pack, lane, pack.tick - 1, life.schedule):
            for slot in range(plans.slots[lane]):
                strengths[lane // WIDTH, slot, lane % WIDTH] = 0
            plans.action[lane], plans.slots[lane] = UNCHOSEN, 0


def _live(
    allowance: int,
    life: Life,
    history: Any,
    actions: Any,
    entries: NDArray[np.int32],
    strengths: Table,
    plans: Any,
    agents: Any,
    q: Table,
) -> Any:
    mind = actions, agents[0], q, plans[0], entries, strengths
    size, retire = len(q) // (len(entries) * WIDTH), cpu.retire
    return loop.live(_be_born, _settle, _step_until, retire, allowance, size, life, history, mind)


class SarsaProgram(cpu.QLearningProgram):
    kernel = Kernel(_live)
    lanes = 8

    def effort(self, tables: PackedTables, wiring: Wiring | None) -> int:
        span = _span(max(self.learner.gamma) * max(self.learner.lam))
        return 4 + min(span, tables.rows * tables.actions, 999) // 8

    def mind(
        self, tables: PackedTables, lanes: int, settings: NDArray[np.void], *extras: Any
    ) -> Any:
        span = _span((settings["gamma"] * settings["lam"]).max())
        slots = min(span, tables.rows * tables.actions) + 1
        traces = (
            aligned_zeros(lanes * slots, own).reshape(-1, slots, WIDTH) for own in ("i4", "f4")
        )
        return *traces, aligned_zeros(1, PLANS), *super().mind(tables, lanes, settings)


def _span(fade: float) -> int:
    """The most steps for which a trace lasts, even one that has accumulated."""
    if fade > 0.9999:
        return 1 << 40
    return 2 + int(1.01 * math.log(FAINTEST * (1 - fade)) / math.log(max(fade, 1e-9)))
