"""A formula that is worked out in the lanes, once a step for a whole pack."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.engine.cpu.tables.lanes import LANES, Life
from optreward.formulas.registers import (
    ACTION_VISITS,
    AGE,
    COUNTS,
    EPISODE_STEP,
    INPUTS,
    LATER,
    LEARNS,
    MAX_PARTS,
    PARTS,
    Code,
    Q,
    no_code,
    run,
)
from optreward.numerics.kernels import aligned_zeros, inlined
from optreward.numerics.vectors import WIDTH, Vector, converted, gather, load, store


class Formula(NamedTuple):
    code: Code
    given: bool
    reads_learner: bool
    reads_visits: bool
    inputs: Floats  # [input that it reads, kind]
    kinds: NDArray[np.int32]  # [lane] of the step just taken
    registers: Floats  # [register, lane]
    earned: Floats  # [job, part]


def blank(code: Code | None, inputs: Floats, jobs: int) -> Formula:
    own = code or no_code()
    registers = aligned_zeros(own.start.shape[1] * LANES, np.float64).reshape(-1, LANES)
    reads = bool(own.reads[Q : LATER + 1].any()), bool(own.reads[ACTION_VISITS:].any())
    state = registers, np.zeros((jobs if code else 0, MAX_PARTS))
    return Formula(own, bool(code), *reads, inputs[own.inputs], np.zeros(LANES, np.int32), *state)


@inlined
def attend(pack: Any, lane: int, life: Life, formula: Formula) -> None:
    """After `lanes.attend`, which may have started or ended a life, an episode or a test."""
    job, registers = pack.first_job + lane, formula.registers
    if job >= len(life.jobs.key):
        return
    for register in range(len(registers) if pack.tick == 0 else 0):
        registers[register, lane] = formula.code.start[life.jobs.candidate[job], register]
    registers[LEARNS, lane] = not pack.testing[lane]
    registers[COUNTS, lane] = (pack.testing[lane] > 0) == life.schedule.tested
    registers[AGE, lane], registers[EPISODE_STEP, lane] = pack.learned[lane], pack.age[lane]
    if not pack.alive[lane]:
        registers[COUNTS, lane] = 0
    if not pack.alive[lane] and life.results.steps[job] == pack.tick:  # It has only just ended.
        for part in range(MAX_PARTS):
            formula.earned[job, part] = registers[PARTS + part, lane]


@inlined
def tell(formula: Formula, register: int, group: int, values: Vector) -> None:
    """What a group's learners make of the step just taken, before they learn from it."""
    store(formula.registers, register * LANES + group, converted(values))


@inlined
def work_out(pack: Any, life: Life, formula: Formula) -> None:
    """For the step just taken, once the agents' inputs are in their registers."""
    for group in range(0, pack.used, WIDTH):
        store(formula.kinds, group, load(pack.kind, group) - load(pack.kind_0, group))
        if formula.code.reads[LATER]:  # The table holds any constant that is added to the formula.
            at, shift = LATER * LANES + group, gather(life.memory.reward, pack.kind, group)
            store(formula.registers, at, load(formula.registers, at) + converted(shift))
    for at in range(len(formula.inputs)):
        for group in range(0, pack.used, WIDTH):
            values = gather(formula.inputs[at], formula.kinds, group)
            store(formula.registers, (INPUTS + at) * LANES + group, values)
    run(formula.code, formula.registers)
