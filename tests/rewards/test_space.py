import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from optreward.kinds.registry import resolve
from optreward.rewards import baselines
from tests.support import TERMS


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=4, unique=True))
def test_the_grid_is_every_allowed_reward_with_every_setting(values):
    space = resolve(
        "hungry-thirsty",
        {
            "reward.values": values,
            "reward.tie": [TERMS[2:]],
            "reward.order": ["hungry_thirsty <= hungry_quenched < 9"],
            "learner.alpha": [0.1, 0.5],
            "learner.ties": ["random", "first"],
        },
    ).space
    found = [
        (*each["reward"].values(), each["learner"]["alpha"], each["learner"]["ties"])
        for each in space.describe(space.grid())
    ]
    product = itertools.product(values, values, values, [0.1, 0.5], ["random", "first"])
    assert found == [(a, b, c, c, alpha, ties) for a, b, c, alpha, ties in product if a <= b]


def test_one_terms_values_can_be_set_alone():
    space = resolve("hungry-thirsty", {"reward.values.fed_thirsty": [1]}).space
    assert [len(values) for values in space.values] == [7, 7, 1, 7]


def test_shifts_need_terms_that_can_pay_a_constant():
    reward = np.array([0.0, 1.0])
    shifts = baselines.shifted(reward, np.eye(2))
    assert (shifts[0].tolist(), shifts[:, 0].min(), shifts[:, 0].max()) == ([0, 1], -1, 1)
    assert [-0.0001, 0.9999] in shifts.tolist()
    assert baselines.shifted(reward, np.array([[1, 0], [0, 2]])) is None
    assert [-0.5, 1] in baselines.shifted(reward, np.array([[1, 0], [1, 1]])).tolist()
