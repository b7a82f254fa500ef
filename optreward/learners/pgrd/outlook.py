"""What a planner is told of its domain: what each action can pay, but not where it leads."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from optreward.core.arrays import Floats, Integers
from optreward.domains.tables import TERMINAL, Tables


class Outlook(NamedTuple):
    """The kinds of outcome of each *choice*: [phase, observation of any environment, action].

    The states that look alike count equally.
    """

    first: Integers  # [choice + 1]
    kind: Integers
    share: Floats
    amounts: Floats  # [kind, term]
    successors: int  # the most observations that can follow one action


def outlook_of(tables: Tables) -> Outlook:
    first_observation = tables.first_observation
    phases = len(tables.phases)
    amounts = tables.amounts()

    # By outcome.
    shape = tables.states, phases, tables.actions
    state, phase, action = np.unravel_index(tables.choices(), shape)
    offsets = np.repeat(first_observation[:-1], np.diff(tables.first_state))
    pair = (offsets + tables.observation)[state] * tables.actions + action
    ends_return = tables.successor == TERMINAL
    if tables.pauses is not None:
        ends_return |= tables.pauses[tables.kind]
    row_reached = np.where(ends_return, 0, 1 + tables.observation[tables.successor])

    pairs = first_observation[-1] * tables.actions
    places = phase * pairs + pair, tables.kind
    kinds = csr_array((tables.probability, places), (phases * pairs, len(amounts)))
    transitions = csr_array((tables.probability, (pair, row_reached)))
    return Outlook(
        first=kinds.indptr.astype(np.int64),
        kind=kinds.indices.astype(np.int64),
        share=kinds.data / kinds.sum(axis=1).repeat(np.diff(kinds.indptr)),
        amounts=np.array(amounts, order="C"),
        successors=int(np.diff(transitions.indptr).max()),
    )
