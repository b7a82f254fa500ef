"""Numbers, estimates and lists in words, the same on the page and in the terminal."""

import json
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from optreward.estimation.intervals import lifetimes_to_show

MAX_NAMED = 6  # terms in a sentence

Estimate = Mapping[Any, Any]
"""A `mean` with the `low` and `high` ends of its interval, from a summary or a table's row."""


def listing(names: Sequence[str], joint: str = "and") -> str:
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} {joint} {names[-1]}"


def few(names: Sequence[str], joint: str = "and") -> str:
    """A listing that names only the first of many."""
    if len(names) <= MAX_NAMED + 1:
        return listing(names, joint)
    return listing([*names[:MAX_NAMED], f"{len(names) - MAX_NAMED:,} others"], joint)


def count(how_many: int, noun: str) -> str:
    return f"1 {noun}" if how_many == 1 else f"{how_many:,} {noun}s"


def times(how_often: float) -> str:
    """Of a count, or of its mean."""
    return "once" if how_often == 1 else f"{number(how_often)} times"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the capitals in users' names alone."""
    return text[:1].upper() + text[1:]


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def value(setting: Any) -> str:
    """The value of a term or a setting."""
    if isinstance(setting, str):
        return setting
    if isinstance(setting, bool | np.bool_):
        return str(setting).lower()
    if not isinstance(setting, Real):
        return json.dumps(setting)
    return "-" if math.isnan(setting) else f"{setting:.6g}"


def assignments(values: Mapping[Any, Any]) -> list[str]:
    """Each term or setting as "name = value"."""
    return [f"{name} = {value(setting)}" for name, setting in values.items()]


def number(amount: float | None) -> str:
    """A measured amount: whole from 100 up, else to three digits."""
    if amount is None or math.isnan(amount):
        return "-"
    return f"{amount:,.0f}" if 99.95 <= abs(amount) < 1e15 else f"{amount:.3g}"


def mean(estimate: Estimate) -> str:
    """The mean, or why there is none."""
    text = number(estimate["mean"])
    if text != "-":
        return text
    return "failed" if estimate.get("failed") else "diverged"


def interval(estimate: Estimate) -> str:
    """The two ends, with enough digits to tell them apart."""
    low, high = number(estimate["low"]), number(estimate["high"])
    if low == "-":
        return "-"
    if low == high:
        width = estimate["high"] - estimate["low"]
        if width > 1e-6 * abs(estimate["high"]):
            decimals = max(0, math.ceil(-math.log10(width)))
            low = f"{estimate['low']:,.{decimals}f}"
            high = f"{estimate['high']:,.{decimals}f}"
    return f"{low} to {high}{warning(estimate)}"


def warning(estimate: Estimate) -> str:
    """The warning that releases up to 0.2 stored with an interval, if there is one."""
    name = estimate.get("warning") or estimate.get("interval_warning")
    return f"; warning: {name}" if name and isinstance(name, str) else ""


def with_interval(estimate: Estimate) -> str:
    if estimate["low"] is None:
        return mean(estimate)
    return f"{mean(estimate)} ({interval(estimate)})"


def merit(estimate: Estimate) -> str:
    """The merit in a table's row, with its interval."""
    low = estimate["merit_low"]
    if low is not None and math.isnan(low):
        low = None
    return with_interval({"mean": estimate["merit"], "low": low, "high": estimate["merit_high"]})


def difference(estimate: Estimate) -> str:
    """A difference in words. Only a candidate's from itself has an interval of no width."""
    return "the same" if estimate["low"] == estimate["high"] == 0 else with_interval(estimate)


def is_undecided(difference: Estimate) -> bool:
    return difference["low"] is None or difference["low"] <= 0 <= difference["high"]


def would_decide(difference: Estimate, noun: str = "lifetime") -> str:
    """A sentence on how many lifetimes it would take to decide a difference that is undecided."""
    seen = difference["mean"]
    low, high = difference["low"], difference["high"]
    if low is None and difference["n"] < 2:
        return f"One {noun} cannot decide it, and it takes at least 6."
    if low is None or low == high:
        return (
            f"Every {noun} scored the same, so nothing shows what else could happen. To learn how "
            "many would decide it, state the range of fitness in fitness.range."
        )
    reach = high - seen if seen < 0 else seen - low
    if not reach:
        reach = high - low
    size = max(abs(seen), reach / 10)  # No number of lifetimes would show a difference of 0.
    needed = lifetimes_to_show(size, reach, difference["sd"], difference["n"])
    if size > abs(seen):
        return (
            f"The difference is small beside its interval. About {count(needed, noun)} would "
            f"decide whether there is one as small as {number(size)}."
        )
    return f"About {count(needed, noun)} would decide a difference of {number(size)}."
