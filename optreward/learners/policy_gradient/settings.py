"""The settings of the learners with a softmax policy."""

from typing import Annotated, Any

from pydantic import Field

from optreward.core.settings import Choices, Share, Value
from optreward.domains.lifetime import Lifetime
from optreward.engine.learner import Learner

MAX_BATCH = 100_000
Batch = Annotated[int, Field(ge=1, le=MAX_BATCH)]


class Actor(Learner):
    program = "ActorProgram"
    scales = {"alpha": "log", "critic_alpha": "log", "gamma": "horizon"}

    alpha: Choices[Share] = Field([0.1], description="The actor's learning rate.")
    critic_alpha: Choices[Share] = Field(
        [0.1], description="The learning rate of the critic, which learns the states' values."
    )
    gamma: Choices[Share] = Field([0.99], description="The discount factor.")

    def lacking(self) -> dict[str, str]:
        return {"q": f"{self.name!r} learns no values of actions"}


class Reinforce(Actor):
    description = "a policy gradient from whole returns, with a table"
    fixed = {"lam": 1, "epochs": 1, "clip": 1, "kl": 0, "bootstraps": False}

    name: str = "reinforce"
    baseline: Choices[bool] = Field([True], description="Subtract a learned value from the return.")
    batch: Choices[Batch] = Field(
        [200], description="Cut a return off after this many steps, if its episode has not ended."
    )

    @classmethod
    def defaults(cls, lifetime: Lifetime) -> dict[str, Any]:
        return {"batch": min(lifetime.episode, MAX_BATCH)} if lifetime.episode else {}


class ActorCritic(Actor):
    description = "a policy gradient with a critic, with tables"
    fixed = {"baseline": True, "epochs": 1, "clip": 1, "kl": 0, "bootstraps": True}
    scales = {**Actor.scales, "lam": "horizon"}

    name: str = "actor-critic"
    alpha: Choices[Share] = [0.3]
    lam: Choices[Share] = Field(
        [0.9], description="GAE's lambda: 0 gives one-step TD, and 1 gives Monte Carlo."
    )
    batch: Choices[Batch] = Field([32], description="The steps between updates.")


class PPO(ActorCritic):
    description = "proximal policy optimisation with tables"
    fixed = {"baseline": True, "bootstraps": True}

    name: str = "ppo"
    alpha: Choices[Share] = [0.1]
    batch: Choices[Batch] = [128]
    epochs: Choices[Annotated[int, Field(ge=1, le=1000)]] = Field(
        [4], description="How many passes each batch gets."
    )
    clip: Choices[Annotated[Value, Field(ge=0)]] = Field(
        [0.2], description="A step stops counting once its action's chance has moved by this share."
    )
    kl: Choices[Annotated[Value, Field(ge=0)]] = Field(
        [0.0], description="Each step's reward loses this times log(policy / reference policy)."
    )
