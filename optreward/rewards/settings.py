"""The spec's `[reward]` and `[learner]` sections, which together say what a candidate may be."""

import json
from collections.abc import Collection, Mapping
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from optreward.core.settings import Choices, Settings, Value, distinct, listed
from optreward.machines.sources import Named
from optreward.rewards.axes import Scale

Feature = Literal["recency", "action_recency", "novelty", "action_novelty", "surprise"]
FEATURES: tuple[str, ...] = get_args(Feature)
FEATURE_MEANINGS = {
    "recency": "coming to a place after long away",
    "action_recency": "taking an action that it has not taken there for long",
    "novelty": "coming to a place where it has seldom been",
    "action_novelty": "taking an action that it has seldom taken there",
    "surprise": "the size of its learner's error of prediction",
}

SHIFT = "reward_shift"
"""The learner's setting that adds a constant to the reward of every step."""


def _ordered(bounds: list[float]) -> list[float]:
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise ValueError("it should be [lowest, highest]")
    return bounds


def _shape(given: Any) -> str:
    return "by term" if isinstance(given, dict) else "for all"


def _as_formula(given: Any) -> Any:
    """A number is a formula too, and the word "none" is no formula."""
    if isinstance(given, str) and given.lower() == "none":
        return None
    return repr(given) if type(given) in (int, float) else given


Bounds = Annotated[list[Value], AfterValidator(_ordered)]


class RewardSettings(Settings):
    usual: ClassVar[dict[str, Any]] = {}
    """Defaults that a kind of problem has in place of those below."""

    values: Annotated[
        Annotated[Choices[Value], Tag("for all")]
        | Annotated[dict[str, Choices[Value]], Tag("by term")],
        Discriminator(_shape),
    ] = Field(
        [-1, -0.1, -0.05, -0.01, 0, 0.1, 1],
        description="The values that race and exhaustive try: one list for all terms, or a list"
        " for each.",
    )
    bounds: Annotated[
        Annotated[Bounds, Tag("for all")] | Annotated[dict[str, Bounds], Tag("by term")],
        Discriminator(_shape),
    ] = Field(
        [-1.0, 1.0],
        description="The range that the other methods search: one for all terms, or one for each.",
    )
    formula: Annotated[str | None, BeforeValidator(_as_formula)] = Field(
        None,
        description="The reward as a formula, in place of a weighted sum of the domain's terms.",
        examples=["meal + a * (meal - q)"],
    )
    constants: Annotated[list[str], BeforeValidator(listed), AfterValidator(distinct)] | None = (
        Field(
            None,
            description="The formula's numbers that are to be searched. They are then the terms.",
            examples=[["a"]],
        )
    )
    paid_on: Literal["arrival", "departure"] = Field(
        "arrival",
        description='"arrival" pays for the state that a step reaches, "departure" for the one '
        "that it leaves.",
    )
    machines: Named | None = Field(
        None,
        description="The reward machines that the agent learns from, one per task. By default, "
        "the tasks themselves.",
        examples=[["machine.txt"]],
    )
    features: Annotated[list[Feature], BeforeValidator(listed), AfterValidator(distinct)] = Field(
        [], description=f"Extra terms that depend on the agent's past: {', '.join(FEATURES)}."
    )
    delayed: bool = Field(
        False, description="Pay the sum of an episode's rewards only on its last step."
    )
    tie: list[list[str]] = Field(
        [], description='Groups of terms that share one value, as in [["a", "b"]].'
    )
    order: list[str] = Field(
        [], description='Conditions that a reward must meet, as in ["a <= b", "b < 0"].'
    )


class LearnerSettings(Settings):
    """Every other field of a subclass is a list of choices, and a column of each candidate."""

    description: ClassVar[str] = ""
    """What the learner is, in a phrase for reports."""

    scales: ClassVar[Mapping[str, Scale]] = {}
    """The settings that matter by ratio, not by difference. Each lies between 0 and 1."""

    listed: ClassVar[Collection[str]] = ()
    """The numeric settings that take only their listed values, and none between them."""

    name: str = Field("", description="The learning algorithm.")

    def choices(self) -> dict[str, list[Any]]:
        return {key: values for key, values in self if key != "name" and values}

    def words(self) -> dict[str, tuple[Any, ...]]:
        """For each setting that is no number, all that it may be."""
        return {key: tuple(meanings) for key, meanings in self.meanings().items()} | {
            key: (False, True)
            if isinstance(values[0], bool)
            else get_args(get_args(type(self).model_fields[key].annotation)[0])
            for key, values in self.choices().items()
            if isinstance(values[0], str | bool) and key not in self.meanings()
        }

    def meanings(self) -> dict[str, dict[Any, Any]]:
        """For each setting that may be only one of its choices: those, by their `labels`."""
        return {
            key: dict(zip(labels(values), map(list, values), strict=True))
            for key, values in self.choices().items()
            if isinstance(values[0], tuple)
        }


def labels(values: list[Any]) -> list[Any]:
    """Choices as one column of a table can hold them."""
    if all(isinstance(value, bool) for value in values):
        return values
    return [value if isinstance(value, str) else json.dumps(value) for value in values]
