import numpy as np
import pytest
from scipy import stats

import optreward
from optreward.analysis import contests, means
from optreward.analysis.fitness import cumulative, fitness_of
from optreward.analysis.means import Sample


def populations(generator, lasting, worlds):
    """A world lasts, with about 300 agents, or soon dies out."""
    lasts = generator.random(worlds) < lasting
    return np.where(lasts, generator.normal(300, 40, worlds), generator.exponential(10, worlds))


def holds(found, truth):
    return found.low[0] <= truth <= found.high[0]


@pytest.mark.parametrize("worlds", [10, 40])
@pytest.mark.parametrize("lasting", [(0.1, 0.1), (0.03, 0.3), (0.5, 0.05)])
def test_means_differences_and_ratios_hold_where_most_worlds_die_out(lasting, worlds):
    generator = np.random.default_rng(0)
    top, bottom = 10 + 290 * np.array(lasting)
    covered = []
    for _ in range(150):
        others = populations(generator, 0.3, 100)
        first, second = (
            Sample.of(populations(generator, p, worlds), 0, others=others) for p in lasting
        )
        mean, lead, ratio = first.mean(), first.minus(second).mean(), first.over(second)
        assert mean.low[0] >= 0 and ratio.low[0] >= 0
        covered.append([holds(mean, top), holds(lead, top - bottom), holds(ratio, top / bottom)])
    assert np.mean(covered, axis=0).min() >= 0.93


def test_a_ratio_of_many_normal_values_has_fiellers_interval():
    above, below = np.random.default_rng(0).normal([[6], [5]], 1, (2, 5000))
    found = Sample.of(above).over(Sample.of(below))
    for end in (found.low[0], found.high[0]):
        assert stats.ttest_1samp(above - end * below, 0).pvalue == pytest.approx(0.05, abs=0.004)


def test_a_ratio_to_nothing_has_a_lower_end_and_no_upper_one():
    meals = np.arange(50.0)
    found = Sample.of(meals, 0).over(Sample.of(0 * meals, 0, others=meals))
    assert found.mean[0] == found.high[0] == np.inf
    assert 1 < found.low[0] < 25 / (49 * 3 / 50)  # Three in 50 may have had 49, and not been met.
    inverse = Sample.of(0 * meals, 0, others=meals).over(Sample.of(meals, 0))
    assert (inverse.mean[0], inverse.low[0]) == (0, 0)
    assert inverse.high[0] == pytest.approx(1 / found.low[0])


def test_a_sample_with_no_spread_never_gets_an_interval_of_no_width():
    nothing = np.zeros(20)
    assert np.isnan(Sample.of(nothing, 0).mean().high[0])
    assert np.isnan(Sample.of(nothing, 0).over(Sample.of(nothing, 0)).high[0])
    assert Sample.of(nothing, 0, 1).mean().high[0] == pytest.approx(1 - 0.025 ** (1 / 20))


@pytest.mark.parametrize(("successes", "trials"), [(0, 8), (3, 8), (8, 8), (1, 1), (417, 500)])
def test_the_interval_of_a_share_is_the_exact_one(successes, trials):
    found = means.share_of(successes, trials)
    exact = stats.binomtest(successes, trials).proportion_ci(method="exact")
    assert (found["low"], found["high"]) == pytest.approx(tuple(exact))


@pytest.mark.parametrize("chances", [(0.01, 0.5), (0.02, 0.02), (0.5, 0.5), (0.97, 0.1)])
def test_a_difference_of_shares_holds_by_exact_count(chances):
    sizes = 10, 40
    first, second = ([means.percent_of(np.arange(n) < k) for k in range(n + 1)] for n in sizes)
    truth = 100 * (chances[0] - chances[1])
    covers = [[holds(means.difference(one, other), truth) for other in second] for one in first]
    rows, columns = (
        stats.binom.pmf(range(n + 1), n, p) for n, p in zip(sizes, chances, strict=True)
    )
    assert rows @ np.array(covers) @ columns >= 0.95


@pytest.mark.parametrize("worlds", [10, 50])
@pytest.mark.parametrize("share", [0.01, 0.1, 0.5])
def test_a_contenders_share_holds_by_exact_count(share, worlds):
    p = [contests.mean_share(np.arange(worlds) < won, share)[1] for won in range(worlds + 1)]
    assert stats.binom.pmf(range(worlds + 1), worlds, share) @ (np.array(p) < 0.05) <= 0.07


def test_a_curves_band_ends_at_the_interval_of_the_whole_life():
    """In so short a life the fitness-based reward earns nearly nothing, but might have."""
    settings = {"lifetime.steps": 2000}
    run = optreward.evaluate("hungry-thirsty", [(0, 0, 1, 1)], lifetimes=48, settings=settings)
    whole = run.candidates.iloc[0][["mean", "low", "high"]].tolist()
    curve = cumulative(run, 0)
    assert curve.iloc[-1][["mean", "low", "high"]].tolist() == pytest.approx(whole)
    assert fitness_of(run, 0).mean().high[0] == pytest.approx(whole[-1])
    assert (curve["low"] >= 0).all() and (curve["high"] > curve["low"]).all()


def test_a_sweep_of_worlds_that_all_died_out_allows_for_one_that_lasts():
    settings = {"evolution.replicates": 4, "evolution.steps": 200, "evolution.lineage": False}
    run = optreward.sweep("ecology", {"domain.agent_upkeep": [9, 10]}, settings=settings)
    assert (run.sweep["lasted"] == 0).all()
    assert (run.sweep["agents_low"] >= 0).all() and (run.sweep["agents_high"] > 100).all()
