import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import optreward
from optreward.core.dealing import Deal
from optreward.core.estimates import Estimates, Stakes, estimate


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


UNEQUAL = {
    "two": np.array([0.999, 0.001]),
    "mild": np.array([0.4, 0.4, 0.2]),
    "zipf": 1 / np.arange(1.0, 301) ** 2,
    "halving": 0.5 ** np.arange(60.0),
    "one rare": np.append(np.ones(50), 0.05),
    "many": np.exp(3 * np.random.default_rng(0).normal(size=5000)),
}


@pytest.mark.parametrize("name", UNEQUAL)
def test_a_round_of_unequal_weights_meets_every_environment_and_heavy_ones_more(name):
    weights = UNEQUAL[name] / UNEQUAL[name].sum()
    deal = Deal(0, "test", weights)
    whole = deal.environments(range(3 * deal.round))
    for dealt in whole.reshape(3, -1):
        assert np.array_equal(np.bincount(dealt), np.maximum(1, (weights * len(weights)) // 1))
    assert np.array_equal(deal.environments(range(1, deal.round + 2)), whole[1 : deal.round + 2])
    assert len(set(deal.keys(range(3 * deal.round)).tolist())) == 3 * deal.round


@pytest.mark.parametrize("lifetimes", [1, 2, 3, 5, 9, 40])
def test_each_environment_counts_by_its_weight_however_few_the_lifetimes(lifetimes):
    weights = np.array([1, 40, 2, 0.1, 9, 5, 5, 0.5]) / 62.6
    deal, counted = Deal(0, "test", weights), []
    for sample in range(1500):
        own = range(first := sample * deal.next_start(lifetimes), first + lifetimes)
        counted.append(np.bincount(deal.environments(own), deal.shares(own), len(weights)))
    error = np.std(counted, axis=0) / np.sqrt(len(counted))
    assert (abs(np.mean(counted, axis=0) - weights) <= 4 * error + 1e-12).all()


def chances_of(shape, weights):
    """Of a win on each of 20 steps, by environment."""
    heavier = (weights[:, None] < weights) @ weights
    return {
        "the heaviest differs": np.where(heavier == 0, 0.5, 0.1),
        "the lightest differ": np.where(heavier > 0.97, 0.9, 0.1),
        "wins are rare": np.full(len(weights), 0.002),
    }[shape]


@pytest.mark.parametrize("name", UNEQUAL)
@pytest.mark.parametrize("shape", ["the heaviest differs", "the lightest differ", "wins are rare"])
def test_an_interval_covers_the_mean_or_warns_and_stays_in_range(name, shape):
    weights, luck = UNEQUAL[name] / UNEQUAL[name].sum(), np.random.default_rng(0)
    chances, ones = chances_of(shape, weights), np.ones(len(weights))
    truth, stakes = 20 * chances @ weights, Stakes(0 * ones, 20 * ones, ones)
    for size in (24, 120, 1200):
        deals = [Deal(seed, "test", weights, stakes=stakes) for seed in range(30)]
        found = Estimates.join(
            deal.estimate(luck.binomial(20, chances[deal.environments(range(size))], (20, size)))
            for deal in deals
        )
        covered = (found.low <= truth) & (truth <= found.high)
        assert (covered | (found.warning > 0)).mean() >= 0.9, size
        assert 0 <= found.low.min() <= found.high.max() <= 20
    if shape != "wins are rare":
        assert not found.warning.any()


@pytest.mark.parametrize(
    ("fitness", "warning"),
    [
        (np.arange(200) % 7, None),
        (np.arange(10) % 7, "few lifetimes"),
        (np.arange(200) % 7 + 1000 * (np.arange(200) < 3), "skewed"),
        (np.zeros(200), "rare events"),
    ],
)
def test_a_sample_that_cannot_carry_its_interval_says_why(fitness, warning):
    (row,) = Deal(0, "test", np.ones(1)).estimate(fitness[None] * 1.0).rows()
    assert row.get("warning") == warning
