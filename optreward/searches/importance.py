"""How much each gene matters to a model of fitness."""

from collections.abc import Callable, Sequence

import numpy as np

from optreward.core.arrays import Floats


def importance(
    names: Sequence[str], these: Floats, those: Floats, fitness: Callable[[Floats], Floats]
) -> dict[str, float] | None:
    """Sobol's total indices by Jansen's estimator, from two independent samples of genes."""
    unmoved = fitness(these)
    if len(names) < 2 or not (np.ptp(unmoved) and unmoved.var()):
        return None
    shares = {}
    for gene, name in enumerate(names):
        moved = these.copy()
        moved[:, gene] = those[:, gene]
        index = ((unmoved - fitness(moved)) ** 2).mean() / 2 / unmoved.var()
        shares[name] = round(min(1.0, float(index)), 2)
    return shares
