"""What a kernel keeps of its agents' past: for a formula, a delayed reward or a record of steps.

A kernel gets a `History` only if one of these is asked for. Otherwise it gets None, and is
compiled without any of this.
"""

from typing import NamedTuple

import numpy as np

from optreward.engine.cpu.tables import formula_lanes, visits
from optreward.engine.cpu.tables.formula_lanes import LaneFormula, new_formula
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.engine.cpu.tables.layouts import Float32Lanes, Int32Lanes, Records, new_record
from optreward.engine.cpu.tables.visits import LaneVisits, new_visits
from optreward.engine.interface import Batch
from optreward.engine.worlds.tabular import STEP, TabularWorld
from optreward.numerics.kernels import inlined


class Recent:
    """The record of what each lane carries from one step to the next."""

    held: Float32Lanes  # the reward that is not yet paid
    state_left: Int32Lanes


class History(NamedTuple):
    delayed: bool
    formula: LaneFormula
    visits: LaneVisits
    recent: Recent
    steps: Records  # [job, tick], as many as are to be recorded


def new_history(
    world: TabularWorld, batch: Batch, delayed: bool, lane_count: int
) -> History | None:
    if batch.payment.code is None and not delayed and not batch.recorded:
        return None
    jobs = len(batch.keys) * len(batch.settings)
    formula = new_formula(batch.payment.code, world.columns.values, jobs)
    steps = np.zeros((jobs, batch.recorded), STEP)
    steps["advantage"] = np.nan
    return History(
        delayed=delayed,
        formula=formula,
        visits=new_visits(formula.code.reads, world.tables.site, world.tables.actions, lane_count),
        recent=new_record(Recent),
        steps=steps,
    )


@inlined
def note_birth(lives: Lifetimes, history: History | None, lane: int) -> None:
    if history is None:
        return
    history.recent.held[lane] = 0
    if history.formula.is_given:
        formula_lanes.note_birth(lives, history.formula, lane)
    if history.visits.are_counted:
        visits.note_birth(lives, history.visits, lane)


@inlined
def note_clocks(lives: Lifetimes, history: History | None, lane: int) -> None:
    """After `clocks.attend`, which may have started an episode or a test."""
    if history is None:
        return
    history.recent.state_left[lane] = lives.pack.state[lane]
    if history.formula.is_given:
        formula_lanes.note_clocks(lives, history.formula, lane)
    if history.visits.are_counted:
        visits.note_clocks(lives, history.visits, lane)


@inlined
def note_death(lives: Lifetimes, history: History | None, lane: int) -> None:
    if history is not None and history.formula.is_given:
        formula_lanes.note_death(lives, history.formula, lane)
