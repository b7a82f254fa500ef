"""The draws of a lifetime with a table. They are the same on every device.

One draw of 64 bits serves a whole step:

    | explore_draw: 24 bits | the random action: 16 bits | outcome_draw: 24 bits |

Each function takes the numbers of one lifetime, or vectors with those of several.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from optreward.engine.packed_tables import CERTAIN, DRAW_BITS, PackedTables
from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real
from optreward.numerics.vectors import Vector, cast, filled, narrow, where

Whole: TypeAlias = Vector
"""An integer, or a vector of integers."""

STEP, START, TIES, NOISE = range(4)
"""The slots of a lifetime's draws."""
FIRST_FREE_SLOT = 4
"""From here on, a learner may use the slots as it likes."""

PICK_BITS = 16
PICK_MASK = (1 << PICK_BITS) - 1


class StepDraws(NamedTuple):
    explore_draw: Whole  # below `CERTAIN`
    random_action: Whole
    outcome_draw: Whole  # below `CERTAIN`
    band: Whole  # where the edges of that draw's band begin


@inlined
def pick(pick_draw: Whole, count: Whole) -> Whole:
    """A number below `count`, from a draw of `PICK_BITS` bits."""
    return (pick_draw * count) >> PICK_BITS


@inlined
def split(bits: Whole, tables: PackedTables) -> StepDraws:
    """The parts of a draw in the slot `STEP`."""
    outcome_draw = narrow(bits) & (CERTAIN - 1)
    band = filled(outcome_draw, 0)
    for cut in range(len(tables.cuts)):
        band = where(outcome_draw < tables.cuts[cut], band, band + tables.band_size)
    random_action = pick(narrow(bits >> DRAW_BITS) & PICK_MASK, tables.actions)
    explore_draw = narrow(bits >> (64 - DRAW_BITS))
    return StepDraws(
        narrow(explore_draw), narrow(random_action), narrow(outcome_draw), narrow(band)
    )


@inlined
def as_fraction(explore_draw: Whole) -> Real:
    """The draw as a float64 between 0 and 1."""
    return (cast(explore_draw, np.float64) + 0.5) * (1 / CERTAIN)


@inlined
def sample(chances: Sequence[Real], fraction: Real) -> Whole:
    """The action at which the running sum of the chances passes `fraction`, in float64."""
    until = filled(fraction, 0)
    action = cast(until, np.int32)
    for earlier in range(len(chances) - 1):
        until = until + cast(chances[earlier], np.float64)
        action = where(until <= fraction, earlier + 1, action)
    return action
