"""A whole kind in one file: fitness is a noisy hill over the terms. It has no capability."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from optreward.core.settings import Settings
from optreward.estimation.deals import Deal
from optreward.kinds.interface import Experiment, Kind, method_of
from optreward.numerics import portable
from optreward.problems.interface import Reply
from optreward.rewards.settings import LearnerSettings
from optreward.rewards.space import Space

TERMS = ["x", "y"]


class Hill(Settings):
    top: list[float] = Field(description="Where fitness is highest.")


@dataclass(frozen=True)
class Climb:
    seed: int
    top: list
    lanes = steps = cost = 1

    def deal(self, purpose):
        return Deal(self.seed, purpose, np.ones(1))

    def blank(self, unit):
        shape = len(unit.candidates), len(unit.lifetimes)
        return {"fitness": np.zeros(shape), "steps": np.ones(shape, np.int64)}

    def run(self, unit, steps):
        noise = portable.normals(self.deal(unit.purpose).keys(unit.lifetimes)) / 10
        fitness = 5 - ((unit.candidates - self.top) ** 2).sum(axis=1, keepdims=True) + noise
        return Reply(fitness.size, self.blank(unit) | {"fitness": fitness})


def resolve(draft):
    hill, reward = draft.parse(Hill, "hill"), draft.reward(TERMS)
    search = method_of(draft, {"method": "race", "lifetimes": 6, "confirm": 30})
    spec = draft.spec("hill", hill=hill, reward=reward, search=search)
    experiment = Experiment(spec, Space(TERMS, reward, LearnerSettings()))
    experiment.problem, experiment.baseline = Climb(spec.seed, hill.top), np.zeros(2)
    return experiment


KIND = Kind({"hill": Hill}, lambda draft: bool(draft.given["hill"]), resolve)
