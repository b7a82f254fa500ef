"""The scores that are kept episode by episode: the mean return in each time bin, and the pace."""

from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.schedule import Schedule
from optreward.numerics.kernels import inlined


class EpisodeScores(NamedTuple):
    # With no rows unless returns are averaged:
    episodes: Integers  # [bin, copy] those that began and ended in the bin
    returns: Floats  # [bin, copy] the sum of their fitness
    # Empty unless the schedule has a window:
    recent: Floats  # [window] a ring of the latest episodes' paces
    pace: Floats  # [bin] their mean, at the end of the bin
    # One number each:
    paced: Integers  # the episodes that have had a pace
    recent_sum: Floats


def new_scores(allocator: Allocator, schedule: Schedule, copies: int) -> EpisodeScores:
    bins = len(schedule.bin_ends)
    averaged_bins = bins if schedule.margin else 0
    return EpisodeScores(
        episodes=allocator.zeros((averaged_bins, copies), np.int64),
        returns=allocator.zeros((averaged_bins, copies), np.float64),
        recent=allocator.zeros(schedule.window, np.float64),
        pace=allocator.zeros(bins if schedule.window else 0, np.float64),
        paced=allocator.zeros(1, np.int64),
        recent_sum=allocator.zeros(1, np.float64),
    )


def as_results(scores: EpisodeScores) -> Arrays:
    """A bin's height is the mean of the copies' own means, and `episode_fitness` is scaled to it.

    Each copy's mean is unbiased, as `domains/returns.py` explains. The mean of all their episodes
    together is not: a copy that chanced on short episodes would have more say.
    """
    results: Arrays = {}
    if len(scores.episodes):
        episodes = scores.episodes.sum(axis=1)
        weights = episodes[:, None] / scores.episodes.clip(1)
        results["episodes"] = episodes
        results["episode_fitness"] = (scores.returns * weights).mean(axis=1)
    if len(scores.pace):
        results["pace"] = scores.pace
    return results


@inlined
def add_return(scores: EpisodeScores, time_bin: int, copy: int, fitness: float) -> None:
    scores.episodes[time_bin, copy] += 1
    scores.returns[time_bin, copy] += fitness


@inlined
def add_pace(scores: EpisodeScores, time_bin: int, pace: float) -> None:
    window = len(scores.recent)
    place = scores.paced[0] % window
    dropped = scores.recent[place]
    scores.recent[place] = pace
    scores.recent_sum[0] += scores.recent[place] - dropped
    scores.paced[0] += 1
    scores.pace[time_bin] = scores.recent_sum[0] / min(scores.paced[0], window)


@inlined
def begin_bin(scores: EpisodeScores, time_bin: int) -> None:
    if len(scores.pace):
        scores.pace[time_bin] = scores.pace[time_bin - 1]
