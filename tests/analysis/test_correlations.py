"""Differences between treatments or logs must not pass for a weight's effect."""

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward.reports import analyses
from tests.analysis.logs import WEIGHTS, made_up, saved

LIFTS = {"ERL": 3, "E": 1, "B": 0}


def worlds():
    """The first weight and offspring both follow the strategy, and nothing else."""
    found = {}
    for at, (strategy, lift) in enumerate(LIFTS.items()):
        for replicate in range(6):
            log = made_up(300, 6 * at + replicate)
            generator = np.random.default_rng([at, replicate, 1])
            log["offspring_count"] = generator.poisson(1 + lift, 300)
            log[WEIGHTS[0]] += lift
            log[WEIGHTS[3]] = 9 * log[WEIGHTS[3]]
            found[strategy, replicate] = log
    return found


def test_correlations_are_taken_within_treatments():
    logs = worlds()
    for (strategy, replicate), log in logs.items():
        saved(log, f"logs/{strategy}-{replicate}.csv")
    rows = pd.concat(logs)[[WEIGHTS[0], "offspring_count"]]
    centred = rows - rows.groupby(level=0).transform("mean")
    run = optreward.analyse("logs", stretch=10_000)
    assert rows.corr().iloc[0, 1] > 0.4
    for table in (run.channels, run.table("by_stretch")):
        assert table["corr_offspring"].iloc[0] == pytest.approx(centred.corr().iloc[0, 1])
    told = analyses.lead(run)[-3:]
    for strategy, sentence in zip(sorted(LIFTS), told, strict=True):
        assert f"under {strategy}, visual_W is the largest in size" in sentence
        assert "could be chance" in sentence


def test_a_correlation_that_no_single_log_shows_is_not_a_finding():
    for number, log in enumerate(worlds().values()):
        saved(log, f"logs/{number}.csv")
    assert "from the differences between logs" in analyses.lead(optreward.analyse("logs"))[-1]


def test_a_real_correlation_is_told_without_doubt():
    for seed in range(6):
        saved(made_up(300, seed), f"logs/{seed}.csv")
    told = analyses.lead(optreward.analyse("logs"))[-1]
    assert "is health_norm" in told and "which" not in told
