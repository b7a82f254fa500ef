"""Each kernel's history against its twin's, step for step."""

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward.problems.interface import Unit
from tests.learners.twin_minds import TWINS, Planner, softmax
from tests.support import KEY_AND_DOOR, TANGLE, study

PAST = ["recency", "action_recency", "novelty", "action_novelty"]
EPISODES = {"lifetime.episode": 17}
WORLDS = {
    "one life": (TANGLE, {"domain.ending": 0}),
    "episodes": (TANGLE, {**EPISODES, "reward.features": PAST}),
    "tested": (TANGLE, {**EPISODES, "lifetime.score": "test-episodes", "reward.features": PAST}),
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
CASES += [(KEY_AND_DOOR, {"lifetime.steps": 300, "learner.name": "ppo", "learner.kl": 0.1})]


def twin_of(spec, settings, lifetime):
    made = study(spec, settings)
    reward = np.random.default_rng(lifetime).integers(-4, 5, len(made.space.terms)) / 16
    reward = made.baseline if spec == "foraging" else reward  # With many ties.
    (candidate,) = made.space.with_settings(reward[None])
    return made, reward, TWINS[made.learner.name](made, candidate, "evaluate", lifetime)


@pytest.mark.parametrize(("spec", "settings"), CASES, ids=[str(own) for _, own in CASES])
def test_a_history_equals_the_twins(spec, settings):
    for lifetime in (0, 1):
        made, reward, twin = twin_of(spec, settings, lifetime)
        list(twin.live())
        known = pd.DataFrame(twin.rows)
        found = optreward.history(spec, reward, lifetime=lifetime, settings=settings)
        for name, column in known.items():
            own = column.tolist()
            if column.dtype.kind == "f":
                own = pytest.approx(own, rel=2e-4, abs=2e-4, nan_ok=True)
            assert found[name].tolist() == own, name
        assert known["action"].nunique() > 2
        unit = Unit(made.space.with_settings(reward[None]), "evaluate", range(2), True)
        arrays = made.problem.run(unit, 10**12).arrays
        assert arrays["fitness"][0, lifetime] == twin.fitness == found["fitness"].sum()
        if isinstance(twin, Planner) and twin.learner["adapts"] == "terms":
            assert arrays["weights"][0, lifetime] == pytest.approx(twin.theta, abs=1e-6)


@pytest.mark.parametrize("depth", [0, 1, 4])
def test_the_planners_gradient_equals_finite_differences(depth):
    learner = {"name": "pgrd", "depth": depth, "alpha": 1e-12, "beta": 0, "greed": 3}
    settings = {"learner": learner, "reward.features": PAST, "lifetime.steps": 200}
    made, reward, twin = twin_of(TANGLE, settings, 3)
    reward = reward / 4 + np.random.default_rng(0).uniform(-0.01, 0.01, len(reward))  # No clip.
    unit = Unit(made.space.with_settings(reward[None]), "evaluate", range(3, 4))
    twin = Planner(made, unit.candidates[0], "evaluate", 3)
    choose, differences = twin.choose, []

    def differentiating(seen, tick):
        action, features = choose(seen, tick), twin.features(seen)

        def log_chance(theta):
            return np.log(softmax(3 * twin.plan(theta, features)[1][twin.seen.index(seen)])[action])

        steps = 1e-7 * np.eye(len(reward))
        differences[:] = [(log_chance(reward + h) - log_chance(reward - h)) / 2e-7 for h in steps]
        return action

    twin.choose = differentiating
    for step, _ in zip(range(199), twin.live(), strict=False):
        unit = made.problem.run(unit, 1).continuation
        if step > 150:
            z = unit.state[-2][0, : len(reward)]
            assert z == pytest.approx(differences, abs=1e-5)
            assert abs(z).max() > 0.01
