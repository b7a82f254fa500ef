"""Made-up lineage logs, and their statistics by numpy on the whole array."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward.ecology.settings import Ecology

CHANNELS = Ecology().channels
WEIGHTS = [f"eval_weight_{number}" for number in range(7)]


def made_up(rows=60, seed=0, mean=0.0, spread=1.0):
    """In PredPreyGrass's layout. The last five lifetimes are censored."""
    generator = np.random.default_rng(seed)
    genes, born = generator.normal(size=(rows, 8)), generator.integers(0, 3000, rows)
    lifespan = generator.integers(0, 1500, rows)
    facts = {
        "agent_id": np.arange(rows) + 990,
        "generation": generator.integers(0, 4, rows),
        "born_step": born,
        "death_step": born + lifespan,
        "lifespan": lifespan,
        "offspring_count": generator.poisson(np.exp(genes[:, 5] / 2)),
        "censored": np.arange(rows) >= rows - 5,
    }
    weights = dict(zip([*WEIGHTS, "eval_bias"], (mean + spread * genes).T, strict=True))
    return pd.DataFrame(facts | weights)


def saved(log, name="log.csv", **options):
    Path(name).parent.mkdir(exist_ok=True)
    log.to_csv(name, **{"index": False, **options})
    return name


def by_numpy(weights, offspring, lifespan):
    """[channel, statistic]."""
    weights = np.asarray(weights, float)
    shifted = weights - weights[0]  # Exact, where the mean is large.
    scored = (shifted - shifted.mean(axis=0)) / shifted.std(axis=0)
    design = np.column_stack([scored, np.ones(len(scored))])
    responses = np.column_stack([offspring, offspring / np.maximum(lifespan, 1)])
    correlations = np.corrcoef(scored.T, responses.T)[:-2, -2:]
    fitted = np.linalg.lstsq(design, responses)[0][:-1]
    return np.column_stack([abs(weights).mean(axis=0), correlations, fitted])


def expected(log):
    return by_numpy(log[WEIGHTS], log["offspring_count"], log["lifespan"])


def as_array(channels):
    """From a summary's `channels`."""
    return np.array([list(each.values()) for each in channels.values()], float)


def close(values):
    return pytest.approx(values, rel=1e-9, abs=1e-12)


def statistics_of(paths, **options):
    return as_array(optreward.analyse(paths, **options).summary["channels"])
