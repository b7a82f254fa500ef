import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optreward.kinds.registry import resolve
from optreward.rewards.axes import Axis, neighbours
from optreward.rewards.box import Box
from tests.support import TERMS

NUMBERS = st.floats(-1e6, 1e6).map(lambda x: round(x, 6))


@given(NUMBERS, NUMBERS, st.sampled_from(["linear", "log"]))
def test_an_axis_rises_through_its_range(a, b, scale):
    axis = Axis(min(a, b), max(a, b), scale)
    values = axis.values(np.linspace(0, 1, 50))
    assert (np.diff(values) >= 0).all()
    assert values[[0, -1]] == pytest.approx([axis.low, axis.high], abs=abs(a - b) * 1e-3)
    assert axis.values(axis.genes(values)) == pytest.approx(values, abs=abs(a - b) * 1e-3)


def test_rates_and_discounts_are_spread_by_ratio():
    middle = np.array([0.5])
    assert Axis(0.001, 0.1, "log").values(middle) == [0.01]
    assert Axis(0.9, 0.999, "horizon").values(middle) == [0.99]
    assert (neighbours(0.6, "log"), neighbours(0, "log")) == ([0.2, 1], [])
    assert neighbours(0.97, "horizon") == [0.91, 0.99]


def test_any_genes_give_a_reward_within_its_bounds_and_order():
    bounds = dict(zip(TERMS, [[-1, 0.5], [-0.2, 2], [0, 1], [0.3, 0.3]], strict=True))
    order = ["-0.5 < hungry_thirsty < hungry_quenched < fed_thirsty <= fed_quenched"]
    space = resolve("hungry-thirsty", {"reward.bounds": bounds, "reward.order": order}).space
    rewards = Box(space, "log").candidates(np.random.default_rng(0).normal(0, 5, (500, 3)))[:, :4]
    low, high = np.array(list(bounds.values())).T
    assert ((low <= rewards) & (rewards <= high)).all()
    assert space.allows(rewards).all()
    assert len(np.unique(rewards, axis=0)) > 300
