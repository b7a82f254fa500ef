"""*Pace* is an episode's fitness a step, over *par*: that ratio's mean under the optimal policy.

The policy maximises discounted fitness, chooses evenly among ties, and explores as the learner
does. Par is exact: the chance of being in each state is carried forward, with the fitness
gained on the way there.
"""

import numpy as np
from scipy.sparse import csr_array

from optreward.core.arrays import Floats
from optreward.domains.tables import TERMINAL, Tables
from optreward.planning.incentives import following, solve_patiently

LEFT = 1e-9  # the chance of an episode's going on, below which it is taken as over


def par(tables: Tables, episode: int, gamma: float, epsilon: float) -> Floats:
    """[environment x turn], in the last phase."""
    optimal = solve_patiently(tables, gamma).optimal
    policy = (1 - epsilon) * optimal / optimal.sum(axis=2, keepdims=True) + epsilon / tables.actions
    chain = following(tables, policy)
    state, phase = np.divmod(chain.choices(), len(tables.phases))
    home = np.repeat(np.arange(len(tables.weights)), np.diff(tables.first_state))
    group = home * tables.turns + (0 if tables.turn is None else tables.turn)
    # After the states comes a sink for each group.
    target = np.where(chain.successor == TERMINAL, tables.states + group[state], chain.successor)
    flow = chain.probability * (phase == len(tables.phases) - 1)
    shape = tables.states + len(tables.first_start) - 1, tables.states
    moves = csr_array((flow, (target, state)), shape)
    earns = csr_array((flow * tables.gains[chain.kind], (target, state)), shape)
    earns.eliminate_zeros()
    chance = np.bincount(tables.start_state, tables.start_probability, tables.states)
    gained = np.zeros(tables.states)
    pace = np.zeros(len(tables.first_start) - 1)
    for step in range(1, episode + 1):
        gained, gained_by_ended = np.split(moves @ gained + earns @ chance, [tables.states])
        pace += gained_by_ended / step
        chance = (moves @ chance)[: tables.states]
        if chance.sum() < LEFT:
            break
    return np.asarray(pace + np.bincount(group, gained) / episode)
