"""Watkins's Q(lambda), linear in a tile coding.

Q(s, a) is the sum of a weight for each tile that s lies in, one in each tiling. After a step,

    e(tile, a) = 1 for the tiles of s, or e + 1 if traces accumulate
    w += alpha / tilings * (r + gamma * max Q(s', .) - Q(s, a)) * e        e *= gamma * lambda

All traces are cleared before an action that is not greedy, and when an episode ends.

A step touches only its own tiles, however many traces there are. The table holds w' and e', where
e = fade * e' and w = w' + credit * e', and only the two numbers `fade` and `credit` change for the
rest. They are worked into the table when traces are cleared, or before `fade` costs precision.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.engine.cpu.networks import environment_steps
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.environment_steps import ACTING, TIES, WEIGHTS, Life
from optreward.engine.cpu.networks.program import NetworkProgram, record
from optreward.numerics.kernels import Kernel, called, compact
from optreward.numerics.streams import below, draw, fraction, mix, uniform
from optreward.numerics.vectors import (
    WIDTH,
    element,
    floor,
    lane,
    load,
    load_like,
    splat,
    store,
    where,
    zeros,
)
from optreward.simulators.dynamics import GOES_ON, Spaces
from optreward.simulators.tiling import tiling_of

GROUP = 4  # actions, whose weights and then traces fill a cache line
FAINTEST_FADE, FAINTEST_TRACE = 2.0**-16, 2.0**-30

_WHOLE = "tilings", "tiles", "actions", "hashed", "row", "random_ties", "accumulates", "traced"
_REAL = "alpha", "epsilon", "gamma", "lam", "q_init", "q_noise", "fade", "credit"
SETTINGS = np.dtype([(key, "i8") for key in _WHOLE] + [(key, "f8") for key in _REAL])


class Mind(NamedTuple):
    settings: NDArray[np.void]  # [1]
    axes: Floats  # [number, low or scale or stride], as a `Tiling` has them
    offsets: Floats  # [number x tiling], with tilings padded to whole vectors
    firsts: Floats  # [tiling] likewise
    table: Floats  # [tile x group of actions x weight or trace x action]
    traced: NDArray[np.int32]  # where the weights lie whose traces are not 0
    numbers: Floats  # [tiling], for the work of finding tiles
    active: Integers  # [tiling] where the rows of the last observation's tiles start
    sums: Floats  # the sum of those rows
    counting: Floats  # 0, 1, 2, ...


@Kernel
def be_born(life: Life, mind: Mind) -> None:
    settings, key = mind.settings[0], draw(life.clock[0].key, 0, WEIGHTS)
    for tile in range(len(mind.table) // settings.row):
        for action in range(settings.actions):
            noise = settings.q_noise * (2 * uniform(key, tile * settings.actions + action, 0) - 1)
            at = tile * settings.row + _place(action)
            mind.table[at] = (settings.q_init + noise) / settings.tilings


@compact
def _place(action: int) -> int:
    """Where in a row an action's weight lies. Its trace is a `GROUP` further on."""
    return action + (action & -GROUP)


@compact
def _look(life: Life, mind: Mind, copy: int) -> None:
    """Find the tiles of a copy's observation, and sum their rows."""
    settings, axes = mind.settings[0], mind.axes
    for first in range(0, settings.tilings, WIDTH):
        numbers = load(mind.firsts, first)
        for at in range(len(axes)):
            scaled = (life.observations[copy, at] - axes[at, 0]) * axes[at, 1]
            scaled = splat(min(scaled, settings.tiles) if scaled > 0 else 0.0)
            offsets = load(mind.offsets, at * len(mind.firsts) + first)
            numbers = numbers + floor(scaled + offsets) * axes[at, 2]
        store(mind.numbers, first, numbers)
    for first in range(0, settings.row, 2 * GROUP):
        weights = traces = zeros(mind.table, GROUP)
        for tiling in range(settings.tilings):
            tile = np.int64(mind.numbers[tiling])
            if settings.hashed:
                tile = below(mix(np.uint64(tile)), settings.hashed)
            at = mind.active[tiling] = tile * settings.row
            weights = weights + load_like(weights, mind.table, at + first)
            traces = traces + load_like(traces, mind.table, at + first + GROUP)
        store(mind.sums, first, weights)
        store(mind.sums, first + GROUP, traces)


@compact
def _value(mind: Mind, action: int) -> Any:
    at = _place(action)
    return element(mind.sums, at) + mind.settings[0].credit * element(mind.sums, at + GROUP)


@compact
def _best(mind: Mind) -> tuple[int, float]:
    chosen, top = 0, _value(mind, 0)
    for action in range(1, mind.settings[0].actions):
        value = _value(mind, action)
        chosen, top = action if value > top else chosen, max(top, value)
    return chosen, top


@compact
def _choose(mind: Mind, clock: Any) -> tuple[int, float, float]:
    """An action, its value, and the highest value."""
    settings, bits = mind.settings[0], draw(clock.key, clock.step, ACTING)
    chosen, top = _best(mind)
    if fraction(bits) < settings.epsilon:
        chosen = below(bits, settings.actions)
    elif settings.random_ties:
        tied = 0
        for action in range(settings.actions):
            tied += _value(mind, action) == top
        left = below(draw(clock.key, clock.step, TIES), tied)
        for action in range(settings.actions):
            if _value(mind, action) == top:
                chosen = action if left == 0 else chosen
                left -= 1
    return chosen, _value(mind, chosen), top


