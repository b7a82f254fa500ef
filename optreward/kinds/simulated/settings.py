"""The sections of a spec whose domain is stepped."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from optreward.core.settings import Value, listed
from optreward.domains import fitness, lifetime
from optreward.interop.imported_domain import Options
from optreward.machines.label_bits import LETTERS
from optreward.rewards.settings import RewardSettings
from optreward.simulators.interface import Stepped


def _single_letter(label: str) -> str:
    if label not in LETTERS:
        raise ValueError("a label should be a single letter")
    return label


Names = Annotated[list[str], BeforeValidator(listed)]
Letter = Annotated[str, AfterValidator(_single_letter)]


class Gymnasium(Stepped):
    options: Options = {}
    terms: fitness.Function = Field(
        None,
        description="A function of (observation, action, next observation, info) that gives more "
        "terms, as a mapping.",
        examples=["my_file.py:terms"],
    )
    term_names: Names | None = Field(
        None,
        description="The terms besides `own`. By default those that [reward] names, or else every "
        "number that `info` and that function hold in a trial.",
    )
    rare: Names = Field([], description="The terms that a trial at random may never meet.")
    meanings: dict[str, str] = Field(
        {}, description='For reports: what terms mean, as in { x_velocity = "running forward" }.'
    )
    labels: dict[Letter, str] | None = Field(
        None,
        description="For reward machines: the number of a step behind each label, which holds "
        "where that is above 0. It is a term, any number in `info`, or `terminated`.",
        examples=[{"g": "terminated"}],
    )


class SteppedLifetime(lifetime.Lifetime):
    unused: ClassVar = ("window",)

    steps: int = Field(102_400, ge=1, le=lifetime.MAX_STEPS)
    score: Literal["final", "life", "episodes", "test-episodes"] = Field(
        "final",
        description='"final" is the mean of some greedy episodes after learning. "life" is the sum '
        'while learning. "episodes" is the return of an episode, on average over life, and '
        '"test-episodes" counts only a test, without learning, after each episode.',
    )


class SteppedReward(RewardSettings):
    unused: ClassVar = ("paid_on",)
    usual: ClassVar = {"values": [-1, 0, 1]}

    baseline: dict[str, Value] | None = Field(
        None,
        description="The reward to beat. Terms that it leaves out are 0. By default, the one that "
        "pays what fitness counts.",
        examples=[{"own": 1}],
    )


class SteppedFitness(fitness.Fitness):
    weights: dict[str, Value] | None = Field(
        None,
        description="What each event or term adds to fitness. By default, as the domain says.",
        examples=[{"own": 1}],
    )
