import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import optreward
from optreward.core.estimates import Deal, estimate


@given(st.integers(0, 99), st.integers(1, 13), st.integers(0, 50), st.integers(1, 50))
def test_environments_are_dealt_in_rounds_whatever_the_range(seed, size, start, length):
    deal = Deal(seed, "test", np.ones(size))
    whole = deal.environments(range(100 * size))
    assert (np.sort(whole.reshape(-1, size)) == np.arange(size)).all()
    assert np.array_equal(deal.environments(range(start, start + length)), whole[start:][:length])


def test_an_environment_counts_by_its_probability_not_by_how_often_it_came_up():
    (row,) = estimate(np.array([[10.0, 10, 10, 0]]), np.array([0, 0, 0, 1]), np.r_[0.2, 0.8]).rows()
    assert row["mean"] == pytest.approx(2)


def test_one_lifetime_has_no_spread():
    (row,) = estimate(np.array([[3.0]]), np.array([1]), np.ones(2)).rows()
    assert row == {"mean": 3, "sd": None, "n": 1, "low": None, "high": None}


def test_too_few_lifetimes_for_strata_get_the_plain_t_interval():
    fitness = np.array([1.0, 4, 9, 16, 30])
    (row,) = estimate(fitness[None], np.arange(5), np.ones(12)).rows()
    assert (row["low"], row["high"]) == pytest.approx(
        stats.ttest_1samp(fitness, 0).confidence_interval()
    )
    assert row["sd"] == pytest.approx(fitness.std(ddof=1))


def test_intervals_cover_the_mean_of_the_skewed_fitness_based_reward():
    lifetimes = optreward.evaluate("hungry-thirsty", lifetimes=24_000).lifetimes
    pools = np.array([group for _, group in lifetimes.groupby("environment")["fitness"]])
    assert stats.skew(pools.ravel()) > 4
    luck = np.random.default_rng(0)
    for size, least in ((120, 0.92), (1200, 0.935)):
        dealt = np.arange(size) % 12
        samples = pools[dealt, luck.integers(pools.shape[1], size=(4000, size))]
        found = estimate(samples, dealt, np.ones(12))
        covered = ((found.low <= pools.mean()) & (pools.mean() <= found.high)).mean()
        assert least < covered < 0.975, size
