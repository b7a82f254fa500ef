"""What the lifetimes of an evaluation say about each reward, without living any more."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.estimation.deals import Deal
from optreward.kinds.capabilities import CountsEvents, Diagnosed
from optreward.workflows.finalists import DETAILED_LIFETIMES, MAX_FINALISTS, Finalists

MAX_DIAGNOSED = 32
MAX_ORDERED = 1200  # lifetimes, for Kendall's tau

_BLANK = dict.fromkeys(("events", "earned", "optimal_fitness", "tau", "cause", "temptation"))


def is_affordable(candidates: int, lifetimes: int) -> bool:
    """Whether every candidate's lifetimes can be kept in detail."""
    kept = candidates * min(lifetimes, DETAILED_LIFETIMES)
    return candidates <= MAX_DIAGNOSED and kept <= MAX_FINALISTS * DETAILED_LIFETIMES


def diagnose(every: Finalists, means: Floats) -> list[dict[str, Any]]:
    """For each candidate. Whatever the experiment cannot tell is None."""
    experiment, candidates, deal, fitness, detail, *_ = every
    found: list[dict[str, Any]] = [
        {**_BLANK, "differences": every.gains_of(row).rows()} for row in range(len(fitness))
    ]
    if detail and isinstance(experiment, CountsEvents):
        counts = detail["scored"] if "scored" in detail else detail["counts"].sum(axis=2)
        for diagnosis, lived, mean in zip(found, counts, means, strict=True):
            diagnosis["events"] = (
                None if np.isnan(mean) else _means(deal, experiment.events(), lived)
            )
    if detail and isinstance(experiment, Diagnosed):
        sound = ~np.isnan(means)
        trailed = [_trailed(each["differences"], means) for each in found]
        judged = experiment.judge(candidates, detail, means, trailed)
        for row, diagnosis in enumerate(found):
            diagnosis |= judged[row]
            if sound[row]:
                by_term, across = experiment.earnings(candidates[row], row, detail)
                diagnosis["earned"] = {
                    term: None if paid is None else _means(deal, [term], paid[:, None])[term]
                    for term, paid in by_term.items()
                }
                if across is not None:
                    if "episodes" in detail:  # Fitness is that of an episode.
                        across = across / _episodes(detail)
                    diagnosis["tau"] = tau_b(across[sound], detail["fitness"][sound])
    return found


def _trailed(differences: Sequence[dict[str, Any]], means: Floats) -> int | None:
    """The fittest of the candidates that one with these differences is shown to trail."""
    shown = [other for other, gap in enumerate(differences) if (gap["high"] or 0) < 0]
    return max(shown, key=means.__getitem__, default=None)


def _episodes(detail: Arrays) -> Floats:
    """About how many each life had. One is cut by the end of each time bin, and is not counted."""
    return np.asarray(detail["episodes"].sum(axis=-1) + detail["episodes"].shape[-1] - 0.5)


def _means(deal: Deal, names: Sequence[str], values: Floats) -> dict[str, float]:
    """Of `values[lifetime, name]`, with the environments at their weights."""
    means = (values * deal.shares(range(len(values)))[:, None]).sum(axis=0)
    return {name: float(f"{mean:.10g}") + 0.0 for name, mean in zip(names, means, strict=False)}


def tau_b(first: Floats, second: Floats) -> float | None:
    """Kendall's, over the first lifetimes of [candidate, lifetime]. None if either is constant.

    SciPy has it too, but takes longer to import than a small evaluation takes to run.
    """
    signs: list[Any] = []
    for values in (first, second):
        first_values: Any = values[:, : MAX_ORDERED // len(values)].ravel()
        first_values = np.round(
            first_values / (abs(first_values).max() or 1), 12
        )  # Sums that differ by rounding are tied.
        ranks = np.unique(first_values, return_inverse=True)[1].astype(np.int16)
        signs.append(np.sign(ranks[:, None] - ranks))
    untied = np.sqrt(float(np.count_nonzero(signs[0])) * np.count_nonzero(signs[1]))
    return round(float((signs[0] * signs[1]).sum() / untied), 6) if untied else None
