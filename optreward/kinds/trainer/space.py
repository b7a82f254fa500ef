"""The candidates of a trainer, whose terms and learner settings are whatever its spec names."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import distinct, listed
from optreward.estimation.estimates import COLUMNS
from optreward.kinds.trainer.settings import Learner, Reward, are_numbers
from optreward.rewards.axes import Scale
from optreward.rewards.settings import RewardSettings, labels
from optreward.rewards.space import Space

GRID_POINTS = 5  # between the bounds of a term that has no values
WIDE = 10  # a ratio of a range's ends, from which it is searched on a log scale

RESERVED = {
    *("candidate", "fitness", "rank", "failed", "merit", "merit_low", "merit_high", *COLUMNS),
    *("seed", "steps", "folder", "environment", "name", ""),
    *("purpose", "lifetime", "failure", "traceback", "stopped", "seconds", "log"),
    *("retry", "counted"),
}


def learner_of(given: Mapping[Any, Any]) -> Learner:
    """Each key with its list of choices. Whole numbers among others are floats like them."""
    lists = {}
    for key, value in given.items():
        try:
            texts = distinct([json.dumps(each, allow_nan=False) for each in listed(value)])
        except (TypeError, ValueError):
            raise InputError(
                f"learner.{key} = {quote(value)} is not allowed: a setting must be a finite "
                "number, text, true or false, or a list or table of those. Name other things."
            ) from None
        values = [json.loads(text) for text in texts]
        if not values:
            raise InputError(f"learner.{key} has no choices. For an empty list, write [[]].")
        if are_numbers(values) and float in map(type, values):
            values = distinct([float(each) for each in values])
        if len(set(labels(values))) < len(values):
            raise InputError(f"learner.{key} = {quote(value)} has a choice also as its own text.")
        lists[str(key)] = values
    (name, *others) = lists.pop("name", [""])
    if others or not isinstance(name, str):
        raise InputError("learner.name must be one word. To search it, call it learner.algorithm.")
    return Learner.model_validate({"name": name, **lists})


def _usual_scale(values: list[float]) -> str:
    low, high = min(values), max(values)
    if len(values) != 2:
        return "choices"
    if low >= 0.5 and high < 1 and (1 - low) >= WIDE * (1 - high) * (1 - 1e-9):
        return "horizon"
    return "log" if low > 0 and high >= WIDE * low * (1 - 1e-9) else "linear"


class TrainerSpace(Space):
    most_settings = math.inf  # The controls do not try every combination.

    def __init__(self, reward: Reward, learner: Learner, scales: Mapping[str, str]) -> None:
        bounds, values = reward.bounds or {}, reward.values or {}
        terms = list({**bounds, **values})
        _check_names(terms, list(learner.choices()))
        spread = {
            term: [float(f"{x:.12g}") for x in np.linspace(ends[0], ends[1], GRID_POINTS)]
            for term, ends in bounds.items()
        }
        spans = {term: [min(own), max(own)] for term, own in values.items()}
        both = {"values": spread | values, "bounds": spans | bounds}
        whole = RewardSettings.parse("reward", {**both, "tie": reward.tie, "order": reward.order})
        super().__init__(terms, whole, learner)
        numeric = {key: own for key, own in self.choices.items() if key not in self.words}
        for key in scales.keys() - numeric.keys():
            mend = suggest(key, numeric) if numeric else ""
            raise InputError(f"trainer.scales: [learner] has no numbers named {key!r}. {mend}")
        self._scales: dict[str, Any] = {k: _usual_scale(own) for k, own in numeric.items()}
        self._scales |= scales
        for key, scale in scales.items():
            if scale == "horizon" and max(numeric[key]) > 1:
                raise InputError(f'trainer.scales: "horizon" is for numbers up to 1, unlike {key}.')
        self.listed = {key for key, scale in self._scales.items() if scale == "choices"}
        self.listed |= values.keys() - bounds.keys()

    def scale(self, key: str) -> Scale:
        scale: Scale = self._scales[key]
        return scale

    def checked(self, key: str, value: Any) -> Any:
        if key in self.meanings:
            return super().checked(key, value)
        whole = type(self.choices[key][0]) is int
        with suppress(TypeError, ValueError):
            if math.isfinite(number := float(value)) and not (whole and number % 1):
                return number
        raise InputError(
            f"{key} = {quote(value)} is not a {'whole' if whole else 'finite'} number, as those of "
            f"learner.{key} are."
        )

    def describe(self, candidates: Floats) -> list[dict[str, Any]]:
        rows = super().describe(candidates)
        for row in rows:
            row["learner"] |= {"name": self.learner.name} if self.learner.name else {}
        return rows


def _check_names(terms: list[str], settings: list[str]) -> None:
    if not terms:
        raise InputError(
            "A trainer's spec names its terms under [reward], as in bounds = { own = [0, 1], "
            "speed = [0, 2] }. Add reward.bounds or reward.values."
        )
    for name in (*terms, *settings):
        if name in terms and name in settings:
            raise InputError(f"{name!r} is both a term and a learner setting. Rename one.")
        if name in RESERVED:
            own = " The trainer gets life.seed and life.steps." * (name in ("seed", "steps"))
            raise InputError(
                f"No term or learner setting can be named {name!r}, since the results or a "
                f"command's placeholders use that name. Rename it.{own}"
            )
