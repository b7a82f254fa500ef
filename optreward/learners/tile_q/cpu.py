"""The life of a tile-coding agent on the CPU, which has one copy. See `rule.py`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays
from optreward.engine.cpu.networks import environment_steps
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.life import (
    WEIGHTS,
    AgentLife,
    ValueEstimates,
    action_draw,
    check,
    check_value,
    explores_in_tests,
    is_learning,
    is_testing,
    test_copy,
    tick,
    tie_draw,
)
from optreward.engine.cpu.networks.program import NetworkProgram
from optreward.learners.tile_q import rule
from optreward.learners.tile_q.cpu_mind import (
    TileMind,
    best,
    look,
    new_mind,
    place_of,
    q_value,
    raise_traces,
    settle,
    settled_weights,
)
from optreward.numerics.kernels import Kernel, called, inlined
from optreward.numerics.streams import below, draw, fraction, uniform
from optreward.simulators.dynamics import GOES_ON, Spaces
from optreward.simulators.tiling import tiling_of

COPY = np.int64(0)


@Kernel
def be_born(life: AgentLife, mind: TileMind) -> None:
    key = draw(life.clock[0].key, 0, WEIGHTS)
    for tile in range(len(mind.table) // mind.row_size):
        for action in range(mind.actions):
            drawn = uniform(key, tile * mind.actions + action, 0)
            weight = rule.first_weight(mind.settings[0], drawn)
            mind.table[tile * mind.row_size + place_of(action)] = weight


@inlined
def _explore(life: AgentLife, mind: TileMind, copy: int, greedy: int, highest: float) -> int:
    """The epsilon-greedy action, given the first of the best and its value."""
    settings = mind.settings[0]
    bits = action_draw(life, copy, np.int64(0))
    if fraction(bits) < settings.epsilon:
        return int(below(bits, mind.actions))
    if not settings.random_ties:
        return greedy
    tied = 0
    for action in range(mind.actions):
        tied += int(q_value(mind, action) == highest)
    to_skip = below(tie_draw(life, copy), tied)
    for action in range(mind.actions):
        if q_value(mind, action) == highest:
            if to_skip == 0:
                return action
            to_skip -= 1
    return greedy


@inlined
def _learning_step(life: AgentLife, mind: TileMind) -> bool:
    """From the observation last looked at. Gives whether the next step can start from there too."""
    settings = mind.settings[0]
    traces = mind.traces[0]
    greedy, highest = best(mind)
    action = _explore(life, mind, COPY, greedy, highest)
    q = q_value(mind, action)
    if q != highest:
        traces.fade = 0.0
        settle(traces, mind.table, mind.traced)
    raise_traces(mind, action)

    now = tick(life)
    life.actions[COPY, 0] = action
    status = environment_steps.take(life, COPY)
    look(mind, life.observations, COPY)
    next_value = best(mind)[1] if environment_steps.bootstraps(status) else 0.0
    later = settings.gamma * next_value
    estimates = ValueEstimates(q, highest, next_value, later, reward_scale=1.0)
    reward = environment_steps.pay(life, COPY, status, estimates)

    delta = rule.td_error(reward, q, next_value, settings.gamma)
    check_value(life, delta)
    if now < len(life.notes):
        note = life.notes[now]
        note.value = highest
        note.td_error = delta
        note.advantage = q - highest
    goes_on = status == GOES_ON and life.clock[0].step < life.schedule.steps
    rule.learn(traces, settings, delta, goes_on)
    environment_steps.move_on(life, COPY, status)
    if rule.must_settle(traces):
        settle(traces, mind.table, mind.traced)
        return False
    return True


@called
def _test_step(life: AgentLife, mind: TileMind) -> None:
    copy = test_copy(life)
    look(mind, life.observations, copy)
    action, highest = best(mind)
    if not check(life, math.isfinite(highest)):
        return
    if explores_in_tests(life):
        action = _explore(life, mind, copy, action, highest)
    q = q_value(mind, action)
    life.actions[copy, 0] = action
    status = environment_steps.take(life, copy)
    next_value = 0.0
    if life.formula.reads_learner and environment_steps.bootstraps(status):
        look(mind, life.observations, copy)
        next_value = best(mind)[1]
    later = mind.settings[0].gamma * next_value
    estimates = ValueEstimates(q, highest, next_value, later, reward_scale=1.0)
    environment_steps.pay(life, copy, status, estimates)
    environment_steps.move_on(life, copy, status)


@Kernel
def live(life: AgentLife, mind: TileMind, turns: int) -> bool:
    """A step is so short that `by_reference` would slow it by a twentieth."""
    has_looked = False
    for _ in range(turns):
        if is_testing(life):
            _test_step(life, mind)
            has_looked = False
        elif is_learning(life):
            if not has_looked:
                look(mind, life.observations, COPY)
            has_looked = _learning_step(life, mind)
        else:
            return True
    return False


class TileProgram(NetworkProgram):
    be_born = be_born
    live = live
    mind: TileMind

    def __init__(
        self, allocator: Allocator, settings: Mapping[str, Any], spaces: Spaces, steps: int
    ) -> None:
        self.tiling = tiling_of(
            spaces, settings["tilings"], settings["tiles"], settings["max_tiles"]
        )
        self.mind = new_mind(allocator, settings, self.tiling, len(spaces.actions))
        self.largest_first_value = abs(settings["q_init"]) + settings["q_noise"]
        looking = len(self.mind.active) * (self.mind.row_size + len(spaces.names)) // 8
        self.effort = 10 + looking + len(self.mind.table) // steps

    def policy(self) -> Arrays:
        coding = {name: np.asarray(value) for name, value in self.tiling._asdict().items()}
        return {"tile_weights": settled_weights(self.mind), **coding}