@called
def _settle(settings: Any, table: Floats, traced: NDArray[np.int32], fade: float) -> None:
    """Work the credit into the weights, and this fade into the traces."""
    kept, credit = 0, settings.credit
    for at in traced[: settings.traced]:
        trace = table[np.uint32(at + GROUP)]
        table[np.uint32(at)] += credit * trace
        trace = trace * fade if trace * fade > FAINTEST_TRACE else 0.0
        table[np.uint32(at + GROUP)], traced[np.uint32(kept)] = trace, at
        kept += trace > 0
    settings.traced, settings.credit, settings.fade = kept, 0.0, 1.0


@compact
def _mark(mind: Mind, action: int) -> None:
    """Raise the traces of an action in the active tiles. Their weights stay as they are."""
    settings, table, like = mind.settings[0], mind.table, zeros(mind.table, GROUP)
    own, first = action % GROUP, _place(action & -GROUP)
    taken, one = load_like(like, mind.counting, 0) == own, 1 / settings.fade
    traced, credit, accumulates = settings.traced, settings.credit, settings.accumulates
    for row in mind.active:
        at = row + first
        before = load_like(like, table, at + GROUP)
        mind.traced[np.uint32(traced)] = at + own
        traced += lane(before, own) == 0
        after = where(taken, before * accumulates + one, before)
        store(table, at, load_like(like, table, at) - (after - before) * credit)
        store(table, at + GROUP, after)
    settings.traced = traced


@Kernel
def learn(life: Life, mind: Mind, turns: int) -> Any:
    settings, clock, seen = mind.settings[0], life.clock[0], False
    rate, fading = settings.alpha / settings.tilings, settings.gamma * settings.lam
    for _ in range(turns):
        if not environment_steps.is_learning(life):
            break
        if not seen:
            _look(life, mind, 0)
        action, value, top = _choose(mind, clock)
        if value != top:
            _settle(settings, mind.table, mind.traced, 0.0)
        _mark(mind, action)
        life.actions[0, 0], step = action, clock.step
        status = environment_steps.take(life, 0)
        _look(life, mind, 0)
        after = _best(mind)[1] if environment_steps.bootstraps(status) else 0.0
        error = (
            environment_steps.pay(life, 0, status, (value, top, after))
            - value
            + settings.gamma * after
        )
        environment_steps.check_value(life, error)
        if step < len(life.notes):
            note = life.notes[step]
            note.value, note.td_error, note.advantage = top, error, value - top
        settings.credit += rate * error * settings.fade
        settings.fade *= fading if status == GOES_ON and clock.step < clock.steps else 0.0
        seen = settings.fade > FAINTEST_FADE
        if not seen:
            _settle(settings, mind.table, mind.traced, settings.fade)
            environment_steps.move_on(life, 0, status)
    return not environment_steps.is_learning(life)


@Kernel
def test(life: Life, mind: Mind, turns: int) -> Any:
    for _ in range(turns):
        if not environment_steps.is_testing(life):
            break
        _look(life, mind, 1)
        life.actions[1, 0], value = _best(mind)
        if environment_steps.check(life, math.isfinite(value)):
            status, after = environment_steps.take(life, 1), 0.0
            if life.formula.reads_learner and environment_steps.bootstraps(status):
                _look(life, mind, 1)
                after = _best(mind)[1]
            environment_steps.pay(life, 1, status, (value, value, after))
            environment_steps.move_on(life, 1, status)
    return not environment_steps.is_testing(life)


class TileProgram(NetworkProgram):
    be_born, learn, test = be_born, learn, test

    def __init__(
        self, new: Allocator, settings: Mapping[str, Any], spaces: Spaces, steps: int
    ) -> None:
        sizes = settings["tilings"], settings["tiles"], settings["max_tiles"]
        self.tiling = tiling = tiling_of(spaces, *sizes)
        self.actions, tilings = len(spaces.actions), len(tiling.firsts)
        row, spare = 2 * GROUP * -(-self.actions // GROUP), -tilings % WIDTH
        derived = {"tilings": tilings, "tiles": tiling.tiles, "actions": self.actions, "row": row}
        derived |= {"hashed": tiling.size * tiling.hashed, "fade": 1}
        derived["random_ties"] = settings["ties"] == "random"
        derived["accumulates"] = settings["traces"] == "accumulating"
        self.mind = Mind(
            record(new, SETTINGS, {**settings, **derived}),
            np.column_stack([tiling.lows, tiling.scales, tiling.strides]),
            np.pad(tiling.offsets, [(0, 0), (0, spare)]).ravel(),
            np.pad(tiling.firsts, (0, spare)),
            new(tiling.size * row, np.float64),
            new(tiling.size * self.actions + 1, np.int32),
            new(tilings + spare, np.float64),
            new(tilings, np.int64),
            new(row, np.float64),
            np.arange(float(GROUP)),
        )
        self.effort = 10 + tilings * (row + len(spaces.names)) // 8 + len(self.mind.table) // steps

    def policy(self) -> Arrays:
        groups = self.mind.table.reshape(self.tiling.size, -1, 2, GROUP)
        weights = groups[:, :, 0].reshape(self.tiling.size, -1)[:, : self.actions]
        coding = {name: np.asarray(value) for name, value in self.tiling._asdict().items()}
        return {"tile_weights": weights.copy(), **coding}
