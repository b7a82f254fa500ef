"""The sections of a trainer's spec."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    model_validator,
)

from optreward.core.errors import quote
from optreward.core.settings import Choices, Settings, Value, distinct, listed
from optreward.rewards.settings import Bounds, LearnerSettings, RewardSettings, labels
from optreward.searches.trials import MAX_TRIALS
from optreward.usercode import loader

GRID_POINTS = 5  # between the bounds of a term that has no values

EFFORT = {
    "method": "bayes",
    "scale": "linear",
    "lifetimes": 5,
    "confirm": 10,
    "explain": 4,
    "trials": MAX_TRIALS,
    "trial_lifetimes": 1,
    "founders": 12,
    "population": 6,
}
"""The defaults of [search], which suit costly lifetimes."""

SAY_SO = ("same_results", "retry_failed")
"""The keys that speak of one attempt, and are not kept in a run's spec."""

NOT_EXTERNAL = ("tensorboard", "timeout", "gpus", "stop_early", "retry_failed")
"""The keys that are about trainings which optreward starts itself."""


OURS_TO_SET = ("array", "output", "error", "signal", "wait", "wrap", "test-only", "clusters")


def _words(given: Any) -> Any:
    if isinstance(given, str):
        raise ValueError(
            'no shell splits it, so write it as a list, such as ["python", "train.py", "{seed}"]'
        )
    if isinstance(given, list) and all(isinstance(w, str | int | float | Path) for w in given):
        return list(map(str, given))
    return given


def _options(given: Any) -> Any:
    """By their long names, without the dashes in front."""
    if not isinstance(given, dict):
        return None if given == "none" else given
    options = {str(name).lstrip("-").replace("_", "-"): value for name, value in given.items()}
    for name, value in options.items():
        if not re.fullmatch("[a-z][a-z-]+", name) or not str(value).isprintable():
            raise ValueError(f"{quote(name)} should be a long option of sbatch, with one value")
        if name in OURS_TO_SET:
            raise ValueError(f"optreward sets {name} itself, or cannot work with it")
    return options


class Trainer(Settings):
    function: Annotated[Any, PlainSerializer(loader.name_of, when_used="json-unless-none")] = Field(
        None,
        description="The Python function that trains one agent, and returns its fitness.",
        examples=["train.py:train"],
    )
    command: Annotated[
        Annotated[list[str], Field(min_length=1)] | None, BeforeValidator(_words)
    ] = Field(
        None,
        description="Or a program that does so, and prints the fitness as its last line.",
        examples=[["python", "train.py", "--speed={speed}", "--seed={seed}"]],
    )
    external: bool = Field(
        False, description="Or neither: you train by hand what `ask` gives, and `tell` the results."
    )
    baseline: dict[str, Any | bool] | None = Field(
        None,
        description="The reward to beat, by its terms or by a formula's constants. Any that it "
        "leaves out are 0, and searched learner settings that it leaves out are tuned for it.",
        examples=[{"own": 1}],
    )
    tensorboard: dict[str, Annotated[str, Field(min_length=1)]] | None = Field(
        None,
        description="The TensorBoard tags that give fitness and any measures, from the files that "
        "a training writes in its folder. Each result is the mean of the last few points.",
        examples=[{"fitness": "eval/success", "energy": "eval/energy"}],
    )
    terms: Annotated[list[str], BeforeValidator(listed), AfterValidator(distinct)] = Field(
        [], description="More terms that formulas may read, besides those that the spec names."
    )
    meanings: dict[str, str] = Field(
        {},
        description='For reports: what terms and measures mean, as in { track = "following the '
        'command" }.',
    )
    timeout: float | None = Field(
        None, gt=0, le=1e8, description="Seconds after which a lifetime fails.", examples=[3600]
    )
    cores: int = Field(1, ge=1, le=4096, description="The cores that one lifetime uses.")
    gpus: float = Field(
        0, ge=0, le=1024, description="The GPUs that it uses: a whole number, or a part of one."
    )
    slurm: Annotated[dict[str, str | int | float | bool] | None, BeforeValidator(_options)] = Field(
        None,
        description="Run each lifetime as a SLURM job, with these options of sbatch.",
        examples=[{"partition": "gpu", "time": "4:00:00"}],
    )
    folder: str = Field(".", description="The trainer's working folder.")
    files: Annotated[list[str], BeforeValidator(listed)] = Field(
        [], description="More files, folders or patterns that belong to its code, from that folder."
    )
    ignore: Annotated[list[str], BeforeValidator(listed)] = Field(
        [], description="Files, folders or patterns whose changes do not matter to its results."
    )
    scales: dict[str, Literal["linear", "log", "horizon", "choices"]] = Field(
        {}, description="For a list of numbers under [learner]: how to search it."
    )
    failed_fitness: Value | None = Field(
        None,
        description="The fitness of a lifetime that fails again on its seed. By default a "
        "candidate that fails for its reward ranks behind all that do not.",
        examples=[0],
    )
    retries: int = Field(
        6,
        ge=0,
        le=100,
        description="The most times that a failed lifetime is tried again, on top of the run's "
        "total. With 0, every failure counts against its candidate.",
    )
    stop_early: bool = Field(
        False, description="While choosing, end lifetimes whose learning curves are hopeless."
    )
    same_results: bool = Field(
        False, description="On resuming: my edits since the last attempt do not change results."
    )
    retry_failed: bool = Field(False, description="On resuming: forget the stored failures.")

    @model_validator(mode="after")
    def _one_program(self) -> Self:
        if (self.function is not None) + (self.command is not None) + self.external != 1:
            raise ValueError(
                "[trainer] needs either trainer.function or trainer.command, or else "
                "trainer.external = true."
            )
        for key in NOT_EXTERNAL:
            if self.external and getattr(self, key):
                raise ValueError(f"trainer.{key} has no effect with trainer.external. Remove it.")
        if self.slurm is not None and (self.external or self.gpus % 1):
            raise ValueError("[trainer.slurm] needs a function or a command, and whole GPUs.")
        named = isinstance(self.function, str) and loader.source_file(self.function)
        if not (self.command or self.external or named or callable(self.function)):
            raise ValueError(
                f"trainer.function = {quote(self.function)} is not allowed: it should name a "
                "function, as in train.py:train, or in Python be one."
            )
        if (self.gpus > 1 and self.gpus % 1) or 0 < self.gpus < 0.001:
            raise ValueError("trainer.gpus must be a whole number, or from 0.001 to 1.")
        return self


