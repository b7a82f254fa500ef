"""A formula that is worked out for one copy of an environment at a time, from the copy's row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.formulas import registers
from optreward.formulas.registers import Code, no_code
from optreward.numerics.addresses import number_at
from optreward.numerics.kernels import called, compact

TYPES = tuple(map(np.dtype, ("f8", "f4", "i8", "?")))
FLOAT64, FLOAT32, INT64, BOOL = range(4)


class Sources(NamedTuple):
    """Where a domain's inputs are found: after a step, or for the state left, before it."""

    places: Integers  # [input, offset or type] in a row
    by_kind: Floats
    """[input, kind]. If it has columns, then the row holds only the kind, at the first place."""


def sources_in(row: Any, paths: Sequence[Sequence[str | int]]) -> Sources:
    """A path leads through the names of fields, and perhaps to a place in an array."""
    places = []
    for path in paths:
        offset, own = 0, row
        for step in path:
            if isinstance(step, str):
                offset, own = offset + own.fields[step][1], own[step]
            else:
                offset, own = offset + step * own.base.itemsize, own.base
        places.append((offset, TYPES.index(own)))
    return Sources(np.array(places, np.int64).reshape(-1, 2), np.zeros((0, 0)))


class Formula(NamedTuple):
    code: Code
    sources: Sources
    reads_learner: bool
    reads_state_left: bool
    """Whether it needs `note_state` before each step."""
    registers: Floats  # [copy, register, lane], of which the first lane counts


def blank(new: Allocator, paying: tuple[Code, Sources] | None, copies: int) -> Formula:
    code, sources = paying or (no_code(), sources_in(np.dtype([]), []))
    own: NDArray[np.float64] = new((copies, code.start.shape[1], registers.LANES), np.float64)
    own[..., 0] = code.start if paying else 0
    reads_learner = bool(code.reads[registers.Q : registers.LATER].any())
    reads_state_left = not sources.by_kind.size and bool((code.inputs >= len(sources.places)).any())
    return Formula(code, sources, reads_learner, reads_state_left, own)


@compact
def _number(row: int, place: Integers) -> Any:
    if place[1] == FLOAT64:
        return number_at(row + place[0], np.float64)
    if place[1] == FLOAT32:
        return number_at(row + place[0], np.float32)
    if place[1] == INT64:
        return number_at(row + place[0], np.int64)
    return number_at(row + place[0], np.uint8)


@called
def note_state(formula: Formula, copy: int, row: int) -> None:
    """Keep what the formula reads of the state that a step is about to leave."""
    places = formula.sources.places
    for at in range(len(formula.code.inputs)):
        source = formula.code.inputs[at] - len(places)
        if source >= 0:
            formula.registers[copy, registers.INPUTS + at, 0] = _number(row, places[source])


@called
def work_out(formula: Formula, copy: int, row: int, agent: Any, estimates: Any) -> Any:
    """The reward, given whether the step counts, the agent's two ages, and its three values."""
    own, (places, by_kind) = formula.registers[copy], formula.sources
    own[registers.LEARNS, 0], own[registers.COUNTS, 0] = 1, agent[0]
    own[registers.AGE, 0], own[registers.EPISODE_STEP, 0] = agent[1:]
    own[registers.Q, 0], own[registers.VALUE, 0], own[registers.NEXT_VALUE, 0] = estimates
    for at in range(len(formula.code.inputs)):
        source = formula.code.inputs[at]
        if by_kind.shape[1]:
            own[registers.INPUTS + at, 0] = by_kind[source, int(_number(row, places[0]))]
        elif source < len(places):
            own[registers.INPUTS + at, 0] = _number(row, places[source])
    registers.run(formula.code, own)
    return own[registers.REWARD, 0]
