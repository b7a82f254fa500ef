"""The steps in the lanes that all epsilon-greedy learners of action values share."""

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from optreward.engine import draws, epsilon_greedy
from optreward.engine.cpu.tables import lanes
from optreward.engine.cpu.tables.history import History
from optreward.engine.cpu.tables.lanes import Lifetimes, Pack
from optreward.engine.cpu.tables.layouts import Float32Lanes, Int32Lanes, Table
from optreward.engine.cpu.tables.records import record_advantage, record_step
from optreward.engine.draws import StepDraws
from optreward.engine.epsilon_greedy import Row
from optreward.learners.q_learning import rule
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw, uniform
from optreward.numerics.vectors import WIDTH, Vector, load, narrow, where
from optreward.numerics.vectors import lane as lane_of

NON_TERMINAL = np.float32(1)
"""Holds for every step in the lanes, since the end of a return leads to a row of zeros."""


class LaneSettings:
    """The record of the settings that hold in each lane's present episode."""

    alpha: Float32Lanes
    gamma: Float32Lanes
    explore_threshold: Int32Lanes
    tie_mask: Int32Lanes  # on the draw that breaks ties; 0 takes the first
    has_random_ties: bool  # in any lane


@inlined
def note_birth(lives: Lifetimes, settings: LaneSettings, lane: int) -> None:
    given = lanes.settings_of(lives, lane)
    settings.gamma[lane] = given.gamma
    settings.explore_threshold[lane] = epsilon_greedy.threshold_of(given.epsilon)
    settings.tie_mask[lane] = draws.PICK_MASK if given.ties else 0
    if lane == 0:
        settings.has_random_ties = False
    if given.ties:
        settings.has_random_ties = True


@inlined
def settle(lives: Lifetimes, settings: LaneSettings, lane: int) -> None:
    """An agent learns in no test, and in a final test it takes the first of its best actions."""
    settings.alpha[lane] = 0 if lives.pack.testing[lane] else lanes.settings_of(lives, lane).alpha
    if lanes.in_final_test(lives, lane):
        settings.explore_threshold[lane] = 0
        settings.tie_mask[lane] = 0


@inlined
def _starts_as_neighbour(lives: Lifetimes, lane: int) -> bool:
    if lane == 0 or lives.pack.key[lane] != lives.pack.key[lane - 1]:
        return False
    given = lanes.settings_of(lives, lane)
    neighbour = lanes.settings_of(lives, lane - 1)
    return bool(given.q_init == neighbour.q_init and given.q_noise == neighbour.q_noise)


@inlined
def initialise(lives: Lifetimes, q: Table, lane: int) -> None:
    """Give a lane's table [row, action] its values at birth."""
    pack = lives.pack
    tables = lives.tables
    observations = lanes.observations_of(lives, lane)
    first = pack.row_0[lane] + tables.row_size
    if _starts_as_neighbour(lives, lane):  # A copy is quicker than the draws.
        neighbours_first = pack.row_0[lane - 1] + tables.row_size
        for place in range(observations * tables.row_size):
            q[np.uint64(first + place)] = q[np.uint64(neighbours_first + place)]
        return
    given = lanes.settings_of(lives, lane)
    for observation in range(observations):
        row = first + observation * tables.row_size
        for action in range(tables.actions):
            noise = uniform(pack.key[lane], observation * tables.actions + action, draws.NOISE)
            q[row + action] = rule.initial_value(given.q_init, given.q_noise, noise)


@inlined
def with_value(row: Row, changed: Vector, value: Vector) -> Row:
    """The row, in which the action `changed` now has this value, if there is such an action."""
    for action in range(len(row)):
        row = tuple_setitem(row, action, where(changed == action, value, row[action]))
    return row


@inlined
def or_explore(settings: LaneSettings, group: int, greedy: Vector, step_draws: StepDraws) -> Vector:
    threshold = load(settings.explore_threshold, group)
    return epsilon_greedy.or_explore(
        greedy, step_draws.random_action, step_draws.explore_draw, threshold
    )


@inlined
def choose(
    pack: Pack, settings: LaneSettings, group: int, tick: int, row: Row, step_draws: StepDraws
) -> Vector:
    """A group's actions for the step of a tick, whose draws these are."""
    if settings.has_random_ties:
        bits = narrow(draw(load(pack.key, group), tick, draws.TIES))
        greedy = epsilon_greedy.any_best(row, bits & load(settings.tie_mask, group))
    else:
        greedy = epsilon_greedy.first_best(row)
    return or_explore(settings, group, greedy, step_draws)


@inlined
def record_action(
    lives: Lifetimes,
    history: History,
    lane: int,
    reward: float,
    delta: float,
    q_taken: float,
    q_best: float,
) -> None:
    """The move just made, given the values in the state left of its action and of the best."""
    record_step(lives, history, lane, reward, q_best, delta)
    record_advantage(lives, history, lane, lives.pack.tick, q_taken - q_best)


@inlined
def record_group(
    lives: Lifetimes, history: History, group: int, q: Table, reward: Vector, delta: Vector
) -> None:
    """The same for a group, from a table [lane, row, action] that has yet to learn from it."""
    for member in range(WIDTH):
        entry = lives.pack.entry[group + member]
        row = entry - entry % lives.tables.row_size
        record_action(
            lives,
            history,
            lane=group + member,
            reward=lane_of(reward, member),
            delta=lane_of(delta, member),
            q_taken=q[entry],
            q_best=epsilon_greedy.highest(q[row : row + lives.tables.actions]),
        )
