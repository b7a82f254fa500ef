"""The columns of values that CRM, QRM and HRM learn, from the wiring of their machines."""

from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.learners.counterfactual.rule import OPTION_BONUS
from optreward.machines.wiring import Wiring

NONE = -1


class ValueColumns(NamedTuple):
    state: Integers  # [column] the machine's
    follows: Integers  # [situation, column] another column, or `NONE`
    bonus: Floats  # [situation, column] on top of the machine's pay
    first_option: Integers  # [machine state + 1]; empty unless the columns are options


def state_columns(wiring: Wiring) -> ValueColumns:
    follows = np.where(wiring.after < wiring.states, wiring.after, NONE)
    return ValueColumns(
        state=np.arange(wiring.states),
        follows=follows,
        bonus=np.zeros(follows.shape),
        first_option=np.zeros(0, np.int64),
    )


def option_columns(wiring: Wiring) -> ValueColumns:
    """One for each edge between different states.

    A state with no such edge gets one option, which has the machine's reward alone.
    """
    leaving = np.flatnonzero((wiring.source != wiring.target) & (wiring.source < wiring.states))
    idle_states = np.setdiff1d(np.arange(wiring.states), wiring.source[leaving])
    state = np.append(wiring.source[leaving], idle_states)
    edge = np.append(leaving, np.full(len(idle_states), NONE))
    order = state.argsort(kind="stable")
    state = state[order]
    stays = wiring.after[:, state] == state
    return ValueColumns(
        state=state,
        follows=np.where(stays, np.arange(len(state)), NONE),
        bonus=np.where(wiring.edge[:, state] == edge[order], OPTION_BONUS, 0.0),
        first_option=state.searchsorted(np.arange(wiring.states + 1)),
    )
