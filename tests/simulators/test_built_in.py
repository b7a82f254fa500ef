import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import optreward
from tests.support import ROOT

TWINS = {
    "cart-pole": ("CartPole-v1", ["position", "velocity", "angle", "spin"]),
    "mountain-car": ("MountainCar-v0", ["position", "velocity"]),
    "acrobot": ("Acrobot-v1", ["shoulder", "elbow", "shoulder_spin", "elbow_spin"]),
    "pendulum": ("Pendulum-v1", ["angle", "spin"]),
}
ONE_RATE = {"learner.learning_rate": 0.001}


def pumping(name, state, generator):
    """Actions that reach the goals and the limits, with some at random."""
    if name == "pendulum":
        return np.float32([3 * np.sign(state[1]) * generator.random()])
    if name == "cart-pole" or generator.random() < 0.1:
        return int(generator.integers(2))
    return 2 * int(state[-1] > 0)


@pytest.mark.parametrize("name", TWINS)
def test_it_equals_gymnasium_step_for_step(name):
    (theirs, fields), generator = TWINS[name], np.random.default_rng(0)
    theirs, ours = gymnasium.make(theirs), optreward.as_gymnasium(name, settings=ONE_RATE)
    assert ours.action_space == theirs.action_space
    assert ours.limit == theirs.spec.max_episode_steps
    endings, starts = set(), []
    for episode in range(12):
        theirs.reset(seed=episode), ours.reset(seed=episode)
        ended = False
        while not ended:
            state = theirs.unwrapped.state = np.array(theirs.unwrapped.state, float)
            for field, value in zip(fields, state, strict=True):
                setattr(ours.state, field, value)
            action = pumping(name, state, generator)
            expected, found = theirs.step(action), ours.step(action)
            after = [getattr(ours.state, field) for field in fields]
            # Gymnasium multiplies the pendulum's torque in float32.
            close = 1e-7 if name == "pendulum" else 1e-12
            assert np.allclose(after, theirs.unwrapped.state, rtol=close, atol=close)
            assert np.allclose(found[0], expected[0], rtol=1e-6, atol=1e-7)
            assert found[1] == pytest.approx(expected[1], abs=1e-8)
            assert found[2:4] == expected[2:4]
            ended = any(found[2:4])
        endings.add(found[2])
    assert (True in endings) == (name != "pendulum")
    for env in (ours, theirs):
        starts.append(np.quantile([env.reset()[0] for _ in range(2000)], [0, 0.5, 1], axis=0))
    assert np.allclose(*starts, atol=0.08 * np.ptp(starts[1], axis=0) + 1e-9)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("spec", ["cart-pole", "pendulum", ROOT / "searches/locked-room.toml"])
def test_gymnasium_accepts_it(spec):
    check_env(optreward.as_gymnasium(spec, settings=ONE_RATE), skip_render_check=True)


def test_each_lifetime_draws_one_length_for_all_its_copies_and_tests():
    settings = {"domain.length_spread": 0.5, "learner.n_envs": 3, "lifetime.steps": 200}
    lives = [optreward.history("cart-pole", settings=settings, lifetime=n) for n in range(6)]
    (lengths,) = np.transpose([steps["state_length"].unique() for steps in lives])
    assert len(set(lengths)) == 6
    assert (abs(lengths - 0.5) < 0.25).all()
    assert set(lives[0]["copy"]) == {0, 1, 2, 3}


def test_the_locked_room_is_laid_out_afresh_and_needs_its_key():
    settings = ONE_RATE | {"lifetime.steps": 20_000, "learner.n_epochs": 1}
    steps = optreward.history(ROOT / "searches/locked-room.toml", settings=settings)
    episodes = steps.groupby(["copy", "episode"])
    assert len({cells.tobytes() for cells in episodes["state_cells"].first()}) == len(episodes)
    counts = episodes[["key", "door", "goal"]].sum()
    assert counts["goal"].any()
    assert (counts["key"] >= counts["door"]).all()
    assert (counts["door"] >= counts["goal"]).all()
