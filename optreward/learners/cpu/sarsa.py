"""Epsilon-greedy SARSA(lambda).

The next action a' is chosen first, and then every Q with a trace z learns, in float32:

    Q += alpha * (r + gamma * Q[s', a'] - Q[s, a]) * z

Taking an action sets its trace to 1, or adds 1. Traces fade by gamma * lambda a step, and are
dropped below `FAINTEST` and when an episode ends. A time limit still bootstraps.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.kernels import Kernel, inlined
from optreward.learners.cpu import lanes, living, q_learning, rows
from optreward.learners.cpu.history import paid_to, value_action
from optreward.learners.cpu.lanes import LANES, Life
from optreward.learners.cpu.packing import PackedTables
from optreward.learners.cpu.rows import Table
from optreward.machines.wiring import Wiring

FAINTEST = np.float32(1e-4)
UNCHOSEN = -1

PLANS = np.dtype([("action", "i8", LANES), ("traces", "i8", LANES)])
TRACE = np.dtype([("entry", "u4"), ("strength", "f4")])


@inlined
def _be_born(pack: Any, lane: int, life: Life, mind: Any) -> None:
    q_learning.be_born(pack, lane, life, mind)
    _, _, _, plans, _ = mind
    plans.action[lane], plans.traces[lane] = UNCHOSEN, 0


@inlined
def _pick(pack: Any, lane: int, tick: int, mind: Any) -> Any:
    actions, agents, q, _, _ = mind
    return q_learning.explore(pack, agents, lane, tick, q, (pack.row[lane], 1, len(actions)))


@inlined
def _choose(pack: Any, lane: int, life: Life, history: Any, mind: Any) -> Any:
    _, _, _, plans, _ = mind
    action = plans.action[lane]
    return _pick(pack, lane, pack.tick, mind) if action == UNCHOSEN else action


@inlined
def _spread(q: Table, traces: Any, count: int, entry: Any, change: Any, settings: Any) -> Any:
    """Change Q along the traces, fade them, and return how many are left."""
    fade, own, kept = np.float32(settings.gamma * settings.lam), np.float32(1), 0
    for at in range(count):
        other, strength = traces[at].entry, traces[at].strength
        if other == entry:
            own += strength * np.float32(settings.traces)
        else:
            q[other] += change * strength
            traces[np.uint64(kept)].entry = other
            traces[np.uint64(kept)].strength = strength * fade
            kept += strength * fade >= FAINTEST
    q[entry] = rows.flushed(q[entry] + change * own)
    traces[kept].entry, traces[kept].strength = entry, own * fade
    return kept + (own * fade >= FAINTEST)


@inlined
def _estimate(pack: Any, lane: int, life: Life, mind: Any) -> Any:
    actions, agents, q, _, _ = mind
    entry, row = pack.entry[lane], pack.row[lane]
    value = rows.most(q, entry - pack.action[lane], 1, len(actions))
    later = agents.gamma[lane] * q[row + _pick(pack, lane, pack.tick + 1, mind)]
    return q[entry], value, rows.most(q, row, 1, len(actions)), later


@inlined
def _learn(pack: Any, lane: int, life: Life, history: Any, mind: Any) -> None:
    actions, agents, q, plans, traces = mind
    entry, action = np.uint32(pack.entry[lane]), _pick(pack, lane, pack.tick + 1, mind)
    later = agents.gamma[lane] * q[pack.row[lane] + action]
    reward = paid_to(pack, lane, life, history)
    if history is not None:
        values = q[entry], rows.most(q, entry - pack.action[lane], 1, len(actions))
        reward = value_action(pack, lane, pack.tick, life, history, reward, values, later)
    if not pack.testing[lane]:
        change = rows.flushed(agents.alpha[lane] * (reward + later - q[entry]))
        settings = lanes.settings_of(pack, life.jobs, lane)
        plans.traces[lane] = _spread(q, traces[lane], plans.traces[lane], entry, change, settings)
    plans.action[lane] = action
    if lanes.return_ends(pack, lane, pack.tick, life.schedule):
        plans.action[lane], plans.traces[lane] = UNCHOSEN, 0


@inlined
def _step_until(pack: Any, stop: int, life: Life, history: Any, mind: Any) -> None:
    living.lane_by_lane(_choose, _estimate, _learn, pack, stop, life, history, mind)


def _live(
    allowance: int,
    life: Life,
    history: Any,
    actions: Any,
    traces: Any,
    plans: Any,
    agents: Any,
    q: Table,
) -> Any:
    mind = actions, agents[0], q, plans[0], traces
    size, settle, retire = len(q) // len(traces), q_learning.settle, q_learning.retire
    return living.live(_be_born, settle, _step_until, retire, allowance, size, life, history, mind)


class SarsaProgram(q_learning.QLearningProgram):
    kernel = Kernel(_live)
    lanes = 8

    def effort(self, tables: PackedTables, wiring: Wiring | None) -> int:
        span = _span(max(self.learner.gamma) * max(self.learner.lam))
        return 6 + min(span, tables.rows * tables.actions, 999) // 3

    def mind(
        self, tables: PackedTables, lanes: int, settings: NDArray[np.void], *extras: Any
    ) -> Any:
        span = _span((settings["gamma"] * settings["lam"]).max())
        traces = np.zeros((lanes, min(span, tables.rows * tables.actions) + 1), TRACE)
        return traces, np.zeros(1, PLANS), *super().mind(tables, lanes, settings)


def _span(fade: float) -> int:
    """The most steps for which a trace lasts, even one that has accumulated."""
    if fade > 0.9999:
        return 1 << 40
    return 2 + int(1.01 * math.log(FAINTEST * (1 - fade)) / math.log(max(fade, 1e-9)))
