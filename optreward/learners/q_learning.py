"""Epsilon-greedy Q-learning.

With probability epsilon the agent acts uniformly at random, else greedily, and then

    Q[s, a] += alpha * (r + gamma * max Q[s'] - Q[s, a])

in float32. A terminal state leads to a row of zeros; a time limit still bootstraps.
Q is [lane, row, action], flat. The next row is loaded once a step, an action a vector, and
serves both the update and the next greedy choice.
"""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from optreward.core.kernels import Kernel, aligned_zeros, inlined
from optreward.core.settings import Choices, Share, Value
from optreward.core.streams import draw, uniform
from optreward.core.vectors import (
    WIDTH,
    Vector,
    gather,
    gather_rows,
    load,
    narrow,
    scatter,
    splat,
    store,
    where,
)
from optreward.learners import lanes
from optreward.learners.interface import Learner
from optreward.learners.lanes import LANES, PICK_BITS, Jobs, Memory, Results, Schedule
from optreward.learners.world import CERTAIN, World

ALPHA, EPSILON, GAMMA, Q_INIT, Q_NOISE, TIES = range(6)

AGENTS = np.dtype(
    [
        ("alpha", "f4", LANES),  # 0 while frozen
        ("gamma", "f4", LANES),
        ("explore_below", "i4", LANES),
        ("tie_bits", "i4", LANES),  # a mask on the draw that breaks ties; 0 takes the first
        ("greedy", "i4", LANES),
        ("random_ties", "?"),
    ],
    align=True,
)

Table = NDArray[np.float32]


@inlined
def take_settings(pack: Any, agents: Any, jobs: Jobs) -> None:
    agents.random_ties = False
    for lane in range(pack.used):
        settings = jobs.settings[jobs.candidate[lanes.job_of(pack, jobs, lane)]]
        agents.gamma[lane] = settings[GAMMA]
        agents.explore_below[lane] = np.rint(settings[EPSILON] * CERTAIN)
        agents.tie_bits[lane] = (1 << PICK_BITS) - 1 if settings[TIES] else 0
        agents.random_ties |= settings[TIES] > 0


@inlined
def _be_born(pack: Any, q: Table, world: World, jobs: Jobs) -> None:
    for lane in range(pack.used):
        job = lanes.job_of(pack, jobs, lane)
        settings = jobs.settings[jobs.candidate[job]]
        for observation in range(world.observations[jobs.environment[job]]):
            row = pack.row_0[lane] + (observation + 1) * world.row_size
            for action in range(world.actions):
                noise = uniform(pack.key[lane], observation * world.actions + action, lanes.NOISE)
                q[row + action] = settings[Q_INIT] + settings[Q_NOISE] * (2 * noise - 1)


@inlined
def _retire(pack: Any, lane: int, q: Table, world: World, jobs: Jobs, results: Results) -> None:
    job = pack.first_job + lane
    for observation in range(world.observations[jobs.environment[job]]):
        row = pack.row_0[lane] + (observation + 1) * world.row_size
        best = 0
        for action in range(world.actions):
            results.diverged[job] |= not np.isfinite(q[row + action])
            best = action if q[row + action] > q[row + best] else best
        if results.policy.shape[1]:
            results.policy[job, observation] = best


@inlined
def _prefer(
    pack: Any, agents: Any, group: int, tick: int, row: Any, changed: Vector, value: Vector
) -> None:
    """Find the greedy action at `tick` from `row`, whose action `changed` is now worth `value`."""
    best, greedy = where(changed == 0, value, row[0]), splat(np.int32(0))
    for action in range(1, len(row)):
        worth = where(changed == action, value, row[action])
        greedy = where(worth > best, action, greedy)
        best = where(worth > best, worth, best)
    if agents.random_ties:
        ties = splat(np.int32(0))
        for action in range(len(row)):
            ties = where(where(changed == action, value, row[action]) == best, ties + 1, ties)
        bits = narrow(draw(load(pack.key, group), tick, lanes.TIES)) & load(agents.tie_bits, group)
        skip = (bits * ties) >> PICK_BITS
        for action in range(len(row)):
            tied = where(changed == action, value, row[action]) == best
            greedy = where(tied & (skip == 0), action, greedy)
            skip = where(tied, skip - 1, skip)
    store(agents.greedy, group, greedy)


