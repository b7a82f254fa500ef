"""Lifetimes stepped side by side: their arrays, and their episodes, phases and time bins.

One lifetime is a chain of dependent loads, so speed comes from running `LANES` at once, in
groups of one vector. A lane holds one *job*: a candidate in a lifetime. All lanes of a pack
share a *tick*, which counts every step, those of test episodes too, and addresses the draws.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.engine.packed_tables import EDGE, PackedTables
from optreward.formulas import registers
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import uniform
from optreward.numerics.vectors import WIDTH

LANES = registers.LANES
"""Four vectors, and as many as a formula is worked out for."""
NEVER = 1 << 62
PICK_BITS = 16

# The slots of a lifetime's draws.
STEP, START, TIES, NOISE = range(4)

PACK = np.dtype(
    [
        ("key", "u8", LANES),
        # Places in PackedTables.edges.
        ("state", "i4", LANES),
        ("phase_at", "i4", LANES),
        ("edge", "i4", LANES),
        ("luck", "i4", LANES),
        # Places in the learner's table: this lane's first row, its present one, the entry acted on.
        ("row_0", "i4", LANES),
        ("row", "i4", LANES),
        ("entry", "i4", LANES),
        # Places in Memory.reward and Memory.tally.
        ("kind_0", "i4", LANES),
        ("kind", "i4", LANES),
        # Clocks, as of the tick `attended`.
        ("attended", "i8", LANES),
        ("deadline", "i8", LANES),
        ("learned", "i8", LANES),
        ("age", "i8", LANES),
        ("bin", "i8", LANES),
        ("phase", "i8", LANES),
        ("turn", "i8", LANES),
        # For the pace: the episodes scored, this one's fitness, and the sum over the window.
        ("episodes", "i8", LANES),
        ("earned", "f8", LANES),
        ("paces", "f8", LANES),
        ("action", "i4", LANES),
        ("testing", "u1", LANES),
        ("alive", "u1", LANES),
        # The whole pack. `used` is 0 between packs, else the lanes stepped: whole groups.
        ("first_job", "i8"),
        ("tick", "i8"),
        ("used", "i8"),
        ("living", "i8"),
    ],
    align=True,
)


class Schedule(NamedTuple):
    steps: int
    episode: int  # NEVER for one unbroken life
    tested: bool
    phase_ends: Integers
    bin_ends: Integers
    window: int  # 0 unless the pace is wanted
    par: Floats  # [environment x turn]
    # 0 unless returns are averaged. An episode that ends so near its bin's end is counted at once.
    margin: int


class Jobs(NamedTuple):
    key: NDArray[np.uint64]  # [job]
    environment: Integers  # [job]
    candidate: Integers  # [job]
    rewards: NDArray[np.float32]  # [candidate, kind]
    terms: Floats  # [candidate, term]
    settings: NDArray[np.void]  # [candidate]


class Memory(NamedTuple):
    """A pack in progress. With `Results`, it is all that a continuation carries."""

    pack: NDArray[np.void]  # one PACK
    reward: NDArray[np.float32]  # [lane, kind], flat
    tally: NDArray[np.int32]  # [lane, kind], flat: steps not yet counted
    recent: Floats  # [lane, window], flat: a ring of episodes' paces


class Results(NamedTuple):
    counts: Integers  # [job, bin, event]
    steps: Integers  # [job]
    diverged: NDArray[np.bool_]  # [job]
    policy: NDArray[np.uint8]  # [job, observation], with no columns unless wanted
    last_state: Integers  # [job] where its last episode ended; -1 if in a terminal state
    pace: Floats  # [job, bin]
    moved: Floats  # [job, term] how far a learner that adapts its reward took each weight
    times: Integers  # [job, kind] of the steps that count, with no columns unless wanted
    # With no columns unless returns are averaged:
    episodes: Integers  # [job, bin] those that began and ended in it
    episode_fitness: Floats  # [job, bin] the sum of their returns


class Life(NamedTuple):
    tables: PackedTables
    schedule: Schedule
    jobs: Jobs
    memory: Memory
    results: Results


@inlined
def padded(jobs: int) -> Any:
    return (jobs + WIDTH - 1) // WIDTH * WIDTH


@inlined
def held(jobs: int) -> Any:
    """The lanes that have a place in a learner's arrays."""
    return min(LANES, (jobs + WIDTH - 1) // WIDTH * WIDTH)


@inlined
def job_of(pack: Any, jobs: Jobs, lane: int) -> Any:
    """A lane's job. Lanes that only fill the last vector copy the last job, and are not alive."""
    return min(pack.first_job + lane, len(jobs.key) - 1)


@inlined
def settings_of(pack: Any, jobs: Jobs, lane: int) -> Any:
    return jobs.settings[jobs.candidate[job_of(pack, jobs, lane)]]


@inlined
def board(pack: Any, memory: Memory, jobs: Jobs, lane_size: int) -> None:
    """Put the next jobs in the lanes, each due for its first start."""
    kinds = jobs.rewards.shape[1]
    pack.living = min(LANES, len(jobs.key) - pack.first_job)
    pack.used = padded(pack.living)
    pack.tick = 0
    for lane in range(pack.used):
        job = job_of(pack, jobs, lane)
        pack.key[lane] = jobs.key[job]
        pack.row_0[lane] = pack.row[lane] = lane * lane_size
        pack.kind_0[lane] = lane * kinds
        pack.attended[lane] = pack.learned[lane] = pack.bin[lane] = pack.phase[lane] = 0
        pack.phase_at[lane] = pack.turn[lane] = pack.episodes[lane] = 0
        pack.earned[lane] = pack.paces[lane] = 0
        pack.state[lane] = -1
        pack.deadline[lane] = NEVER
        pack.testing[lane] = False
        pack.alive[lane] = lane < pack.living
        for kind in range(kinds):
            memory.reward[lane * kinds + kind] = jobs.rewards[jobs.candidate[job], kind]
            memory.tally[lane * kinds + kind] = 0


@inlined
def restart(pack: Any, lane: int, tables: PackedTables, environment: int) -> None:
    starts = environment * tables.turns + pack.turn[lane]
    luck = uniform(pack.key[lane], pack.tick, START)
    low, high = tables.first_start[starts], tables.first_start[starts + 1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if luck < tables.start_until[middle] else (middle + 1, high)
    pack.state[lane] = tables.start_state[low]
    pack.row[lane] = pack.row_0[lane] + tables.start_row[low]
    pack.age[lane] = 0


@inlined
def count(
    pack: Any, lane: int, tables: PackedTables, memory: Memory, results: Results, keep: bool
) -> None:
    """Empty a lane's tally, into its time bin if those steps count."""
    for kind in range(tables.events.shape[0]):
        times = memory.tally[pack.kind_0[lane] + kind] * keep
        memory.tally[pack.kind_0[lane] + kind] = 0
        pack.earned[lane] += times * tables.gains[kind]
        if results.times.shape[1]:
            results.times[pack.first_job + lane, kind] += times
        for event in range(tables.events.shape[1] if times else 0):
            happened = times * tables.events[kind, event]
            results.counts[pack.first_job + lane, pack.bin[lane], event] += happened


@inlined
def note_pace(pack: Any, lane: int, schedule: Schedule, memory: Memory, par: float) -> None:
    """Of the episode that has just ended and been counted."""
    place = lane * schedule.window + pack.episodes[lane] % schedule.window
    dropped = memory.recent[place] if pack.episodes[lane] >= schedule.window else 0.0
    memory.recent[place] = pack.earned[lane] / pack.age[lane] / par
    pack.paces[lane] += memory.recent[place] - dropped
    pack.earned[lane] = 0
    pack.episodes[lane] += 1


@inlined
def note_return(
    pack: Any, lane: int, tables: PackedTables, schedule: Schedule, memory: Memory, results: Results
) -> None:
    """Of the episode that has just ended, which is scored if it began in this time bin.

    To save time, a return stays in the tally where the next episode is sure to be scored too.
    """
    job, time_bin, learned = pack.first_job + lane, pack.bin[lane], pack.learned[lane]
    scored = time_bin == 0 or learned - pack.age[lane] >= schedule.bin_ends[time_bin - 1]
    results.episodes[job, time_bin] += scored
    if not scored or schedule.bin_ends[time_bin] - learned < schedule.margin:
        count(pack, lane, tables, memory, results, True)
        if scored:
            results.episode_fitness[job, time_bin] += pack.earned[lane]
        if not schedule.window:  # Otherwise the pace needs it next.
            pack.earned[lane] = 0


@inlined
def is_due(pack: Any, lane: int) -> Any:
    return pack.deadline[lane] == pack.tick or pack.row[lane] == pack.row_0[lane]


@inlined
def learns(pack: Any, lane: int) -> Any:
    return pack.alive[lane] > 0 and not pack.testing[lane]


@inlined
def learned_by(pack: Any, lane: int, tick: int) -> Any:
    """The learning steps before the one at `tick`."""
    return pack.learned[lane] + (0 if pack.testing[lane] else tick - pack.attended[lane])


@inlined
def is_last(pack: Any, lane: int, tick: int, schedule: Schedule) -> Any:
    """Whether the step at `tick` is a life's last learning step."""
    return not pack.testing[lane] and learned_by(pack, lane, tick) + 1 == schedule.steps


@inlined
def times_out(pack: Any, lane: int, tick: int, schedule: Schedule) -> Any:
    age = pack.age[lane] + tick + 1 - pack.attended[lane]
    return age == schedule.episode or is_last(pack, lane, tick, schedule)


@inlined
def return_ends(pack: Any, lane: int, tick: int, schedule: Schedule) -> Any:
    """Whether the move just made ends the episode, or the agent's own machine."""
    return pack.row[lane] == pack.row_0[lane] or times_out(pack, lane, tick, schedule)


@inlined
def attend(
    pack: Any,
    lane: int,
    tables: PackedTables,
    schedule: Schedule,
    jobs: Jobs,
    memory: Memory,
    results: Results,
) -> bool:
    """Bring a lane's clocks up to date and set its next deadline. True if its life just ended."""
    elapsed = pack.tick - pack.attended[lane]
    pack.attended[lane] = pack.tick
    pack.age[lane] += elapsed
    tested = pack.testing[lane] > 0
    learned = pack.learned[lane] = pack.learned[lane] + (0 if tested else elapsed)
    ended, state = pack.state[lane] < 0, pack.state[lane] // (tables.actions * EDGE)
    if pack.row[lane] == pack.row_0[lane] and not ended:  # A pause.
        pack.row[lane] += tables.row_of[state]
    whole = pack.tick > 0 and (ended or pack.age[lane] == schedule.episode)
    over = whole or ended or (learned == schedule.steps and not tested)
    job, scored = job_of(pack, jobs, lane), tested == schedule.tested
    if pack.alive[lane]:
        if whole and schedule.margin:
            note_return(pack, lane, tables, schedule, memory, results)
        due = over if schedule.tested else learned == schedule.bin_ends[pack.bin[lane]]
        if due or (whole and schedule.window > 0):
            count(pack, lane, tables, memory, results, scored)
        if schedule.window:
            if whole and scored:
                par = schedule.par[jobs.environment[job] * tables.turns + pack.turn[lane]]
                note_pace(pack, lane, schedule, memory, par)
            episodes = max(1, min(pack.episodes[lane], schedule.window))
            results.pace[job, pack.bin[lane]] = pack.paces[lane] / episodes
        if over:
            results.last_state[job] = -1 if ended else state
    if whole and scored:  # A test has the task of the episode before it.
        pack.turn[lane] = (pack.turn[lane] + 1) % tables.turns
    if over:
        restart(pack, lane, tables, jobs.environment[job])
    if not pack.alive[lane]:
        return False

    if over:
        pack.testing[lane] = schedule.tested and not tested and pack.tick > 0
    left = schedule.episode - pack.age[lane]
    if not pack.testing[lane]:  # A test keeps the bin and the phase of the step before it.
        if learned == schedule.steps:
            results.steps[pack.first_job + lane] = pack.tick
            pack.alive[lane], pack.deadline[lane] = False, NEVER
            pack.living -= 1
            return True
        pack.bin[lane] += learned == schedule.bin_ends[pack.bin[lane]]
        pack.phase[lane] += learned == schedule.phase_ends[pack.phase[lane]]
        pack.phase_at[lane] = pack.phase[lane] * tables.phase_size
        turn = min(schedule.bin_ends[pack.bin[lane]], schedule.phase_ends[pack.phase[lane]])
        left = min(left, turn - learned)
    pack.deadline[lane] = pack.tick + left
    return False
