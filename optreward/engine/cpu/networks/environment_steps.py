"""Stepping the copies of an environment, and tallying what happens.

A learner puts an action in a copy's row and calls `take`. It looks at the row's new observation,
learns from what `pay` gives, and calls `move_on`. It does the same in the copy for tests, without
learning, whenever a test is due and no update is.
"""

import math

import numpy as np

from optreward.engine.cpu.networks import scores, step_formula, visits
from optreward.engine.cpu.networks.dynamics_calls import ask, row_address, start_episode
from optreward.engine.cpu.networks.life import (
    ENVIRONMENT,
    EPISODES,
    EPISODES_ENDED,
    TESTS,
    THEIR_FITNESS,
    AgentLife,
    ValueEstimates,
    is_alive,
    is_test,
    test_copy,
    tick,
)
from optreward.formulas import registers
from optreward.numerics.kernels import Kernel, called, inlined
from optreward.numerics.references import by_reference
from optreward.numerics.streams import draw
from optreward.simulators.dynamics import (
    DRAW,
    GOES_ON,
    PAUSED,
    STEP,
    TERMINATED,
    TRUNCATED,
)

BEFORE, AFTER = np.int64(0), np.int64(1)


@inlined
def bootstraps(status: int) -> bool:
    """Whether the value of the observation reached counts, as it does at a time limit."""
    return status in (GOES_ON, TRUNCATED)


@inlined
def _has_tests(life: AgentLife) -> bool:
    return life.schedule.tested or life.schedule.final_tests > 0


@Kernel
def begin(whole_life: AgentLife) -> None:
    """Every copy draws the same environment, and starts an episode of its own."""
    life = by_reference(whole_life)
    key = life.clock[0].key
    for copy in range(len(life.copies)):
        if copy < test_copy(life):
            life.copies[copy].key = draw(key, copy, EPISODES)
        elif _has_tests(life):
            life.copies[copy].key = draw(key, 0, TESTS)
        else:
            return
        if is_alive(life):
            ask(life, np.int64(DRAW), copy, draw(key, 0, ENVIRONMENT))
        start_episode(life, copy)


@called
def _snapshot(life: AgentLife, copy: int, side: int) -> None:
    for byte in range(life.rows.shape[1]):
        life.snapshots[tick(life), side, byte] = life.rows[copy, byte]


@inlined
def _tally_row(life: AgentLife, copy: int) -> int:
    """The time bins hold the steps of learning, or those of the tests between its episodes."""
    if is_test(life, copy) == life.schedule.tested:
        return int(life.clock[0].bin)
    return len(life.tallies) - 1


@inlined
def _copy_with_memories(life: AgentLife, copy: int) -> int:
    """A test reads the first copy's memories, and leaves them as they are."""
    return 0 if is_test(life, copy) else copy


@inlined
def take(life: AgentLife, copy: int) -> int:
    """Take the action in a copy's row. Gives the status."""
    clock = life.clock[0]
    progress = life.copies[copy]
    if not is_test(life, copy) and clock.step == life.schedule.bin_ends[clock.bin]:
        clock.bin += 1
        scores.begin_bin(life.scores, clock.bin)
    if tick(life) < len(life.notes):
        _snapshot(life, copy, BEFORE)
    if life.formula.reads_state_left:
        values = life.formula.registers[_copy_with_memories(life, copy)]
        step_formula.read_state_left(life.formula, values, row_address(life, copy))
    if len(life.visits.entries):
        progress.site = visits.site_key(life.visits, life.observations[copy])

    status: int = ask(life, np.int64(STEP), copy, progress.episode_key)
    progress.age += 1
    if progress.age == life.schedule.episode and status == GOES_ON:
        status = TRUNCATED
    elif progress.age == life.schedule.episode and status == PAUSED:
        status = TERMINATED

    tally = life.tallies[_tally_row(life, copy)]
    fitness = 0.0
    for column in range(len(life.worth)):
        amount = life.amounts[copy, column]
        fitness += life.worth[column] * amount
        tally[column] += amount
    progress.fitness += fitness
    return status


