"""Counting each agent's visits, of which formulas make curiosity.

Only steps of learning are counted. A *site* is an observation, or what the domain groups those by,
and site 0 is any end of a return. A visit is counted by the step that leaves the site, or by
`note_clocks` if none will. What never happened counts as having happened at step -1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Integers
from optreward.engine.cpu.tables import lanes
from optreward.engine.cpu.tables.lanes import Lifetimes, Pack
from optreward.engine.cpu.tables.layouts import Int32Lanes, Rebuilt, new_record
from optreward.engine.packed_tables import row_size_for
from optreward.formulas import registers
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import (
    WIDTH,
    Vector,
    gather,
    increment,
    load,
    scatter,
    store,
    where,
)


class Counter(NamedTuple):
    """Visits by place. Either array is empty if nothing reads it.

    Each has one spare place at its end, in which the steps of tests are counted.
    """

    times: NDArray[np.int32]
    last: NDArray[np.int32]  # one more than the step of the last visit
    spare: int


class Visitors:
    """The record of each lane's places in the counters, and of what its last move found there."""

    now: Int32Lanes  # the steps of learning so far
    learns: Int32Lanes
    first_observation: Int32Lanes  # of its environment
    site_0: Int32Lanes
    site: Int32Lanes
    # Scratch space for the places of gathers and scatters.
    observation: Int32Lanes
    taken: Int32Lanes
    left: Int32Lanes
    # Named as the registers of a formula are.
    action_visits: Int32Lanes
    action_gap: Int32Lanes
    visits: Int32Lanes
    gap: Int32Lanes


class LaneVisits(NamedTuple):
    are_counted: bool
    sites: int  # of one lane
    site_of: Rebuilt[NDArray[np.int32]]  # [1 + observation of any environment]; at first site 0
    visitors: Visitors
    of_sites: Counter  # [lane, site], flat
    of_actions: Counter  # [lane, site, action], flat


def _new_counter(places: int, keeps_times: bool, keeps_last: bool) -> Counter:
    return Counter(
        times=np.zeros(places + 1 if keeps_times else 0, np.int32),
        last=np.zeros(places + 1 if keeps_last else 0, np.int32),
        spare=places,
    )


def new_visits(
    reads: NDArray[np.bool_], site: Integers, actions: int, lane_count: int
) -> LaneVisits:
    """Counters for the registers that some code `reads`. `site` is by observation."""
    sites = int(site.max()) + 1
    return LaneVisits(
        are_counted=bool(reads[registers.ACTION_VISITS : registers.GAP + 1].any()),
        sites=sites,
        site_of=np.append(0, site).astype(np.int32),
        visitors=new_record(Visitors),
        of_sites=_new_counter(lane_count * sites, reads[registers.VISITS], reads[registers.GAP]),
        of_actions=_new_counter(
            lane_count * sites * actions,
            reads[registers.ACTION_VISITS],
            reads[registers.ACTION_GAP],
        ),
    )


@inlined
def _forget(counter: Counter, first: int, count: int) -> None:
    counter.times[first : first + count] = 0
    counter.last[first : first + count] = 0


@inlined
def note_birth(lives: Lifetimes, visits: LaneVisits, lane: int) -> None:
    visitors = visits.visitors
    site_0 = lane * visits.sites
    actions = lives.tables.actions
    environment = lanes.environment_of(lives, lane)
    visitors.first_observation[lane] = lives.tables.first_observation[environment]
    visitors.site_0[lane] = site_0
    visitors.learns[lane] = False  # It has made no move yet.
    _forget(visits.of_sites, site_0, visits.sites)
    _forget(visits.of_actions, site_0 * actions, visits.sites * actions)


@inlined
def place_of(visits: LaneVisits, lane: int, row: int) -> int:
    """The place in `of_sites` that stands for a row after row 0, by its number."""
    visitors = visits.visitors
    return int(visitors.site_0[lane] + visits.site_of[visitors.first_observation[lane] + row])


