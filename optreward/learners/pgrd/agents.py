"""What a pack of planners keeps.

An *entry* is action * span + row, where the span is a whole number of vectors. Row 0 is the end of
an episode, and the span's last row stands for all observations equally.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.engine.cpu.tables.layouts import Float64Lanes, Int32Lanes, Rebuilt
from optreward.learners.pgrd.curiosity import Curiosity
from optreward.learners.pgrd.outlook import Outlook


class Weights(NamedTuple):
    """A number for each weight of each lane's reward."""

    terms: Floats  # [lane, term]
    features: Floats  # [lane, feature of history]
    table: Floats  # [lane, entry], for an agent that adapts a table in place of its terms


class TransitionModel(NamedTuple):
    """T, by [lane, successor, entry]. An entry's successors are in the order first met."""

    row: NDArray[np.int32]
    chance: Floats
    times: NDArray[np.int32]


class Lookahead(NamedTuple):
    """One plan. The lanes take turns at it, and make it again at every step."""

    q: Floats  # [depth + 1, entry]
    best: Floats  # [depth + 1, row]
    softmax_weights: Floats  # [action]
    # The derivatives of the log of the chance of the action taken.
    by_reward: Floats  # [entry]
    by_best: Floats  # [2, row], at one depth and the next


class Choices:
    """The record of the action that each lane is taking."""

    action: Int32Lanes
    # As it planned them, if steps are recorded:
    reward: Float64Lanes
    q: Float64Lanes


class Planners(NamedTuple):
    outlook: Rebuilt[Outlook]
    terms_at_birth: Rebuilt[Floats]  # [candidate, term]
    curiosity: Curiosity
    model: TransitionModel
    theta: Weights  # as distances from those at birth
    z: Weights
    expected_pay: Floats  # [lane, entry] what R has from the terms and the table
    plan: Rebuilt[Lookahead]
    choices: Choices
    planned_values: Rebuilt[Floats]  # [lane, row] of the last plan, if steps are recorded
    moved: Floats  # [job, weight] the last distances of the terms and then of the features
