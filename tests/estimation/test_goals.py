"""Limits, fronts, and the order in which they put candidates."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optreward.estimation.deals import Deal
from optreward.estimation.goals import Limit, goal_of, pareto_layers, parse_limits, spread_along
from optreward.estimation.intervals import NOTHING_MET


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("energy <= 180", [Limit("energy", 1, 180)]),
        ("180>=energy", [Limit("energy", 1, 180)]),
        ("eval/top speed \N{GREATER-THAN OR EQUAL TO} -1e-3", [Limit("eval/top speed", -1, -1e-3)]),
        ("falls < 1", [Limit("falls", 1, 1, is_strict=True)]),
        ("1 <= speed <= 2", [Limit("speed", -1, 1), Limit("speed", 1, 2)]),
    ],
)
def test_limits_are_read(text, limits):
    assert parse_limits(text) == limits


@pytest.mark.parametrize(
    "text",
    ["", "energy", "a = 1", "a =< 1", "a <= 1,5", "a <= 5%", "a <= b", "a <= nan", "a<1 and b<2"],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="should be a measure"):
        parse_limits(text)


def test_only_a_strict_limit_is_broken_at_its_bound():
    assert Limit("falls", 1, 0).excess(0.0) == 0
    assert Limit("falls", 1, 0, is_strict=True).excess(0.0) > 0


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, unique=True))
def test_a_layer_is_one_deeper_than_all_that_better_it(points):
    gains, costs = np.array(points, float).T
    layers = pareto_layers(gains, costs)
    for at in range(len(points)):
        better = (gains >= gains[at]) & (costs <= costs[at]) & (np.arange(len(points)) != at)
        assert layers[at] == layers[better].max(initial=-1) + 1


def test_a_long_front_keeps_its_ends_and_its_middle():
    line = np.arange(101.0)
    assert list(spread_along(line, line, 3)) == [0, 50, 100]


def test_those_that_keep_a_limit_surely_come_first_and_the_nearest_leads_the_rest():
    goal = goal_of(["cost <= 10"], None)
    wobble = np.array([-1.0, 1, -1, 1])
    fitness = np.array([[1.0], [2], [3], [4], [5], [6]]) + 0 * wobble
    costs = np.array([[5.0], [6], [9.9], [11], [50], [np.nan]]) + wobble
    standings = Deal(0, "", np.ones(1), goal=goal).rank(goal.results(fitness, {"cost": costs}))
    assert list(standings.order()) == [1, 0, 2, 3, 4, 5]
    assert list(standings.order(caution=0)[:1]) == [2]


@pytest.mark.parametrize("rate", [0.02, 0.3])
def test_the_interval_of_a_rare_measure_holds_its_true_mean(rate):
    amounts = (np.random.default_rng(0).random((4000, 10)) < rate).astype(float)
    found = Deal(0, "", np.ones(1)).estimate_measure(amounts, NOTHING_MET.including(amounts))
    assert ((found.low <= rate) & (rate <= found.high)).mean() >= 0.94
