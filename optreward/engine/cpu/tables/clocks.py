"""Each lane's episodes, tests, phases and time bins.

The hot loops know none of these. They run to the earliest lane's deadline, or until a return
ends, and `attend` then sees to the lanes that are due.
"""

from optreward.engine import draws
from optreward.engine.cpu.tables import lanes, scores
from optreward.engine.cpu.tables.lanes import Lifetimes, Pack
from optreward.engine.packed_tables import EDGE
from optreward.engine.schedule import NEVER
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import uniform


@inlined
def is_due(pack: Pack, lane: int) -> bool:
    return bool(pack.deadline[lane] == pack.tick or pack.row[lane] == pack.row_0[lane])


@inlined
def ends_learning(lives: Lifetimes, lane: int) -> bool:
    """Whether the step of this tick is the lane's last step of learning."""
    pack = lives.pack
    learned = pack.learned[lane] + pack.tick + 1 - pack.attended[lane]
    return bool(not pack.testing[lane] and learned == lives.schedule.steps)


@inlined
def reaches_time_limit(lives: Lifetimes, lane: int) -> bool:
    """Whether the step of this tick is the last that an episode can have."""
    pack = lives.pack
    episode_step = pack.episode_step[lane] + pack.tick + 1 - pack.attended[lane]
    return bool(episode_step == lives.schedule.episode)


@inlined
def truncates(lives: Lifetimes, lane: int) -> bool:
    """Whether the episode ends with the step of this tick, whatever its outcome."""
    return bool(reaches_time_limit(lives, lane) or ends_learning(lives, lane))


@inlined
def ends_return(lives: Lifetimes, lane: int) -> bool:
    """Whether the move just made ends the episode, or the agent's machine."""
    return bool(lives.pack.row[lane] == lives.pack.row_0[lane] or truncates(lives, lane))


@inlined
def state_number(lives: Lifetimes, place: int) -> int:
    """The state that a place in the edges belongs to, or a number below 0 for a terminal one."""
    return place // (lives.tables.actions * EDGE)


@inlined
def _catch_up(pack: Pack, lane: int) -> None:
    elapsed = pack.tick - pack.attended[lane]
    pack.attended[lane] = pack.tick
    pack.episode_step[lane] += elapsed
    if not pack.testing[lane]:
        pack.learned[lane] += elapsed


@inlined
def _plan_next_episode(lives: Lifetimes, lane: int, last_was_complete: bool) -> None:
    """Decide whether the next episode is a test, and which task it has."""
    pack = lives.pack
    schedule = lives.schedule
    if schedule.final_tests and pack.learned[lane] == schedule.steps:
        pack.testing[lane] = pack.final_tests[lane] < schedule.final_tests
        pack.turn[lane] = pack.final_tests[lane] % lives.tables.turns
        pack.final_tests[lane] += 1
    elif schedule.tested and not pack.testing[lane]:
        pack.testing[lane] = True  # It has the task of the episode before it.
    else:
        pack.testing[lane] = False
        if last_was_complete:
            pack.turn[lane] = (pack.turn[lane] + 1) % lives.tables.turns


@inlined
def _start_episode(lives: Lifetimes, lane: int) -> None:
    pack = lives.pack
    tables = lives.tables
    task = lanes.environment_of(lives, lane) * tables.turns + pack.turn[lane]
    start_draw = uniform(pack.key[lane], pack.tick, draws.START)
    low = tables.first_start[task]
    high = tables.first_start[task + 1] - 1
    while low < high:
        middle = (low + high) // 2
        if start_draw < tables.start_until[middle]:
            high = middle
        else:
            low = middle + 1
    pack.state[lane] = tables.start_state[low]
    pack.row[lane] = pack.row_0[lane] + tables.start_row[low]
    pack.episode_step[lane] = 0


@inlined
def _set_deadline(lives: Lifetimes, lane: int) -> None:
    """Enter any new phase or time bin, and find when the next one or the next episode begins.

    A test after an episode keeps that episode's phase and bin. Final tests have the phase that
    follows learning.
    """
    pack = lives.pack
    schedule = lives.schedule
    learned = pack.learned[lane]
    ends_phase = learned == schedule.phase_ends[pack.phase[lane]]
    if ends_phase and (not pack.testing[lane] or schedule.final_tests):
        pack.phase[lane] += 1
        pack.phase_start[lane] = pack.phase[lane] * lives.tables.phase_size
    steps_left = schedule.episode - pack.episode_step[lane]
    if not pack.testing[lane]:
        if learned == schedule.bin_ends[pack.time_bin[lane]]:
            pack.time_bin[lane] += 1
        bin_end = schedule.bin_ends[pack.time_bin[lane]]
        phase_end = schedule.phase_ends[pack.phase[lane]]
        steps_left = min(steps_left, bin_end - learned, phase_end - learned)
    pack.deadline[lane] = pack.tick + steps_left


@inlined
def attend(lives: Lifetimes, lane: int) -> bool:
    """Bring a lane's clocks up to date and set its next deadline. True if its life just ended.

    A lane that is not alive is still stepped with its group, so it too needs new episodes.
    """
    pack = lives.pack
    schedule = lives.schedule
    _catch_up(pack, lane)
    is_terminal = pack.state[lane] < 0
    if pack.row[lane] == pack.row_0[lane] and not is_terminal:  # A pause.
        pack.row[lane] += lives.tables.row_of[state_number(lives, pack.state[lane])]
    has_learned_all = pack.learned[lane] == schedule.steps
    is_complete = is_terminal or pack.episode_step[lane] == schedule.episode
    is_over = is_complete or (has_learned_all and not pack.testing[lane])

    if pack.alive[lane] and pack.tick > 0:
        scores.take_stock(lives, lane, is_over, is_complete)
        if is_over and has_learned_all:
            last_state = -1 if is_terminal else state_number(lives, pack.state[lane])
            lives.results.last_state[pack.first_job + lane] = last_state
        if is_over:
            _plan_next_episode(lives, lane, is_complete)
    if is_over:
        _start_episode(lives, lane)
    if not pack.alive[lane]:
        return False

    if has_learned_all and not pack.testing[lane]:
        lives.results.steps[pack.first_job + lane] = pack.tick
        pack.alive[lane] = False
        pack.deadline[lane] = NEVER
        pack.living -= 1
        return True
    _set_deadline(lives, lane)
    return False