@inlined
def _count_last_arrival(pack: Pack, visits: LaneVisits, lane: int) -> None:
    """Count the site that the last move reached, if that ended a return or an episode."""
    visitors = visits.visitors
    of_sites = visits.of_sites
    site = visitors.site[lane]
    if site == visitors.site_0[lane] or pack.episode_step[lane] == 0:
        if len(of_sites.times):
            of_sites.times[site] += 1
        if len(of_sites.last):
            of_sites.last[site] = pack.learned[lane] + 1


@inlined
def note_clocks(lives: Lifetimes, visits: LaneVisits, lane: int) -> None:
    """After `clocks.attend`, which may have started an episode or a test."""
    pack = lives.pack
    visitors = visits.visitors
    if visitors.learns[lane]:
        _count_last_arrival(pack, visits, lane)
    visitors.now[lane] = pack.learned[lane]
    visitors.learns[lane] = lanes.learns(pack, lane)
    visitors.site[lane] = place_of(visits, lane, lanes.row_number(lives, lane, pack.row[lane]))


@inlined
def gaps(counter: Counter, places: NDArray[np.int32], at: int, now: Vector) -> Vector:
    """The steps from the last visits to `places[at : at + WIDTH]` until `now`."""
    return now + 1 - gather(counter.last, places, at)


@inlined
def _count(counter: Counter, places: NDArray[np.int32], group: int, visitors: Visitors) -> None:
    """Count the present step at these places, which are overwritten."""
    learns = load(visitors.learns, group) > 0
    store(places, group, where(learns, load(places, group), counter.spare))
    if len(counter.times):
        increment(counter.times, places, group)
    if len(counter.last):
        scatter(counter.last, places, group, load(visitors.now, group) + 1)


@inlined
def _follow_moves(pack: Pack, visits: LaneVisits, actions: int) -> None:
    """Find the places of the site left, the action taken and the site reached."""
    visitors = visits.visitors
    row_size = row_size_for(actions)
    for group in range(0, pack.used, WIDTH):
        left = load(visitors.site, group)
        store(visitors.left, group, left)
        store(visitors.taken, group, left * actions + load(pack.entry, group) % row_size)
        row = (load(pack.row, group) - load(pack.row_0, group)) // row_size
        observation = load(visitors.first_observation, group) + row
        store(visitors.observation, group, where(row > 0, observation, 0))
    for group in range(0, pack.used, WIDTH):
        site = gather(visits.site_of, visitors.observation, group)
        store(visitors.site, group, load(visitors.site_0, group) + site)


@inlined
def count_moves(pack: Pack, visits: LaneVisits, actions: int) -> None:
    """Count the moves that all lanes have just made, and note what those found.

    An action's numbers are from before the move, and those of the site reached from after it.
    """
    visitors = visits.visitors
    of_actions = visits.of_actions
    of_sites = visits.of_sites
    _follow_moves(pack, visits, actions)
    if len(of_actions.times) or len(of_actions.last):
        for group in range(0, pack.used, WIDTH):
            if len(of_actions.times):
                times = gather(of_actions.times, visitors.taken, group)
                store(visitors.action_visits, group, times)
            if len(of_actions.last):
                now = load(visitors.now, group)
                store(visitors.action_gap, group, gaps(of_actions, visitors.taken, group, now))
            _count(of_actions, visitors.taken, group, visitors)
    for group in range(0, pack.used, WIDTH):
        _count(of_sites, visitors.left, group, visitors)
    for group in range(0, pack.used, WIDTH):
        now = load(visitors.now, group)
        if len(of_sites.times):
            store(visitors.visits, group, gather(of_sites.times, visitors.site, group))
        if len(of_sites.last):
            store(visitors.gap, group, gaps(of_sites, visitors.site, group, now + 1))
        store(visitors.now, group, now + load(visitors.learns, group))
