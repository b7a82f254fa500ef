"""Learners with networks or tiles, in a simulator or in a Gymnasium environment."""

from optreward.kinds.forms.resolver import resolve_any_form
from optreward.kinds.interface import Kind
from optreward.kinds.simulated import catalogue
from optreward.kinds.simulated.resolver import resolve
from optreward.kinds.simulated.settings import (
    Gymnasium,
    SteppedFitness,
    SteppedLifetime,
    SteppedReward,
)
from optreward.learners.catalogue import learners
from optreward.learners.deep_ppo.settings import DeepPPO

KIND = Kind(
    sections={
        "domain": Gymnasium,
        "lifetime": SteppedLifetime,
        "learner": DeepPPO,
        "reward": SteppedReward,
        "fitness": SteppedFitness,
    },
    claims=lambda draft: catalogue.find(draft) is not None,
    resolve=lambda draft: resolve_any_form(draft, resolve),
    domains=lambda: list(catalogue.built_in()),
    presets=catalogue.presets,
    learners={"": {name: kind for name, kind in learners().items() if kind.approximates}},
)
