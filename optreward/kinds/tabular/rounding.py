"""Whether rounding a domain's probabilities, as the simulation does, changes what it is worth."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Floats
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import Tables
from optreward.engine.packed_tables import as_simulated
from optreward.planning.ceiling import ceiling

NOTICEABLE = 0.01  # a share of a probability, of a step's expected fitness, or of the ceiling


class Misrounded(NamedTuple):
    given: float
    rounded: float


def largest_change(tables: Tables) -> Misrounded | None:
    """The largest probability that rounding changes noticeably, and what it becomes."""
    given = tables.probability
    rounded = as_simulated(tables)
    changed = given * (abs(rounded - given) > NOTICEABLE * given)
    largest = changed.argmax()
    return Misrounded(given[largest], rounded[largest]) if changed[largest] else None


def matters(tables: Tables, rounded: Floats, lifetime: Lifetime) -> bool:
    """The tail of a distribution seldom does. A rare jackpot does, as does a rare way to riches."""
    choices = tables.choices()
    gains = tables.gains[tables.kind]
    errors = np.bincount(choices, (rounded - tables.probability) * gains)
    largest = np.bincount(choices, tables.probability * abs(gains)).max()
    if abs(errors).max() > NOTICEABLE * largest:
        return True
    best = ceiling(tables, lifetime).value
    best_simulated = ceiling(replace(tables, probability=rounded), lifetime).value
    if best is None or best_simulated is None:
        return False
    return abs(best_simulated - best) > NOTICEABLE * max(abs(best), abs(best_simulated))
