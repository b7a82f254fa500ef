"""A formula that is worked out in the lanes, once a step for a whole pack."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.engine.cpu.tables import lanes
from optreward.engine.cpu.tables.lanes import Lifetimes, Pack
from optreward.engine.cpu.tables.layouts import LANES, Int32Lanes, Rebuilt
from optreward.engine.cpu.tables.visits import Visitors
from optreward.formulas import registers
from optreward.formulas.registers import MAX_PARTS, Code, no_code
from optreward.numerics.kernels import aligned_zeros, inlined
from optreward.numerics.vectors import WIDTH, Vector, cast, gather, load, store


class LaneFormula(NamedTuple):
    is_given: bool
    reads_learner: bool
    code: Rebuilt[Code]
    inputs: Rebuilt[Floats]  # [input that it reads, kind]
    kinds: Rebuilt[NDArray[np.int32]]  # [lane] of the step just taken
    registers: Floats  # [register, lane]
    earned: Floats  # [job, part]


def new_formula(code: Code | None, inputs: Floats, jobs: int) -> LaneFormula:
    """`inputs` are all that the world has, [input, kind]."""
    is_given = code is not None
    if code is None:
        code = no_code()
    return LaneFormula(
        is_given=is_given,
        reads_learner=bool(code.reads[registers.Q : registers.LATER + 1].any()),
        code=code,
        inputs=inputs[code.inputs],
        kinds=np.zeros(LANES, np.int32),
        registers=aligned_zeros(code.start.shape[1] * LANES, np.float64).reshape(-1, LANES),
        earned=np.zeros((jobs if is_given else 0, MAX_PARTS)),
    )


@inlined
def note_birth(lives: Lifetimes, formula: LaneFormula, lane: int) -> None:
    candidate = lanes.candidate_of(lives, lane)
    for register in range(len(formula.registers)):
        formula.registers[register, lane] = formula.code.start[candidate, register]


@inlined
def note_clocks(lives: Lifetimes, formula: LaneFormula, lane: int) -> None:
    """After `clocks.attend`, which may have started an episode or a test."""
    pack = lives.pack
    formula.registers[registers.LEARNS, lane] = not pack.testing[lane]
    formula.registers[registers.COUNTS, lane] = lanes.steps_count(lives, lane)
    formula.registers[registers.AGE, lane] = pack.learned[lane]
    formula.registers[registers.EPISODE_STEP, lane] = pack.episode_step[lane]


@inlined
def note_death(lives: Lifetimes, formula: LaneFormula, lane: int) -> None:
    job = lives.pack.first_job + lane
    for part in range(MAX_PARTS):
        formula.earned[job, part] = formula.registers[registers.PARTS + part, lane]


@inlined
def tell(formula: LaneFormula, register: int, group: int, values: Vector) -> None:
    store(formula.registers, register * LANES + group, cast(values, np.float64))


@inlined
def tell_state_reached(
    formula: LaneFormula, group: int, next_value: Vector, later: Vector, table_pay: Vector
) -> None:
    """A learner's target adds `later` to the reward, and so also `table_pay` to a formula."""
    tell(formula, registers.NEXT_VALUE, group, next_value)
    tell(formula, registers.LATER, group, cast(later, np.float64) + cast(table_pay, np.float64))


@inlined
def _tell_counts(pack: Pack, formula: LaneFormula, register: int, counts: Int32Lanes) -> None:
    if formula.code.reads[register]:
        for group in range(0, pack.used, WIDTH):
            tell(formula, register, group, load(counts, group))


@inlined
def tell_visits(pack: Pack, formula: LaneFormula, visitors: Visitors) -> None:
    _tell_counts(pack, formula, registers.ACTION_VISITS, visitors.action_visits)
    _tell_counts(pack, formula, registers.ACTION_GAP, visitors.action_gap)
    _tell_counts(pack, formula, registers.VISITS, visitors.visits)
    _tell_counts(pack, formula, registers.GAP, visitors.gap)


@inlined
def work_out(pack: Pack, formula: LaneFormula) -> None:
    """For the step just taken, once the agents' inputs are in their registers."""
    if len(formula.inputs):
        for group in range(0, pack.used, WIDTH):
            store(formula.kinds, group, load(pack.kind, group) - load(pack.kind_0, group))
    for number in range(len(formula.inputs)):
        for group in range(0, pack.used, WIDTH):
            values = gather(formula.inputs[number], formula.kinds, group)
            store(formula.registers, (registers.INPUTS + number) * LANES + group, values)
    registers.run(formula.code, formula.registers)


@inlined
def pay_of(formula: LaneFormula, group: int) -> Vector:
    """What it has worked out for a group, as float32."""
    return cast(load(formula.registers, registers.REWARD * LANES + group), np.float32)