@called
def _formula_pay(
    life: AgentLife, copy: int, status: int, estimates: ValueEstimates, table_pay: float
) -> float:
    step = life.clock[0].step
    progress = life.copies[copy]
    learns = not is_test(life, copy)
    values = life.formula.registers[_copy_with_memories(life, copy)]
    values[registers.LEARNS, 0] = learns
    values[registers.COUNTS, 0] = learns != _has_tests(life)
    values[registers.AGE, 0] = step
    values[registers.EPISODE_STEP, 0] = progress.age - 1
    values[registers.Q, 0] = estimates.q
    values[registers.VALUE, 0] = estimates.value
    values[registers.NEXT_VALUE, 0] = estimates.next_value
    # A formula's surprise is |its pay + LATER - Q| * REWARD_SCALE, so LATER is in units of reward.
    later = estimates.q + (estimates.later - estimates.q) / estimates.reward_scale
    values[registers.LATER, 0] = later + table_pay
    values[registers.REWARD_SCALE, 0] = estimates.reward_scale
    if life.visits.counts_actions:
        visits.note_action(life.visits, values, progress.site, life.actions[copy], step, learns)
    if life.visits.counts_sites:
        reached = visits.ENDED
        if bootstraps(status):
            reached = visits.site_key(life.visits, life.observations[copy])
        is_last = status != GOES_ON or step + 1 == life.schedule.steps
        visits.note_move(life.visits, values, progress.site, reached, step, learns, is_last)
    step_formula.read_step(life.formula, values, row_address(life, copy))
    registers.run(life.formula.code, values)
    return float(values[registers.REWARD, 0])


@called
def _record(life: AgentLife, copy: int, status: int, reward: float) -> None:
    """The learner may then fill in what it made of the step."""
    _snapshot(life, copy, AFTER)
    note = life.notes[tick(life)]
    note.copy = copy
    note.episode = life.copies[copy].episode
    note.testing = is_test(life, copy)
    note.status = status
    note.reward = reward
    note.value = note.td_error = note.advantage = math.nan


@inlined
def pay(life: AgentLife, copy: int, status: int, estimates: ValueEstimates) -> float:
    """The reward for the step just taken, which this completes.

    The `estimates` matter only if the formula `reads_learner`.
    """
    clock = life.clock[0]
    progress = life.copies[copy]
    reward: float = clock.shift
    for column in range(len(life.pay)):
        reward += life.pay[column] * life.amounts[copy, column]
    if len(life.formula.code.instructions):
        reward += _formula_pay(life, copy, status, estimates, reward)
    if clock.delayed:
        progress.held += reward
        reward = 0.0
        if status != GOES_ON:
            reward = progress.held
            progress.held = 0.0
    clock.largest = max(clock.largest, abs(reward))
    if tick(life) < len(life.notes):
        _record(life, copy, status, reward)
    if is_test(life, copy):
        clock.tested += 1
    else:
        clock.step += 1
    return reward


@inlined
def _began_in_this_bin(life: AgentLife, copy: int) -> bool:
    """Whether the episode of the copy that took the last step of learning did."""
    clock = life.clock[0]
    first_step = clock.step - 1 - (life.copies[copy].age - 1) * test_copy(life)
    return bool(clock.bin == 0 or first_step >= life.schedule.bin_ends[clock.bin - 1])


@called
def _end_episode(life: AgentLife, copy: int) -> None:
    clock = life.clock[0]
    schedule = life.schedule
    progress = life.copies[copy]
    testing = is_test(life, copy)
    tally = life.tallies[_tally_row(life, copy)]
    tally[EPISODES_ENDED] += 1
    tally[THEIR_FITNESS] += progress.fitness
    if schedule.margin and _began_in_this_bin(life, copy):
        scores.add_return(life.scores, clock.bin, copy, progress.fitness)
    if schedule.window and testing == schedule.tested:
        par = schedule.par[progress.episode % len(schedule.par)]  # Episodes take tasks in turn.
        scores.add_pace(life.scores, clock.bin, progress.fitness / progress.age / par)
    if testing:
        clock.tests_due -= 1
    elif schedule.tested:
        clock.tests_due += 1
    progress.episode += 1
    start_episode(life, copy)


@called
def end_learning(life: AgentLife) -> None:
    """The episodes that are cut get as many tests as their steps would have got in one copy."""
    clock = life.clock[0]
    clock.tests_due += life.schedule.final_tests
    if life.schedule.tested:
        cut_steps = 0
        for copy in range(test_copy(life)):
            cut_steps += life.copies[copy].age
        clock.tests_due += (cut_steps + life.schedule.episode - 1) // life.schedule.episode


@inlined
def end_any_episode(life: AgentLife, copy: int, status: int) -> None:
    if status not in (GOES_ON, PAUSED):
        _end_episode(life, copy)


@inlined
def move_on(life: AgentLife, copy: int, status: int) -> None:
    end_any_episode(life, copy, status)
    if life.clock[0].step == life.schedule.steps and not is_test(life, copy):
        end_learning(life)
