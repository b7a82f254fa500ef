"""A made-up problem with a known answer, for searches to run on without a kernel."""

import numpy as np

from optreward.workflows import lifecycle

TOP = np.array([-0.05, -0.01, 1, 0.1])


def hill(candidates):
    """1 at the top, and falling off on a signed log scale."""
    offsets = np.arcsinh(candidates[:, :4] / 0.01) - np.arcsinh(TOP / 0.01)
    return np.exp(-(offsets**2).sum(axis=1) / 30)


def play(search, mean=hill, noise=0.1, seed=0):
    """The search's scores, and each (candidate, lifetime) that it asked for."""
    rng, asked = np.random.default_rng(seed), []
    while batches := list(search.ask()):
        for batch in batches:
            draws = rng.normal(size=(len(batch.candidates), len(batch.lifetimes)))
            shared = 5 * np.sin(batch.lifetimes)
            search.tell(batch, mean(batch.candidates)[:, None] + noise * (draws + shared))
            asked += [(row.tobytes(), n) for row in batch.candidates for n in batch.lifetimes]
    return search.scores(), asked


def draw_no_more_reports(monkeypatch):
    """For runs that repeat an earlier one. A small run spends half of its time on its report."""
    monkeypatch.setattr(lifecycle, "try_report", lambda run: None)
