"""The amounts of the features of history, for every entry that a planner looks ahead to.

The interpreter of formulas works them out from the counts of visits, as it does for any other
learner. Here its lanes hold the entries of one agent. A feature of a site is that of the site
that the entry's action is taken in.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.domains.tables import Tables
from optreward.engine.cpu.tables import lanes, visits
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.engine.cpu.tables.layouts import LANES, Rebuilt
from optreward.engine.cpu.tables.visits import LaneVisits, new_visits
from optreward.formulas import registers
from optreward.formulas.instructions import code_of
from optreward.formulas.registers import Code, no_code
from optreward.formulas.trees import AGENT, Tree
from optreward.numerics.kernels import aligned_zeros, inlined
from optreward.numerics.vectors import WIDTH, Vector, cast, gather, load, store, where
from optreward.rewards.settings import FEATURES

PLANNED_FEATURES = tuple(name for name in FEATURES if name != "surprise")
"""Nobody can tell in advance what will surprise them."""


class Curiosity(NamedTuple):
    is_paid: Rebuilt[NDArray[np.bool_]]  # [feature]
    at_birth: Rebuilt[Floats]  # [candidate, feature] the weights
    codes: Rebuilt[tuple[Code, ...]]  # [feature]
    registers: Rebuilt[Floats]  # [feature, register, lane of the interpreter]
    amounts: Rebuilt[Floats]  # [feature, entry], for one agent at a time
    visits: LaneVisits
    # [lane, entry]: places in the counters of visits.
    site_places: NDArray[np.int32]
    action_places: NDArray[np.int32]


def new_curiosity(
    weights: Mapping[str, Floats], candidates: int, tables: Tables, lane_count: int, entries: int
) -> Curiosity:
    at_birth = np.zeros((candidates, len(PLANNED_FEATURES)))
    codes = [no_code()] * len(PLANNED_FEATURES)
    for name, weight in weights.items():
        at_birth[:, PLANNED_FEATURES.index(name)] = weight
        codes[PLANNED_FEATURES.index(name)] = code_of(Tree(AGENT, (), name), [], {}, 1)
    shape = len(codes), max(code.start.shape[1] for code in codes), LANES
    first_registers = aligned_zeros(int(np.prod(shape)), np.float64).reshape(shape)
    for feature, code in enumerate(codes):
        first_registers[feature, : code.start.size] = code.start.reshape(-1, 1)
    reads = np.logical_or.reduce([code.reads for code in codes])
    padded_entries = -(-entries // LANES) * LANES
    return Curiosity(
        is_paid=np.array([name in weights for name in PLANNED_FEATURES]),
        at_birth=at_birth,
        codes=tuple(codes),
        registers=first_registers,
        amounts=np.zeros((len(codes), padded_entries)),
        visits=new_visits(reads, tables.site, tables.actions, lane_count),
        site_places=np.zeros((lane_count, padded_entries), np.int32),
        action_places=np.zeros((lane_count, padded_entries), np.int32),
    )


@inlined
def note_birth(lives: Lifetimes, curiosity: Curiosity, lane: int, span: int) -> None:
    actions = lives.tables.actions
    visits.note_birth(lives, curiosity.visits, lane)
    for row in range(1, lanes.observations_of(lives, lane) + 1):
        site = visits.place_of(curiosity.visits, lane, row)
        for action in range(actions):
            curiosity.site_places[lane, action * span + row] = site
            curiosity.action_places[lane, action * span + row] = site * actions + action


@inlined
def _count_for(curiosity: Curiosity, register: int, lane: int, entry: int) -> Vector:
    """What a register of visits holds, for a vector of entries."""
    counters = curiosity.visits
    now = counters.visitors.now[lane]
    if register == registers.ACTION_VISITS:
        return gather(counters.of_actions.times, curiosity.action_places[lane], entry)
    if register == registers.ACTION_GAP:
        return visits.gaps(counters.of_actions, curiosity.action_places[lane], entry, now)
    sites = curiosity.site_places[lane]
    if register == registers.VISITS:
        return gather(counters.of_sites.times, sites, entry)
    is_here = load(sites, entry) == counters.visitors.site[lane]
    gaps = visits.gaps(counters.of_sites, sites, entry, now)  # 0 where an episode was just cut
    return where(is_here, 1, where(gaps > 0, gaps, 1))


@inlined
def work_out(curiosity: Curiosity, feature: int, lane: int) -> None:
    """Fill `amounts[feature]` for one agent."""
    code = curiosity.codes[feature]
    held = curiosity.registers[feature]
    amounts = curiosity.amounts[feature]
    for first in range(0, len(amounts), LANES):
        for register in range(registers.ACTION_VISITS, registers.GAP + 1):
            if code.reads[register]:
                for offset in range(0, LANES, WIDTH):
                    counts = _count_for(curiosity, register, lane, first + offset)
                    store(held, register * LANES + offset, cast(counts, np.float64))
        registers.run(code, held)
        for offset in range(0, LANES, WIDTH):
            store(amounts, first + offset, load(held, registers.REWARD * LANES + offset))
