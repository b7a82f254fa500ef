"""A formula that is worked out for one copy of an environment at a time, from the copy's row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.formulas.registers import INPUTS, LANES, LATER, Code, Q
from optreward.numerics.addresses import number_at
from optreward.numerics.kernels import called, inlined

TYPES = np.dtype("f8"), np.dtype("f4"), np.dtype("i8"), np.dtype("?")
FLOAT64, FLOAT32, INT64, BOOL = range(4)
OFFSET, TYPE = range(2)


class Sources(NamedTuple):
    """Where a domain's inputs are found: after a step, or for the state left, before it."""

    places: Integers  # [input, OFFSET or TYPE] in a row
    by_kind: Floats
    """[input, kind]. If it has columns, then the row holds only the kind, at the first place."""


def sources_in(row: np.dtype[Any], paths: Sequence[Sequence[str | int]]) -> Sources:
    """A path leads through the names of fields, and perhaps to a place in an array."""
    places = []
    for path in paths:
        offset = 0
        part = row
        for step in path:
            if isinstance(step, str):
                assert part.fields
                offset += part.fields[step][1]
                part = part[step]
            else:
                part = part.base
                offset += step * part.itemsize
        places.append((offset, TYPES.index(part)))
    return Sources(np.array(places, np.int64).reshape(-1, 2), np.zeros((0, 0)))


class StepFormula(NamedTuple):
    code: Code
    sources: Sources
    reads_learner: bool
    reads_state_left: bool
    """Whether it needs `read_state_left` before each step."""
    registers: Floats  # [copy, register, lane], of which the first lane counts


def new_formula(allocator: Allocator, code: Code, sources: Sources, copies: int) -> StepFormula:
    """The code is that of one candidate, or has no instructions."""
    registers = allocator.zeros((copies, code.start.shape[1], LANES), np.float64)
    if len(code.instructions):
        registers[..., 0] = code.start
    # The inputs of the state left are numbered after those of the step.
    has_before = bool((code.inputs >= len(sources.places)).any())
    is_tabular = sources.by_kind.size > 0  # Its kind of outcome then tells of the state left too.
    return StepFormula(
        code=code,
        sources=sources,
        reads_learner=bool(code.reads[Q : LATER + 1].any()),
        reads_state_left=has_before and not is_tabular,
        registers=registers,
    )


@inlined
def _number(row: int, places: Integers, source: int) -> float:
    address = row + places[source, OFFSET]
    if places[source, TYPE] == FLOAT64:
        return float(number_at(address, np.float64))
    if places[source, TYPE] == FLOAT32:
        return float(number_at(address, np.float32))
    if places[source, TYPE] == INT64:
        return float(number_at(address, np.int64))
    return float(number_at(address, np.uint8))


@called
def read_state_left(formula: StepFormula, registers: Floats, row: int) -> None:
    """Fill the inputs of the state that a step is about to leave, from a row's address."""
    places = formula.sources.places
    for number, source in enumerate(formula.code.inputs):
        if source >= len(places):
            registers[INPUTS + number, 0] = _number(row, places, source - len(places))


@inlined
def read_step(formula: StepFormula, registers: Floats, row: int) -> None:
    """Fill the domain's other inputs, once the step is taken."""
    places = formula.sources.places
    by_kind = formula.sources.by_kind
    for number, source in enumerate(formula.code.inputs):
        if by_kind.shape[1]:
            registers[INPUTS + number, 0] = by_kind[source, int(_number(row, places, np.int64(0)))]
        elif source < len(places):
            registers[INPUTS + number, 0] = _number(row, places, source)
