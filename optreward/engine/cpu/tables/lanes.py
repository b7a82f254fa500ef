"""Lifetimes that are stepped side by side, and the arrays that hold them.

One lifetime is a chain of dependent loads, so speed comes from running a *pack* of `LANES` at
once, in *groups* of one vector. A lane holds one *job*: a candidate in a lifetime. All lanes of a
pack share a *tick*, which counts every step, those of test episodes too, and addresses the draws.

An argument called `group` is the number of that group's first lane: 0, `WIDTH`, and so on. A *kind*
is a kind of outcome, which is a column of the world. A *return* is a stretch of steps over which a
learner adds up rewards. It ends with the episode, or sooner if the agent's machine ends.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.engine.cpu.tables.layouts import (
    LANES,
    FlagLanes,
    Float64Lanes,
    Int32Lanes,
    Int64Lanes,
    KeyLanes,
    Rebuilt,
    Records,
    SettingsRecord,
)
from optreward.engine.packed_tables import PackedTables
from optreward.engine.schedule import NEVER, Schedule
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import WIDTH


class Pack:
    """The record of where each lane is."""

    key: KeyLanes

    # Places in `PackedTables.edges`.
    state: Int32Lanes  # below 0 in a terminal state
    phase_start: Int32Lanes
    edge: Int32Lanes  # the one being taken
    outcome_draw: Int32Lanes

    # Places in the learner's table.
    row_0: Int32Lanes  # the lane's first row, which stands for any end of a return
    row: Int32Lanes
    entry: Int32Lanes  # of the action being taken

    # Places in `Lifetimes.pay` and `Lifetimes.tally`.
    kind_0: Int32Lanes
    kind: Int32Lanes  # of the last outcome

    # Clocks. They stand still between the ticks at which `clocks.attend` sees to the lane.
    attended: Int64Lanes  # the last such tick
    deadline: Int64Lanes  # the next, unless a return ends sooner
    learned: Int64Lanes  # the steps of learning
    episode_step: Int64Lanes
    time_bin: Int64Lanes
    phase: Int64Lanes
    turn: Int64Lanes  # which task the episode has
    final_tests: Int64Lanes  # those begun

    # For the pace and for averaged returns.
    paced_episodes: Int64Lanes
    episode_fitness: Float64Lanes
    pace_sum: Float64Lanes  # over the window

    testing: FlagLanes
    alive: FlagLanes

    # Of the whole pack.
    first_job: int
    tick: int
    used: int  # the lanes that are stepped, in whole groups; 0 between two packs
    living: int


class Jobs(NamedTuple):
    """The jobs of a lifetime are neighbours."""

    key: NDArray[np.uint64]  # [job]
    environment: Integers  # [job]
    candidate: Integers  # [job]
    pay: NDArray[np.float32]  # [candidate, kind]
    settings: Records  # [candidate]


class JobResults(NamedTuple):
    """As `engine/interface.py` describes them, but by job, and summed over any final tests.

    Those that are not wanted have no columns.
    """

    steps: Integers  # [job]
    diverged: NDArray[np.bool_]  # [job]
    counts: Integers  # [job, bin, event]
    tested: Integers  # [job, 1, event]
    episodes: Integers  # [job, bin]
    episode_fitness: Floats  # [job, bin]
    times: Integers  # [job, kind]
    pace: Floats  # [job, bin]
    policy: NDArray[np.uint8]  # [job, observation]
    last_state: Integers  # [job]


class Lifetimes(NamedTuple):
    """A batch in progress, apart from what its agents have learned."""

    tables: Rebuilt[PackedTables]
    schedule: Rebuilt[Schedule]
    jobs: Rebuilt[Jobs]
    pack: Pack
    pay: NDArray[np.float32]  # [lane, kind], flat
    tally: NDArray[np.int32]  # [lane, kind], flat: the steps that are not yet in the results
    recent_paces: Floats  # [lane, window]: a ring
    results: JobResults


@inlined
def padded(count: int) -> int:
    """Rounded up to whole vectors."""
    return (count + WIDTH - 1) // WIDTH * WIDTH


@inlined
def job_of(lives: Lifetimes, lane: int) -> int:
    """A lane's job. Lanes that only fill the last group copy the last job, and are not alive."""
    return min(lives.pack.first_job + lane, len(lives.jobs.key) - 1)


@inlined
def candidate_of(lives: Lifetimes, lane: int) -> int:
    return int(lives.jobs.candidate[np.uint64(job_of(lives, lane))])


@inlined
def environment_of(lives: Lifetimes, lane: int) -> int:
    return int(lives.jobs.environment[np.uint64(job_of(lives, lane))])


@inlined
def settings_of(lives: Lifetimes, lane: int) -> SettingsRecord:
    return lives.jobs.settings[np.uint64(candidate_of(lives, lane))]


@inlined
def observations_of(lives: Lifetimes, lane: int) -> int:
    """How many observations the lane's environment has."""
    return int(lives.tables.observations[environment_of(lives, lane)])


@inlined
def row_number(lives: Lifetimes, lane: int, place: int) -> int:
    """The row that a place in the learner's table lies in. Observation n has the row n + 1."""
    return int(np.uint32(place - lives.pack.row_0[lane]) // np.uint32(lives.tables.row_size))


@inlined
def board_lane(lives: Lifetimes, lane: int) -> None:
    """Put its job in a lane, as if an episode had just ended."""
    pack = lives.pack
    jobs = lives.jobs
    kinds = jobs.pay.shape[1]
    pack.key[lane] = jobs.key[job_of(lives, lane)]
    pack.state[lane] = -1
    pack.phase_start[lane] = 0
    pack.row_0[lane] = lane * lives.tables.rows * lives.tables.row_size
    pack.row[lane] = pack.row_0[lane]
    pack.kind_0[lane] = lane * kinds
    pack.attended[lane] = 0
    pack.deadline[lane] = NEVER
    pack.learned[lane] = 0
    pack.time_bin[lane] = 0
    pack.phase[lane] = 0
    pack.turn[lane] = 0
    pack.final_tests[lane] = 0
    pack.paced_episodes[lane] = 0
    pack.episode_fitness[lane] = 0
    pack.pace_sum[lane] = 0
    pack.testing[lane] = False
    pack.alive[lane] = lane < pack.living
    candidate = candidate_of(lives, lane)
    for kind in range(kinds):
        lives.pay[lane * kinds + kind] = jobs.pay[candidate, kind]
        lives.tally[lane * kinds + kind] = 0


@inlined
def board(lives: Lifetimes) -> None:
    """Put the next jobs in the lanes."""
    pack = lives.pack
    jobs = lives.jobs
    pack.living = min(LANES, len(jobs.key) - pack.first_job)
    pack.used = padded(pack.living)
    pack.tick = 0
    for lane in range(pack.used):
        board_lane(lives, lane)


@inlined
def learns(pack: Pack, lane: int) -> bool:
    return bool(pack.alive[lane] > 0 and not pack.testing[lane])


@inlined
def in_final_test(lives: Lifetimes, lane: int) -> bool:
    return bool(lives.pack.testing[lane] > 0 and lives.schedule.final_tests > 0)


@inlined
def steps_count(lives: Lifetimes, lane: int) -> bool:
    """Whether fitness is taken over the steps of the lane's present episode."""
    scores_tests = lives.schedule.tested or lives.schedule.final_tests > 0
    return bool((lives.pack.testing[lane] > 0) == scores_tests)
