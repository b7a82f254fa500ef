import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import optreward
from optreward.estimation.deals import Deal
from optreward.estimation.estimates import Estimates, estimate
from optreward.estimation.intervals import FitnessBounds, lifetimes_to_show
from optreward.searches.ranking import Quantile
from tests.support import study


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


ALONE = Deal(0, "test", np.ones(1))


def held(found, truth):
    return ((found.low <= truth) & (truth <= found.high)).mean()


def test_many_normal_lifetimes_get_the_t_interval_and_ten_get_under_one_and_a_half_of_it():
    rng = np.random.default_rng(0)
    for size, most in ((2000, 1.01), (10, 1.5)):
        samples = rng.normal(size=(200, size))
        found = ALONE.having_met([-2.5, 2.5]).estimate(samples)
        plain = stats.ttest_1samp(samples, 0, axis=1).confidence_interval()
        assert 1 <= (found.high - found.low).mean() / (plain.high - plain.low).mean() < most
        assert found.sd == pytest.approx(samples.std(axis=1, ddof=1))


@pytest.mark.parametrize("size", [6, 10, 120, 1200])
def test_no_success_at_all_gets_clopper_and_pearsons_interval(size):
    (row,) = ALONE.having_met([0, 1]).estimate(np.zeros((1, size))).rows()
    assert (row["low"], row["high"]) == pytest.approx(stats.binomtest(0, size).proportion_ci())


@pytest.mark.parametrize("size", [10, 24, 120, 1200])
def test_the_exact_coverage_of_a_rate_of_success_is_at_least_93_per_cent(size):
    wins = np.arange(size + 1)
    found = ALONE.having_met([0, 1]).estimate(1.0 * (np.arange(size) < wins[:, None]))
    assert found.low.min() == 0 and found.high.max() == 1
    for chance in np.geomspace(0.1 / size, 0.5, 300):
        holds = (found.low <= chance) & (chance <= found.high)
        assert stats.binom.pmf(wins, size, chance)[holds].sum() >= 0.93, chance


@pytest.mark.parametrize("size", [10, 120])
def test_a_difference_allows_for_a_rare_gain_of_either_candidate(size):
    rng, deal = np.random.default_rng(0), ALONE.having_met([0, 50])
    for expected in (1, 3, 5, 9):
        chance = min(0.5, expected / size)
        first, second = 50 * (rng.random((2, 3000, size)) < [[[chance]], [[chance / 4]]])
        assert held(deal.gain(first - second + 0.0), 37.5 * chance) > 0.93
        assert held(deal.gain(second - first + 0.0), -37.5 * chance) > 0.93


def test_one_collapse_in_ten_is_about_the_exact_interval_of_nine_in_ten():
    (row,) = ALONE.estimate(np.array([[0.7, 0.72, 0.69, 0.71, 0.7, 0.7, 0.68, 0.7, 0.7, 0]])).rows()
    exact = stats.binomtest(9, 10).proportion_ci()
    assert (row["low"], row["high"]) == pytest.approx(0.7 * np.array(exact), abs=0.03)


def test_lifetimes_that_are_all_alike_have_an_interval_only_if_the_range_says_more():
    alike = np.zeros((1, 30))
    assert ALONE.estimate(alike).rows()[0]["low"] is None
    assert ALONE.having_met(alike).gain(alike).rows()[0]["high"] is None
    known = Deal(0, "test", np.ones(1), fitness_bounds=FitnessBounds.between(-1, 3))
    (mean,), (gain,) = known.estimate(alike).rows(), known.gain(alike).rows()
    assert mean["high"] == pytest.approx(-3 * mean["low"]) and mean["high"] > 0.3
    assert gain["high"] == -gain["low"] == pytest.approx(-4 * mean["low"])


def test_the_lifetimes_that_are_said_to_decide_mostly_do():
    rng, deal = np.random.default_rng(0), ALONE.having_met([-3, 3])
    for difference in (0.3, 1.5):
        sample = rng.normal(size=(1, 10))
        (row,) = deal.gain((sample - sample.mean()) / sample.std(ddof=1) + difference).rows()
        assert row["low"] < 0
        needed = lifetimes_to_show(difference, difference - row["low"], row["sd"], 10)
        shown = [
            (deal.gain(rng.normal(difference, size=(1000, size))).low > 0).mean()
            for size in (needed, needed // 2)
        ]
        assert shown[0] > 0.7 > shown[1]


@pytest.mark.parametrize("size", [10, 40, 300])
def test_the_interval_of_a_quantile_holds(size):
    deal = Quantile(0, "test", np.ones(1), 0.1, fitness_bounds=FitnessBounds.between(0, 1))
    found = deal.rank(np.random.default_rng(0).random((3000, size)) ** 2).merit
    assert 0.94 < held(found, 0.1**2) < 0.999


def test_intervals_hold_the_mean_of_rewards_that_rarely_succeed():
    rewards = [(0, 0, 1, 1), (-1, 0, 1, 1)]
    lifetimes = optreward.evaluate("hungry-thirsty", rewards, lifetimes=12_000).lifetimes
    rng, deal = np.random.default_rng(0), study("hungry-thirsty").deal("test")
    for _, lived in lifetimes.groupby("candidate"):
        pools = np.array([group for _, group in lived.groupby("environment")["fitness"]])
        assert stats.skew(pools.ravel()) > 4
        for size in (10, 120, 1200):
            dealt = deal.environments(range(size))
            samples = pools[dealt, rng.integers(pools.shape[1], size=(2000, size))]
            assert held(deal.estimate(samples), pools.mean()) > 0.93, size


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
        sample_lifetimes = range(first := sample * deal.next_start(lifetimes), first + lifetimes)
        counted.append(
            np.bincount(
                deal.environments(sample_lifetimes), deal.shares(sample_lifetimes), len(weights)
            )
        )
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
def test_an_interval_holds_the_mean_and_stays_in_range(name, shape):
    weights, rng = UNEQUAL[name] / UNEQUAL[name].sum(), np.random.default_rng(0)
    chances = chances_of(shape, weights)
    truth, fitness_bounds = 20 * chances @ weights, FitnessBounds.between(0, 20, len(weights))
    for size in (10, 24, 120, 1200):
        deals = [Deal(seed, "test", weights, fitness_bounds=fitness_bounds) for seed in range(30)]
        found = Estimates.join(
            deal.estimate(rng.binomial(20, chances[deal.environments(range(size))], (40, size)))
            for deal in deals
        )
        assert held(found, truth) >= 0.93, size
        assert 0 <= found.low.min() <= found.high.max() <= 20 + 1e-9
    assert (found.high - found.low).mean() < 0.5
