"""A softmax actor with a critic V. REINFORCE, actor-critic and PPO are settings of one rule.

Steps are collected under a fixed policy p and critic, and then, in float32:

    d = r + gamma * V[s'] - V[s]             V[s'] is 0 at a terminal state
    A = d + gamma * lambda * A'              A' is 0 where an episode or the batch ends
    V[s] += critic_alpha * (A + V[s] as it was - V[s])        for each step in turn

and in each epoch, for all steps at once, with the ratio w of the action's chance to its first:

    logits[s] += alpha * w * A * (one-hot action - p[s])

leaving out steps whose w has passed 1 + clip, or 1 - clip, in the direction of A. REINFORCE does
not bootstrap where a batch ends, so with lambda 1 its A is the return less V.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.estimates import Floats
from optreward.core.kernels import Kernel, aligned_zeros, inlined
from optreward.domains.tables import Tables
from optreward.learners.cpu import lanes, living, moving, rows
from optreward.learners.cpu.history import paid_to, record, record_advantage, reward_of
from optreward.learners.cpu.lanes import Life
from optreward.learners.cpu.packing import CERTAIN, PackedTables
from optreward.learners.cpu.program import Program
from optreward.learners.cpu.rows import Table
from optreward.machines.wiring import Wiring

FAINTEST = np.float32(1e-15)  # of an advantage: its products must not be denormal
LEAST_LOGIT = -30.0  # below the highest, likewise

VALUE, PULL, STALE = range(3)  # a row of `notes`: V; the sum of its pushes; whether it had any

STEP = np.dtype(
    [
        *((name, "u4") for name in ("row", "entry")),
        *((name, "f4") for name in ("value", "advantage", "carry", "chance")),
        ("tick", "i8"),
    ]
)


@inlined
def _be_born(pack: Any, lane: int, life: Life, mind: Any) -> None:
    actions, _, logits, chances, notes, batch, filled = mind
    filled[lane] = 0
    for at in range(pack.row_0[lane], pack.row_0[lane] + len(logits) // len(batch)):
        logits[at], chances[at], notes[at] = 0, 1 / len(actions), 0


@inlined
def _choose(pack: Any, lane: int, life: Life, history: Any, mind: Any) -> Any:
    urge, _ = moving.dice(pack.key[lane], pack.tick, 0)
    actions, _, _, chances, _, _, _ = mind
    return rows.sample(chances, pack.row[lane], len(actions), (urge + 0.5) / CERTAIN)


@inlined
def _move_row(row: Any, actions: int, logits: Table, chances: Table, pull: Any) -> None:
    for at in range(row, row + actions):
        logits[np.uint64(at)] -= pull * chances[np.uint64(at)]
    best, total = rows.most(logits, row, 1, actions), np.float32(0)
    for at in range(row, row + actions):
        chances[np.uint64(at)] = np.exp(max(np.float64(logits[np.uint64(at)] - best), LEAST_LOGIT))
        total += chances[np.uint64(at)]
    for at in range(row, row + actions):
        chances[np.uint64(at)] /= total


@inlined
def _update(pack: Any, lane: int, settings: Any, history: Any, mind: Any) -> None:
    actions, _, logits, chances, notes, batch, filled = mind
    steps, count, advantage = batch[lane], filled[lane], np.float32(0)
    alpha, critic_alpha = np.float32(settings.alpha), np.float32(settings.critic_alpha)
    for at in range(count - 1, -1, -1):
        step = steps[np.uint64(at)]
        advantage = rows.flushed(step.advantage + step.carry * advantage, FAINTEST)
        step.advantage = advantage
        if history is not None:
            record_advantage(pack, lane, step.tick, history, advantage)
    for at in range(count if settings.baseline else 0):
        step = steps[at]
        notes[step.row] += critic_alpha * (step.advantage + step.value - notes[step.row])
    for _ in range(int(settings.epochs)):
        for at in range(count):
            step = steps[at]
            ratio = chances[step.entry] / step.chance
            beyond = (ratio - 1 if step.advantage > 0 else 1 - ratio) > settings.clip
            if step.advantage != 0 and not beyond:
                push = alpha * ratio * step.advantage
                logits[step.entry] += push
                notes[step.row + np.uint32(PULL)] += push
                notes[step.row + np.uint32(STALE)] = 1
        for at in range(count):
            row = np.int64(steps[at].row)
            if notes[np.uint64(row + STALE)]:
                _move_row(row, len(actions), logits, chances, notes[row + PULL])
                notes[row + PULL] = notes[row + STALE] = 0
    filled[lane] = 0


@inlined
def _penalty(pack: Any, lane: int, life: Life, reference: Any, chance: Any) -> Any:
    tables = life.tables
    row = (pack.entry[lane] - pack.row_0[lane]) // tables.row_size
    first = tables.first_observation[life.jobs.environment[pack.first_job + lane]]
    usual = reference[first + row - 1, pack.action[lane]] if len(reference) else 1 / tables.actions
    return np.log(np.float64(chance) / usual)


@inlined
def _outlook(pack: Any, lane: int, life: Life, mind: Any) -> Any:
    """Whether the step ends a return, whether an update is due, and what its target adds."""
    _, _, _, _, notes, _, filled = mind
    settings, tick = lanes.settings_of(pack, life.jobs, lane), pack.tick
    ends = lanes.return_ends(pack, lane, tick, life.schedule)
    due = not pack.testing[lane] and filled[lane] + 1 >= settings.batch
    due |= lanes.is_last(pack, lane, tick, life.schedule) or (ends and not settings.bootstraps)
    later = np.float32(settings.gamma) * notes[np.uint32(pack.row[lane])]
    return ends, due, np.float32(0) if due and not settings.bootstraps else later


@inlined
def _estimate(pack: Any, lane: int, life: Life, mind: Any) -> Any:
    _, _, _, _, notes, _, _ = mind
    value = notes[pack.entry[lane] - pack.action[lane]]
    return value, value, notes[pack.row[lane]], _outlook(pack, lane, life, mind)[2]


@inlined
def _learn(pack: Any, lane: int, life: Life, history: Any, mind: Any) -> None:
    _, reference, _, chances, notes, batch, filled = mind
    settings, tick = lanes.settings_of(pack, life.jobs, lane), pack.tick
    entry, row = np.uint32(pack.entry[lane]), np.uint32(pack.entry[lane] - pack.action[lane])
    ends, due, later = _outlook(pack, lane, life, mind)
    value, reward = notes[row], paid_to(pack, lane, life, history)
    if history is not None:
        reward = reward_of(pack, lane, tick, life, history, reward, value, later)
    if settings.kl:
        reward -= np.float32(settings.kl * _penalty(pack, lane, life, reference, chances[entry]))
    if history is not None:
        record(pack, lane, tick, life, history, reward, value, reward + later - value)
    if not pack.testing[lane]:
        step = batch[lane, filled[lane]]
        step.row, step.entry, step.value, step.chance = row, entry, value, chances[entry]
        step.advantage, step.tick = reward + later - value, tick
        step.carry = 0 if ends else settings.gamma * settings.lam
        filled[lane] += 1
        if due:
            _update(pack, lane, settings, history, mind)


@inlined
def _step_until(pack: Any, stop: int, life: Life, history: Any, mind: Any) -> None:
    living.lane_by_lane(_choose, _estimate, _learn, pack, stop, life, history, mind)


@inlined
def _retire(pack: Any, lane: int, life: Life, mind: Any) -> None:
    _, _, logits, _, _, _, _ = mind
    living.retire(pack, lane, life, logits)


def _live(
    allowance: int,
    life: Life,
    history: Any,
    actions: Any,
    reference: Floats,
    batch: Any,
    filled: Any,
    notes: Table,
    chances: Table,
    logits: Table,
) -> Any:
    mind = actions, reference, logits, chances, notes, batch, filled
    size, settle = len(logits) // len(batch), living.nothing
    return living.live(_be_born, settle, _step_until, _retire, allowance, size, life, history, mind)


class ActorProgram(Program):
    kernel = Kernel(_live)
    lanes = 8

    def effort(self, tables: PackedTables, wiring: Wiring | None) -> int:
        return 8 + 8 * int(max(self.learner.choices().get("epochs", [1])))

    def of_domain(self, tables: Tables) -> tuple[Floats]:
        return (tables.reference,)

    def mind(
        self, tables: PackedTables, lanes: int, settings: NDArray[np.void], *extras: Any
    ) -> Any:
        size = lanes * tables.rows * tables.row_size
        batch = np.zeros((lanes, int(settings["batch"].max())), STEP)
        return batch, np.zeros(lanes, np.int64), *(aligned_zeros(size, "f4") for _ in range(3))
