"""Each kernel's history against its twin's, step for step."""

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward.problems.interface import Unit
from tests.learners.twin import step_by_step
from tests.learners.twin_learners import TWINS, PlannerTwin, softmax
from tests.support import TANGLE, study
from tests.tangle import Tangle

PAST = ["recency", "action_recency", "novelty", "action_novelty"]
EPISODES = {"lifetime.episode": 17}
WORLDS = {
    "one life": (TANGLE, {"domain.ending": 0}),
    "episodes": (TANGLE, {**EPISODES, "reward.features": PAST}),
    "tested": (TANGLE, {**EPISODES, "lifetime.score": "test-episodes", "reward.features": PAST}),
    "final": (
        TANGLE,
        {**EPISODES, "lifetime.score": "final", "lifetime.tests": 4, "reward.features": PAST},
    ),
    "delayed": (TANGLE, {**EPISODES, "reward.delayed": True, "reward.features": ["surprise"]}),
}
LEARNERS = [
    {"name": "q-learning"},
    {"name": "sarsa", "alpha": 0.3},
    {"name": "sarsa", "lam": 1, "gamma": 1, "traces": "accumulating", "ties": "random"},
    {"name": "sarsa", "lam": 0.3, "traces": "accumulating", "q_noise": 0},
    {"name": "reinforce", "batch": 11},
    {"name": "reinforce", "baseline": False, "gamma": 1},
    {"name": "actor-critic", "batch": 1},
    {"name": "actor-critic", "batch": 23, "lam": 0.7},
    {"name": "ppo", "batch": 40, "alpha": 0.2, "kl": 0.3},
    {"name": "pgrd", "depth": 3, "alpha": 0.002, "greed": 5},
    {"name": "pgrd", "depth": 0, "alpha": 0.01, "greed": 5},
]
FORAGING = {"lifetime.steps": 250, "learner.alpha": 0.001, "learner.beta": 0.9}
HIDDEN = {"domain.hidden": True, "reward.features": PAST[:2], "learner.depth": 4}
CASES = [
    (spec, {**settings, "learner": learner})
    for spec, settings in WORLDS.values()
    for learner in LEARNERS
    if not (learner["name"] == "pgrd" and "reward.delayed" in settings)
]
CASES += [("foraging", {**FORAGING, "learner.adapts": "table"}), ("foraging", FORAGING | HIDDEN)]


class Unreferenced(Tangle):
    """Its reference policy is uniform."""

    reference = optreward.Domain.reference


CASES += [(Unreferenced, {**EPISODES, "learner.name": "ppo", "learner.kl": 0.1})]


def twin_of(spec, lifetime, made):
    if spec == "foraging":
        reward = made.baseline  # With many ties.
    else:
        reward = np.random.default_rng(lifetime).integers(-4, 5, len(made.space.terms)) / 16
    (candidate,) = made.space.with_settings(reward[None])
    return reward, TWINS[made.learner.name](made, candidate, "evaluate", lifetime)


@pytest.mark.parametrize(("spec", "settings"), CASES, ids=[str(case[1]) for case in CASES])
def test_a_history_equals_the_twins(spec, settings):
    made = study(spec, settings)
    for lifetime in (0, 1):
        reward, twin = twin_of(spec, lifetime, made)
        list(twin.live())
        known = pd.DataFrame(twin.rows)
        found = optreward.history(spec, reward, lifetime=lifetime, settings=settings)
        for name, column in known.items():
            if column.dtype.kind == "f":
                error = abs(found[name] - column).fillna(0)
                assert found[name].isna().tolist() == column.isna().tolist(), name
                assert (error <= 2e-4 * np.fmax(1, abs(column))).all(), name
            else:
                assert found[name].tolist() == column.tolist(), name
        assert known["action"].nunique() > 2
        unit = Unit(made.space.with_settings(reward[None]), "evaluate", range(2), True)
        arrays = made.problem.run(unit, 10**12).arrays
        assert arrays["fitness"][0, lifetime] == twin.fitness == found["fitness"].sum()
        if isinstance(twin, PlannerTwin) and twin.learner["adapts"] == "terms":
            assert arrays["weights"][0, lifetime] == pytest.approx(twin.theta, abs=1e-6)


class DifferencingTwin(PlannerTwin):
    """It also finds the gradient of its later choices by central differences."""

    FROM_STEP = 151

    def choose(self, seen):
        action = super().choose(seen)
        if self.tick < self.FROM_STEP:
            return action
        features = self.features(seen)

        def log_chance(theta):
            q = self.plan(theta, features)[1][self.observations.index(seen)]
            return np.log(softmax(self.learner["greed"] * q)[action])

        self.differences = [
            (log_chance(self.theta + step) - log_chance(self.theta - step)) / 2e-7
            for step in 1e-7 * np.eye(len(self.theta))
        ]
        return action


@pytest.mark.parametrize("depth", [0, 1, 4])
def test_the_planners_gradient_equals_finite_differences(depth):
    learner = {"name": "pgrd", "depth": depth, "alpha": 1e-12, "beta": 0, "greed": 3}
    made = study(TANGLE, {"learner": learner, "reward.features": PAST, "lifetime.steps": 200})
    reward, _ = twin_of(TANGLE, 3, made)
    reward = reward / 4 + np.random.default_rng(0).uniform(-0.01, 0.01, len(reward))  # No clip.
    unit = Unit(made.space.with_settings(reward[None]), "evaluate", range(3, 4))
    twin = DifferencingTwin(made, unit.candidates[0], "evaluate", 3)
    for _, state in zip(twin.live(), step_by_step(made.problem, unit), strict=True):
        if twin.tick > twin.FROM_STEP:
            z = np.append(state["agents.z.terms"][0], state["agents.z.features"][0])
            assert z == pytest.approx(twin.differences, abs=1e-5)
            assert abs(z).max() > 0.01
