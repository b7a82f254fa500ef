"""The settings of PPO with networks."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from optreward.core.settings import Choices, Share, Value
from optreward.engine.network_options import Architecture, ScheduleShape, architectures
from optreward.engine.network_settings import Amount, Neural, Size


class DeepPPO(Neural):
    description = "proximal policy optimisation with neural networks"
    program = "PpoProgram"
    stable_baselines = "PPO"
    takes_any_action = True
    differs_on_card = True
    scales = {**Neural.scales, "gae_lambda": "horizon"}
    listed = ("n_envs", "n_steps", "batch_size")

    name: str = "deep-ppo"
    net_arch: Annotated[Choices[Architecture], BeforeValidator(architectures)] = Field(
        [[64, 64]],
        description="The units of each hidden layer, or { pi = [...], vf = [...] } for an actor "
        "and a critic that differ. To search them, give a list of those.",
    )
    n_steps: Choices[Size] = Field([2048], description="The steps of each copy between updates.")
    n_epochs: Choices[Annotated[int, Field(ge=1, le=1000)]] = Field(
        [10], description="How many passes those steps get."
    )
    gae_lambda: Choices[Share] = Field(
        [0.95], description="GAE's lambda: 0 gives one-step TD, and 1 gives Monte Carlo."
    )
    clip_range: Choices[Amount] = Field(
        [0.2], description="A step stops counting once its action's chance has moved by this share."
    )
    clip_range_schedule: Choices[ScheduleShape] = Field(
        ["constant"], description='Under "linear" it falls to 0 by the end of life.'
    )
    clip_range_vf: Choices[Amount] | None = Field(
        None,
        description="A step stops teaching the critic once its value has moved by this much.",
        examples=[10],
    )
    clip_range_vf_schedule: Choices[ScheduleShape] = Field(
        ["constant"], description='Under "linear" it falls to 0 by the end of life.'
    )
    normalize_advantage: Choices[bool] = Field(
        [True], description="Standardise the advantages of each minibatch."
    )
    ent_coef: Choices[Value] = Field([0.0], description="The weight of the policy's entropy.")
    vf_coef: Choices[Amount] = Field([0.5], description="The weight of the critic's loss.")
    target_kl: Choices[Amount] | None = Field(
        None,
        description="End an update once the policy has diverged by 1.5 times this.",
        examples=[0.03],
    )
    log_std_init: Choices[Annotated[float, Field(ge=-20, le=20)]] = Field(
        [0.0], description="The log of a continuous action's standard deviation at birth."
    )
    ortho_init: Choices[bool] = Field([True], description="Start with orthogonal weights.")

    def lacking(self) -> dict[str, str]:
        return {"q": f"{self.name!r} learns no values of actions"}
