"""An arrival is a visit even if no step leaves it: at a terminal state, or at a time limit."""

import gymnasium
import numpy as np
import pytest

import optreward
from tests.learners.scripted import FETCH, TOUCH, Scripted

SCRIPTED = {"domain": {"name": Scripted}}
FORMULA = "visits + recency"
DOWN = 1


def paid_by_the_manual(steps):
    """A place has a list of the times at which the agent was there."""
    times = {}
    paid = []
    starts = True
    for now, step in enumerate(steps.itertuples()):
        if starts:
            times.setdefault(step.state // 2, []).append(now)
        earlier = times.setdefault("end" if step.terminated else step.next_state // 2, [])
        paid.append(len(earlier) + 1 - 1 / (now + 1 - max(earlier, default=-1)))
        earlier.append(now + 1)
        starts = step.terminated or step.truncated
    return paid


def played(env, count, action=0):
    env.reset(seed=0)
    paid = []
    for _ in range(count):
        _, reward, terminated, truncated, _ = env.step(action)
        paid.append(reward)
        if terminated or truncated:
            env.reset()
    return paid


@pytest.mark.parametrize("learner", ["q-learning", "tile-q"])
def test_learners_count_every_arrival(learner):
    settings = {"learner.name": learner, "lifetime.episode": 4, "lifetime.score": "life"}
    steps = optreward.history(SCRIPTED, FORMULA, settings=settings)
    assert steps["terminated"].sum() > 5 < steps["truncated"].sum()
    assert np.allclose(steps["reward"], paid_by_the_manual(steps))


@pytest.mark.parametrize(
    "settings",
    [{"lifetime.episode": 4}, {"domain.tasks": FETCH, "reward.machines": TOUCH}],
    ids=["plain", "with a machine that pauses"],
)
def test_an_exported_environment_counts_as_learners_do(settings):
    steps = optreward.history(SCRIPTED, FORMULA, settings=settings)
    env = optreward.as_gymnasium(SCRIPTED, FORMULA, settings=settings)
    assert np.allclose(played(env, len(steps)), steps["reward"])


def test_rewarded_counts_a_terminal_state_and_the_place_where_time_runs_out():
    def lake(limit):
        made = gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=limit)
        return optreward.Rewarded(made, "visits")

    assert played(lake(1), 3, DOWN) == [0, 1, 2]
    assert played(lake(9), 9, DOWN) == [0, 0, 0, 1, 1, 1, 2, 2, 2]  # The third step is into a hole.
