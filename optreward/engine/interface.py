"""The one call that a back end answers: a domain's tables and some jobs in, counts out."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.domains.fitness import UserFitness
from optreward.domains.lifetime import Lifetime
from optreward.engine.learner import Learner
from optreward.estimation.intervals import Stakes
from optreward.formulas.registers import Code
from optreward.rewards.settings import RewardSettings

STEP = np.dtype(
    [
        *((name, "i4") for name in ("state", "action", "kind", "next_state")),
        *((name, "f4") for name in ("reward", "value", "td_error", "advantage")),
        *((name, "?") for name in ("testing", "last")),
    ],
    align=True,
)
"""One recorded step. `next_state` is below 0 where it is terminal. An episode has a `last` one."""


class Rules(NamedTuple):
    """What a spec says, apart from the domain."""

    seed: int
    lifetime: Lifetime
    learner: Learner
    reward: RewardSettings
    user_fitness: UserFitness | None
    par: Floats  # [environment x turn]
    stakes: Stakes | None  # unknown for a fitness of the user's
    reads_formulas: bool = False


class Payment(NamedTuple):
    """What some candidates pay. A step's reward is the sum of the first three."""

    paid: Floats  # [candidate, kind of outcome]
    features: Mapping[str, Floats]  # [candidate] the weight of each feature of history
    formula: Code | None = None
    """Its inputs are the tables'."""


class Work(NamedTuple):
    """Every one of some candidates in every one of some lifetimes. Each such pair is a *job*."""

    keys: NDArray[np.uint64]  # [lifetime] its luck. No two are equal: kernels tell lifetimes by it.
    environments: Integers  # [lifetime]
    payment: Payment
    terms: Floats  # [candidate, term]
    settings: NDArray[np.void]  # [candidate]
    pays: Floats | None  # [candidate, situation, machine state], if the learner reads machines
    bin_ends: Integers
    detailed: bool
    recorded: int  # the steps of each job to keep


class Lived(NamedTuple):
    steps: int
    arrays: Arrays | None
    """Once all have ended, each [candidate, lifetime]'s `counts`, `steps` and `diverged`; if
    detailed, `policy`, `last_state`, `pace`, the `times` of each kind of outcome, how far terms
    `moved` and what each part of a formula `earned`; any `record`; if tests follow learning,
    the counts of the mean one, `tested`; and if returns are averaged, each bin's `episodes` and
    their `episode_fitness`."""
    state: Any = None
    """Until then, the arrays from which the same work goes on."""


class Backend(Protocol):
    """Made from a domain's tables and the rules. Every back end gives the same bits."""

    lanes: int
    """The candidates that it is best given at a time."""
    effort: int
    """The time of a step, in those of Q-learning without machines."""

    def live(self, work: Work, steps: int, state: Any) -> Lived:
        """Work on for about so many steps, from a `state` or from the start."""
