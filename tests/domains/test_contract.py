"""What holds for every tabular domain, built in or a user's."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import optreward
from optreward.domains.tables import TERMINAL
from optreward.kinds.tabular.catalogue import presets
from tests.support import KEY_AND_DOOR, ROOT, TANGLE, study

SPECS = {name: name for name in presets()}
SPECS |= {"key and door": KEY_AND_DOOR, "tangle": TANGLE}
SPECS["maze"] = {"domain": {"name": f"{ROOT}/domains/maze.py:Maze"}}
SPECS["hidden worm"] = {"domain": {"name": "foraging", "hidden": True}}
for name in ("FrozenLake8x8-v1", "CliffWalkingSlippery-v1", "Taxi"):
    SPECS[name] = {"domain": {"name": f"gymnasium:{name}"}}


@pytest.fixture(params=SPECS)
def spec(request):
    return SPECS[request.param]


def test_its_tables_are_closed_and_its_fitness_reward_pays_fitness(spec):
    made = study(spec)
    tables = made.tables
    assert np.allclose(np.bincount(tables.choices(), tables.probability), 1)
    home = np.searchsorted(tables.first_state, np.arange(tables.states), side="right")
    origin = tables.choices() // (len(tables.phases) * tables.actions)
    going_on = tables.successor != TERMINAL
    assert np.array_equal(home[origin[going_on]], home[tables.successor[going_on]])
    paid = made.problem.paid(made.space.with_settings(made.baseline[None]))
    assert np.allclose(paid, tables.gains)

    detail = {
        "fitness": np.zeros((1, 1)),
        "policy": np.zeros((1, 1, max(map(len, tables.observations))), np.uint8),
        "last_state": np.full((1, 1), TERMINAL),
    }
    baseline = made.space.with_settings(made.baseline[None])
    for drawing in made.policies(["baseline"], baseline, "confirm", detail):
        shares = [cell["share"] for cells in drawing["panels"].values() for cell in cells]
        assert 0.5 < sum(shares) < 1.001


def test_no_learner_beats_its_ceiling(spec):
    run = optreward.evaluate(spec, lifetimes=48, settings={"lifetime.steps": 6000})
    assert run.candidates["low"][0] < run.summary["ceiling"]


def test_it_is_a_gymnasium_environment_that_pays_fitness(spec):
    env = optreward.as_gymnasium(spec)
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(300):
        seen, reward, terminated, truncated, info = env.step(env.action_space.sample())
        assert reward == pytest.approx(info["fitness"])
        assert seen < len(env.observations)
        if terminated or truncated:
            env.reset()
