"""The settings of SARSA(lambda)."""

from typing import Literal

from pydantic import Field

from optreward.core.settings import Choices, Share
from optreward.learners.q_learning.settings import QLearning


class Sarsa(QLearning):
    description = "Sarsa with a table of values and eligibility traces"
    program = "SarsaProgram"
    scales = {**QLearning.scales, "lam": "horizon"}

    name: str = "sarsa"
    lam: Choices[Share] = Field(
        [0.8], description="Lambda, which sets how far back credit reaches."
    )
    traces: Choices[Literal["replacing", "accumulating"]] = Field(
        ["replacing"], description='Whether eligibility traces are "replacing" or "accumulating".'
    )