class TrainerLifetime(Settings):
    steps: int = Field(100_000, ge=1, le=10**12, description="The trainer gets this as life.steps.")


_AS_FORMULA = RewardSettings.model_fields["formula"].metadata[0]
Constants = Annotated[list[str], BeforeValidator(listed), AfterValidator(distinct)] | None


class TrainerReward(Settings):
    usual: ClassVar[dict[str, Any]] = {}
    _first: tuple[str, ...] = ()

    bounds: dict[str, Bounds] | None = Field(
        None,
        description="The range of each term. This, `values` or trainer.baseline names the terms.",
        examples=[{"own": [0, 1], "speed": [0, 2]}],
    )
    values: dict[str, Choices[Value]] | None = Field(
        None,
        description="The values of each term. A term without bounds takes only these.",
        examples=[{"own": 1, "speed": [0, 0.5, 2]}],
    )
    spread: float = Field(
        10,
        gt=1,
        le=1e12,
        description="A term without bounds or values keeps its sign, and goes from its weight in "
        "trainer.baseline divided by this, to that weight times this.",
    )
    formula: Annotated[str | None, _AS_FORMULA] = Field(
        None,
        description="The reward as a formula, which Rewarded pays, in place of a weighted sum.",
        examples=["own + a * (1 - progress) * speed"],
    )
    constants: Constants = Field(
        None, description=RewardSettings.model_fields["constants"].description, examples=[["a"]]
    )
    tie: list[list[str]] = Field([], description=RewardSettings.model_fields["tie"].description)
    order: list[str] = Field([], description=RewardSettings.model_fields["order"].description)

    def names(self) -> list[str]:
        """Of the terms, or of a formula's constants."""
        named = {**(self.bounds or {}), **(self.values or {})}
        return list(dict.fromkeys([*(name for name in self._first if name in named), *named]))

    def in_order(self, first: Iterable[str]) -> Self:
        """The same, with these before its other names."""
        other = self.model_copy()
        other._first = tuple(first)
        return other

    def without_bounds(self) -> set[str]:
        return set(self.values or {}) - set(self.bounds or {})

    def as_settings(self) -> RewardSettings:
        """With both values and bounds for each name, as a space takes them."""
        bounds = self.bounds or {}
        values = self.values or {}
        grids = {
            name: [float(f"{x:.12g}") for x in np.linspace(low, high, GRID_POINTS)]
            for name, (low, high) in bounds.items()
        }
        spans = {name: [min(each), max(each)] for name, each in values.items()}
        keys = dict(self) | {"values": grids | values, "bounds": spans | bounds}
        del keys["spread"]
        return RewardSettings.parse("reward", keys)


class TrainerLearner(LearnerSettings):
    """Any keys at all. Each but `name` is a list of different choices."""

    model_config = ConfigDict(extra="allow")

    name: str = Field("", description="The trainer gets this and any other keys as life.learner.")

    def meanings(self) -> dict[str, dict[Any, Any]]:
        return {
            key: dict(zip(labels(values), values, strict=True))
            for key, values in self.choices().items()
            if not are_numbers(values)
        }


def are_numbers(values: list[Any]) -> bool:
    """Whether all are numbers that a float holds exactly."""
    return all(type(x) is float or (type(x) is int and abs(x) <= 2**53) for x in values)
