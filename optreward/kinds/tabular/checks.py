"""What is refused of a tabular spec once its tables are known, and what is only warned of."""

import logging
from collections.abc import Collection, Sequence

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import InputError
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import Tables
from optreward.engine.packed_tables import as_simulated
from optreward.kinds.tabular import rounding
from optreward.planning import pace
from optreward.spec.spec import Spec

warn = logging.getLogger(__name__).warning


def check_episodes(spec: Spec, tables: Tables) -> None:
    lifetime = spec.sections["lifetime"]
    if spec.sections["search"].budget and lifetime.tested and tables.ends_early:
        raise InputError(
            "search.budget cannot be kept when test episodes follow episodes that end "
            "early, since their number is not known. Remove it, or use lifetime.score = 'life'."
        )
    if spec.sections["reward"].delayed and not (lifetime.episode or tables.ends_early):
        raise InputError(
            "reward.delayed pays when an episode ends, and here none does. Set "
            "lifetime.episode, say to 200."
        )


def checked_par(
    tables: Tables, lifetime: Lifetime, gamma: float, epsilon: float, numbers: Collection[int]
) -> Floats:
    """Empty unless the lifetime has a window. `numbers` are those of the environments."""
    if not lifetime.window or not lifetime.episode:
        return np.zeros(0)
    par = pace.par(tables, lifetime.episode, gamma, epsilon)
    if (par <= 0).any():
        first = int(np.argmax(par <= 0))
        place, task = divmod(first, tables.turns)
        raise InputError(
            "lifetime.window divides by the optimal policy's fitness a step, which must be "
            f"above 0. In environment {list(numbers)[place]}, task {task + 1}, it is "
            f"{par[first]:.3g}. Remove the window."
        )
    return par


def check_rounding(
    misrounded: rounding.Misrounded | None, tables: Tables, lifetime: Lifetime
) -> None:
    if misrounded is None:
        return
    if rounding.matters(tables, as_simulated(tables), lifetime):
        raise InputError(
            f"An outcome's probability of {misrounded.given:.4g} would be simulated as "
            f"{misrounded.rounded:.4g}, since probabilities are rounded to multiples of 2^-24 "
            "(6e-08), and that changes what an action is worth. Make the outcome likelier and its "
            "stakes smaller, or reach it in two steps that are each likelier."
        )
    warn(
        "An outcome's probability of %.4g is simulated as %.4g, since probabilities are "
        "rounded to multiples of 2^-24 (6e-08). The ceiling uses the rounded ones too.",
        *misrounded,
    )


def warn_of_idle_terms(terms: Sequence[str], tables: Tables) -> None:
    for term, amounts in zip(terms, tables.features.T, strict=True):
        if not amounts.any():
            warn("No step pays the term %r, so its value has no effect.", term)


def warn_of_late_phases(tables: Tables, lifetime: Lifetime) -> None:
    last = tables.phases[-1]
    if last >= lifetime.steps:
        warn("The domain changes at step %d, but a life ends after %d steps.", last, lifetime.steps)
