"""The candidates of a trainer, whose terms and learner settings are whatever its spec names."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import distinct, listed
from optreward.estimation.estimates import COLUMNS
from optreward.kinds.trainer.settings import TrainerLearner, TrainerReward, are_numbers
from optreward.rewards.axes import Scale
from optreward.rewards.formula_space import FORMULA, SIZE, Formulas, FormulaSpace
from optreward.rewards.settings import RewardSettings, labels
from optreward.rewards.space import Space

WIDE = 10  # a ratio of a range's ends, from which it is searched on a log scale

RESERVED = {
    *("candidate", "fitness", "rank", "failed", "merit", "merit_low", "merit_high", *COLUMNS),
    *("seed", "steps", "folder", "environment", "name", ""),
    *("purpose", "lifetime", "failure", "traceback", "stopped", "seconds", "log"),
    *("retry", "counted"),
}


def learner_of(given: Mapping[Any, Any]) -> TrainerLearner:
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
    names = lists.pop("name", [""])
    if len(names) > 1 or not isinstance(names[0], str):
        raise InputError("learner.name must be one word. To search it, call it learner.algorithm.")
    return TrainerLearner.model_validate({"name": names[0], **lists})


def _usual_scale(values: list[float]) -> str:
    if len(values) != 2:
        return "choices"
    low, high = sorted(values)
    if low >= 0.5 and high < 1 and (1 - low) >= WIDE * (1 - high) * (1 - 1e-9):
        return "horizon"
    return "log" if low > 0 and high >= WIDE * low * (1 - 1e-9) else "linear"


class AnyLearnerSpace(Space):
    """A space whose learner settings may have any names and any values."""

    most_settings = math.inf  # The controls do not try every combination.
    search_scales: Mapping[str, Any]
    """For each numeric setting."""

    def scale(self, key: str) -> Scale:
        scale: Scale = self.search_scales[key]
        return scale

    def checked(self, key: str, value: Any) -> Any:
        if key in self.meanings:
            return super().checked(key, value)
        whole = type(self.choices[key][0]) is int
        with suppress(TypeError, ValueError):
            number = float(value)
            if math.isfinite(number) and (number.is_integer() or not whole):
                return number
        raise InputError(
            f"{key} = {quote(value)} is not a {'whole' if whole else 'finite'} number, as those of "
            f"learner.{key} are."
        )

    def describe(self, candidates: Floats) -> list[dict[str, Any]]:
        rows = super().describe(candidates)
        if self.learner.name:
            for row in rows:
                row["learner"]["name"] = self.learner.name
        return rows


class TrainerSpace(AnyLearnerSpace):
    """The weighted sums of a trainer's terms."""

    def __init__(
        self, reward: TrainerReward, learner: TrainerLearner, scales: Mapping[str, str]
    ) -> None:
        _check_names(reward.names(), list(learner.choices()))
        super().__init__(reward.names(), reward.as_settings(), learner)
        numeric = {key: values for key, values in self.choices.items() if key not in self.words}
        for key, scale in scales.items():
            if key not in numeric:
                mend = suggest(key, numeric) if numeric else ""
                raise InputError(f"trainer.scales: [learner] has no numbers named {key!r}. {mend}")
            if scale == "horizon" and max(numeric[key]) > 1:
                raise InputError(f'trainer.scales: "horizon" is for numbers up to 1, unlike {key}.')
        usual = {key: _usual_scale(values) for key, values in numeric.items()}
        self.search_scales = {**usual, **scales}
        among_choices = {key for key, scale in self.search_scales.items() if scale == "choices"}
        self.listed = among_choices | reward.without_bounds()


class TrainerFormulaSpace(FormulaSpace, AnyLearnerSpace):
    """Formulas, with the learner's settings as a trainer's space of `sums` has them."""

    def __init__(self, sums: Space, formulas: Formulas, reward: RewardSettings) -> None:
        assert isinstance(sums, TrainerSpace)
        _check_names(list(formulas.vocabulary.constants), list(sums.choices))
        super().__init__(formulas, reward, sums.learner)
        columns = [FORMULA, SIZE] if formulas.alphabet else [FORMULA]
        for name in columns:
            if name in sums.choices:
                raise InputError(
                    f"learner.{name} has the name of a column in the results. Rename it."
                )
        self.search_scales = sums.search_scales
        self.listed = sums.listed
        self.untold = sums.untold


def _check_names(terms: list[str], settings: list[str]) -> None:
    for name in (*terms, *settings):
        if name in terms and name in settings:
            raise InputError(f"{name!r} is both a term and a learner setting. Rename one.")
        if name in RESERVED:
            message = (
                f"No term or learner setting can be named {name!r}, since the results or a "
                "command's placeholders use that name. Rename it."
            )
            if name in ("seed", "steps"):
                message += " The trainer gets life.seed and life.steps."
            raise InputError(message)
