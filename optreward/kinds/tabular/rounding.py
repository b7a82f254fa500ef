"""Whether rounding a domain's probabilities, as the simulation does, changes what it is worth."""

from dataclasses import replace

import numpy as np

from optreward.core.arrays import Floats
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import Tables
from optreward.planning.ceiling import ceiling

NOTICEABLE = 0.01  # a share of a probability, of a step's expected fitness, or of the ceiling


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
