"""Moving a lane's tally of outcomes into the results: counts, returns and the pace."""

from optreward.core.arrays import Integers
from optreward.engine.cpu.tables import lanes
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.numerics.kernels import inlined


@inlined
def _discard_tally(lives: Lifetimes, lane: int) -> None:
    first = lives.pack.kind_0[lane]
    for kind in range(len(lives.tables.gains)):
        lives.tally[first + kind] = 0


@inlined
def _count_tally(lives: Lifetimes, lane: int, counts: Integers) -> None:
    """Empty the lane's tally into `counts[event]`."""
    pack = lives.pack
    tables = lives.tables
    keeps_times = lives.results.times.shape[1] > 0 and lanes.steps_count(lives, lane)
    for kind in range(len(tables.gains)):
        times = lives.tally[pack.kind_0[lane] + kind]
        if times == 0:
            continue
        lives.tally[pack.kind_0[lane] + kind] = 0
        pack.episode_fitness[lane] += times * tables.gains[kind]
        for event in range(len(counts)):
            counts[event] += times * tables.events[kind, event]
        if keeps_times:
            lives.results.times[pack.first_job + lane, kind] += times


@inlined
def _count_into_bin(lives: Lifetimes, lane: int) -> None:
    pack = lives.pack
    _count_tally(lives, lane, lives.results.counts[pack.first_job + lane, pack.time_bin[lane]])


@inlined
def _note_return(lives: Lifetimes, lane: int) -> None:
    """Score the return of the episode that has just ended, if it began in this time bin.

    To save time, a return stays in the tally where the next episode is sure to be scored too.
    """
    pack = lives.pack
    schedule = lives.schedule
    job = pack.first_job + lane
    time_bin = pack.time_bin[lane]
    began = pack.learned[lane] - pack.episode_step[lane]
    is_scored = time_bin == 0 or began >= schedule.bin_ends[time_bin - 1]
    if is_scored:
        lives.results.episodes[job, time_bin] += 1
        if schedule.bin_ends[time_bin] - pack.learned[lane] >= schedule.margin:
            return
    _count_into_bin(lives, lane)
    if is_scored:
        lives.results.episode_fitness[job, time_bin] += pack.episode_fitness[lane]
    if not schedule.window:  # Otherwise the pace needs it next.
        pack.episode_fitness[lane] = 0


@inlined
def _note_pace(lives: Lifetimes, lane: int) -> None:
    """Add the episode that has just ended, and been counted, to the window of paces."""
    pack = lives.pack
    window = lives.schedule.window
    task = lanes.environment_of(lives, lane) * lives.tables.turns + pack.turn[lane]
    pace = pack.episode_fitness[lane] / pack.episode_step[lane] / lives.schedule.par[task]
    place = pack.paced_episodes[lane] % window
    dropped = lives.recent_paces[lane, place] if pack.paced_episodes[lane] >= window else 0.0
    lives.recent_paces[lane, place] = pace
    pack.pace_sum[lane] += pace - dropped
    pack.episode_fitness[lane] = 0
    pack.paced_episodes[lane] += 1


@inlined
def take_stock(lives: Lifetimes, lane: int, is_over: bool, is_complete: bool) -> None:
    """Score what is due of a living lane, whose clocks are up to date.

    An episode `is_over` also where the end of learning cuts it short, but is then not complete.
    """
    pack = lives.pack
    schedule = lives.schedule
    job = pack.first_job + lane
    if lanes.in_final_test(lives, lane):
        if is_over:
            _count_tally(lives, lane, lives.results.tested[job, 0])
        return

    if is_complete and schedule.margin:
        _note_return(lives, lane)
    is_on_curve = (pack.testing[lane] > 0) == schedule.tested
    is_paced = is_complete and is_on_curve and schedule.window > 0
    if schedule.tested:
        is_due = is_over
    else:
        is_due = is_paced or pack.learned[lane] == schedule.bin_ends[pack.time_bin[lane]]
    if is_due and is_on_curve:
        _count_into_bin(lives, lane)
    elif is_due:
        _discard_tally(lives, lane)
    if is_paced:
        _note_pace(lives, lane)
    if schedule.window:
        episodes = max(1, min(pack.paced_episodes[lane], schedule.window))
        lives.results.pace[job, pack.time_bin[lane]] = pack.pace_sum[lane] / episodes
