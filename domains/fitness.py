"""Fitness functions for Hungry-Thirsty, to name in a spec's `[fitness]`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

Counts = Mapping[str, Any]
"""For each event, an array [lifetime, time bin]."""


def fed_bins(counts: Counts) -> Any:
    """A threshold: the stretches of life with at least ten meals."""
    return (counts["meal"] >= 10).sum(axis=1)


def meals_times_drinks(counts: Counts) -> Any:
    return counts["meal"].sum(axis=1) * counts["quench"].sum(axis=1)


def late_meals(counts: Counts) -> Any:
    return (counts["meal"] * (counts["step"] > 50_000)).sum(axis=1)


def fasting(history: pd.DataFrame) -> float:
    """Of one whole history: minus the most steps in a row without a meal."""
    return -float(history["meal"].cumsum().value_counts().max())
