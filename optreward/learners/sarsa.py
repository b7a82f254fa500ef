"""Epsilon-greedy SARSA(lambda).

The next action a' is chosen first, and then every Q with a trace z learns, in float32:

    Q += alpha * (r + gamma * Q[s', a'] - Q[s, a]) * z

Taking an action sets its trace to 1, or adds 1. Traces fade by gamma * lambda a step, and are
dropped below `FAINTEST` and when an episode ends. A time limit still bootstraps.
"""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from optreward.core.kernels import Kernel, inlined
from optreward.core.settings import Choices, Share
from optreward.learners import lanes, living, q_learning, rows
from optreward.learners.diary import value_action
from optreward.learners.lanes import LANES, Life
from optreward.learners.q_learning import QLearning
from optreward.learners.rows import Table
from optreward.learners.world import World
from optreward.machines.wiring import Wiring

FAINTEST = np.float32(1e-4)
UNCHOSEN = -1

PLANS = np.dtype([("action", "i8", LANES), ("traces", "i8", LANES)])
TRACE = np.dtype([("entry", "u4"), ("strength", "f4")])


@inlined
def _be_born(pack: Any, lane: int, life: Life, mind: Any) -> None:
    q_learning.be_born(pack, lane, life, mind)
    mind[3].action[lane], mind[3].traces[lane] = UNCHOSEN, 0


@inlined
def _pick(pack: Any, lane: int, tick: int, mind: Any) -> Any:
    return q_learning.explore(pack, mind[1], lane, tick, mind[2], (pack.row[lane], 1, len(mind[0])))


@inlined
def _choose(pack: Any, lane: int, life: Life, diary: Any, mind: Any) -> Any:
    action = mind[3].action[lane]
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
def _learn(pack: Any, lane: int, life: Life, diary: Any, mind: Any) -> None:
    actions, agents, q, plans, traces = mind
    entry, action = np.uint32(pack.entry[lane]), _pick(pack, lane, pack.tick + 1, mind)
    later = agents.gamma[lane] * q[pack.row[lane] + action]
    reward = life.memory.reward[pack.kind[lane]]
    if diary is not None:
        values = q[entry], rows.most(q, entry - pack.action[lane], 1, len(actions))
        reward = value_action(pack, lane, pack.tick, life, diary, reward, values, later)
    if not pack.testing[lane]:
        change = rows.flushed(agents.alpha[lane] * (reward + later - q[entry]))
        settings = lanes.settings_of(pack, life.jobs, lane)
        plans.traces[lane] = _spread(q, traces[lane], plans.traces[lane], entry, change, settings)
    plans.action[lane] = action
    if lanes.return_ends(pack, lane, pack.tick, life.schedule):
        plans.action[lane], plans.traces[lane] = UNCHOSEN, 0


@inlined
def _step_until(pack: Any, stop: int, life: Life, diary: Any, mind: Any) -> None:
    living.lane_by_lane(_choose, _learn, pack, stop, life, diary, mind)


def _live(
    allowance: int,
    life: Life,
    diary: Any,
    actions: Any,
    traces: Any,
    plans: Any,
    agents: Any,
    q: Table,
) -> Any:
    mind = actions, agents[0], q, plans[0], traces
    size, settle, retire = len(q) // len(traces), q_learning.settle, q_learning.retire
    return living.live(_be_born, settle, _step_until, retire, allowance, size, life, diary, mind)


class Sarsa(QLearning):
    kernel = Kernel(_live)
    lanes = 8
    scales = {**QLearning.scales, "lam": "horizon"}

    name: str = "sarsa"
    lam: Choices[Share] = Field(
        [0.8], description="Lambda, which sets how far back credit reaches."
    )
    traces: Choices[Literal["replacing", "accumulating"]] = Field(
        ["replacing"], description='Whether eligibility traces are "replacing" or "accumulating".'
    )

    def effort(self, world: World, wiring: Wiring | None) -> int:
        return 6 + min(_span(max(self.gamma) * max(self.lam)), world.rows * world.actions, 999) // 3

    def mind(self, world: World, lanes: int, settings: NDArray[np.void], *told: Any) -> Any:
        span = _span((settings["gamma"] * settings["lam"]).max())
        traces = np.zeros((lanes, min(span, world.rows * world.actions) + 1), TRACE)
        return traces, np.zeros(1, PLANS), *super().mind(world, lanes, settings)


def _span(fade: float) -> int:
    """The most steps for which a trace lasts, even one that has accumulated."""
    if fade > 0.9999:
        return 1 << 40
    return 2 + int(1.01 * math.log(FAINTEST * (1 - fade)) / math.log(max(fade, 1e-9)))