@inlined
def act(pack: Any, agents: Any, group: int, dice: Any) -> None:
    urge, random_action, luck, band = dice
    explores = urge < load(agents.explore_below, group)
    lanes.act(pack, group, where(explores, random_action, load(agents.greedy, group)), luck, band)


@inlined
def _learn(
    pack: Any, agents: Any, group: int, tick: int, q: Table, memory: Memory, actions: Any
) -> None:
    row = gather_rows(q, pack.row, group, actions)
    best = row[0]
    for action in range(1, len(actions)):
        best = where(row[action] > best, row[action], best)
    target = gather(memory.reward, pack.kind, group) + load(agents.gamma, group) * best
    value = gather(q, pack.entry, group)
    value = value + load(agents.alpha, group) * (target - value)
    # An agent that stayed where it was has just changed the row that it acts on next.
    changed = load(pack.entry, group) - load(pack.row, group)
    _prefer(pack, agents, group, tick + 1, row, changed, value)
    scatter(q, pack.entry, group, value)


@inlined
def _step_until(
    stop: int, pack: Any, agents: Any, q: Table, world: World, memory: Memory, actions: Any
) -> None:
    """The hot loop. Each stage runs over all groups, so that their loads overlap."""
    tick, used, ended = pack.tick, pack.used, False
    for group in range(0, used, WIDTH):
        row = gather_rows(q, pack.row, group, actions)
        _prefer(pack, agents, group, tick, row, splat(np.int32(-1)), row[0])
    while tick < stop and not ended:
        if pack.one_lifetime:
            dice = lanes.roll_once(pack, tick, world)
            for group in range(0, used, WIDTH):
                act(pack, agents, group, dice)
        else:
            for group in range(0, used, WIDTH):
                act(pack, agents, group, lanes.roll(pack, group, tick, world))
        ended = lanes.move(pack, used, world)
        for group in range(0, used, WIDTH):
            _learn(pack, agents, group, tick, q, memory, actions)
            lanes.tally(pack, group, memory)
        tick += 1
    pack.tick = tick


def _live(
    world: World,
    schedule: Schedule,
    jobs: Jobs,
    memory: Memory,
    results: Results,
    allowance: int,
    actions: tuple[int, ...],
    all_agents: NDArray[np.void],
    q: Table,
) -> int:
    pack: Any = memory.pack[0]
    agents: Any = all_agents[0]
    taken = 0
    while pack.first_job < len(jobs.key) and taken < allowance:
        if pack.used == 0:
            lanes.board(pack, memory, jobs, len(q) // min(LANES, lanes.padded(len(jobs.key))))
            take_settings(pack, agents, jobs)
            _be_born(pack, q, world, jobs)
        start, stop = pack.tick, pack.tick + (allowance - taken) // pack.used + 1
        for lane in range(pack.used):
            if lanes.is_due(pack, lane):
                if lanes.attend(pack, lane, world, schedule, jobs, memory, results):
                    _retire(pack, lane, q, world, jobs, results)
                alpha = jobs.settings[jobs.candidate[lanes.job_of(pack, jobs, lane)], ALPHA]
                agents.alpha[lane] = 0.0 if pack.testing[lane] else alpha
            stop = min(stop, pack.deadline[lane])
        if pack.living:
            _step_until(stop, pack, agents, q, world, memory, actions)
            taken += (pack.tick - start) * pack.living
        else:
            pack.first_job += LANES
            pack.used = 0
    return taken


class QLearning(Learner):
    kernel = Kernel(_live)
    scales = {"alpha": "log", "epsilon": "log", "gamma": "horizon"}

    name: str = "q-learning"
    alpha: Choices[Share] = Field(
        [0.1], description="the learning rate; a list, here or below, is searched with the reward"
    )
    epsilon: Choices[Share] = Field([0.1], description="the chance of a random action")
    gamma: Choices[Share] = Field([0.99], description="the discount")
    q_init: Choices[Value] = Field([0.0], description="Q starts uniform in q_init +- q_noise")
    q_noise: Choices[Annotated[Value, Field(ge=0)]] = Field([0.001])
    ties: Choices[Literal["first", "random"]] = Field(
        ["first"], description='among equally good actions: "first" or "random"'
    )

    @staticmethod
    def mind(world: World, lanes: int, *lessons: Any) -> tuple[NDArray[Any], ...]:
        q = aligned_zeros(lanes * world.rows * world.row_size, np.float32)
        return aligned_zeros(1, AGENTS), q
