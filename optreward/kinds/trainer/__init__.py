"""A user's own training code as a kind of problem: a lifetime is one call of it."""

from optreward.estimation.settings import FitnessSettings
from optreward.kinds.interface import Kind
from optreward.kinds.trainer.resolver import resolve
from optreward.kinds.trainer.settings import Trainer, TrainerLifetime
from optreward.rewards.settings import LearnerSettings

KIND = Kind(
    sections={
        "trainer": Trainer,
        "lifetime": TrainerLifetime,
        "learner": LearnerSettings,
        "fitness": FitnessSettings,
    },
    claims=lambda draft: bool(draft.given["trainer"]),
    resolve=resolve,
)
