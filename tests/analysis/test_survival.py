import numpy as np
import pandas as pd
import pytest
from scipy import stats

from optreward.analysis import survival
from optreward.analysis.survival import by_strategy, curve


def test_worlds_that_last_are_censored():
    worlds = pd.DataFrame(
        {"strategy": list("EEEELLL"), "steps": [9, 4, 4, 9, 9, 9, 2], "extinct": False}
    )
    worlds.loc[[0, 1, 2, 6], "extinct"] = True
    assert curve(worlds[:4]).to_dict() == {0: 1, 4: 0.5, 9: 0.25}
    assert [each["median_steps"] for each in by_strategy(worlds).values()] == [4, None]


def lasting(generator, group, mean, worlds=40, end=100):
    steps = np.ceil(generator.exponential(mean, worlds)).astype(int)
    return pd.DataFrame({"group": group, "steps": steps.clip(max=end), "extinct": steps <= end})


def test_kaplan_meier_takes_the_censored_out_of_those_at_risk():
    worlds = pd.DataFrame({"group": "A", "steps": [1, 2, 3, 4, 5], "extinct": [1, 0, 1, 1, 0]})
    assert survival.kaplan_meier(worlds)["alive"].tolist() == pytest.approx(
        [1, 4 / 5, 4 / 5, 4 / 5 * 2 / 3, 4 / 5 / 3, 4 / 5 / 3]
    )
    assert survival.medians(worlds)["median"].tolist() == [4]


def test_pairs_are_tested_as_scipy_does_and_adjusted_by_holm():
    generator = np.random.default_rng(0)
    groups = {
        name: lasting(generator, name, mean) for name, mean in {"A": 90, "B": 40, "C": 35}.items()
    }
    found = survival.comparisons(pd.concat(groups.values()))
    for row in found.itertuples():
        pair = groups[row.first], groups[row.second]
        ranks = stats.mannwhitneyu(*(group["steps"] + ~group["extinct"] for group in pair))
        assert (row.outlives, row.mann_whitney_p) == pytest.approx((ranks[0] / 1600, ranks[1]))
        data = (
            stats.CensoredData.right_censored(group["steps"], ~group["extinct"]) for group in pair
        )
        assert row.log_rank_p == pytest.approx(stats.logrank(*data).pvalue)
    assert (found["log_rank_holm"] < 0.05).tolist() == [True, True, False]
    assert survival.holm(np.array([0.03, 0.01, 0.7, 0.011])) == pytest.approx(
        [0.06, 0.04, 0.7, 0.04]
    )


def test_the_intervals_of_effect_sizes_cover_the_truth():
    generator, covered = np.random.default_rng(1), np.zeros(2)
    for _ in range(150):
        found = survival.compare(
            *(lasting(generator, "", mean, end=10**9) for mean in (2000, 1000))
        )
        truths = {"outlives": 2 / 3, "hazard_ratio": 1 / 2}
        covered += [found[f"{key}_low"] < v < found[f"{key}_high"] for key, v in truths.items()]
    assert abs(covered - 150 * 0.95).max() < 3.5 * np.sqrt(150 * 0.95 * 0.05)


def test_worlds_stopped_sooner_do_not_seem_to_die_sooner():
    short, long = (pd.DataFrame({"steps": [end] * 9, "extinct": False}) for end in (10, 1000))
    found = survival.compare(short, long)
    assert (found["outlives"], found["mann_whitney_p"], found["log_rank_p"]) == (0.5, 1, 1)


def dying(generator, worlds, chance):
    extinct = generator.random(worlds) < chance
    steps = np.where(extinct, generator.integers(1, 1000, worlds), 1000)
    return pd.DataFrame({"group": "", "steps": steps, "extinct": extinct})


@pytest.mark.parametrize("chance", [0, 0.5, 1])
def test_the_band_of_worlds_run_equally_long_is_the_exact_binomial_one(chance):
    for row in survival.kaplan_meier(dying(np.random.default_rng(0), 9, chance)).itertuples():
        exact = stats.binomtest(round(9 * row.alive), 9).proportion_ci()
        assert (row.low, row.high) == pytest.approx(tuple(exact))


def test_the_band_holds_where_worlds_are_stopped_at_different_steps():
    generator = np.random.default_rng(0)
    covered = []
    for _ in range(200):
        worlds = pd.concat(lasting(generator, "", 50, 6, end) for end in (20, 60, 300))
        curve = survival.kaplan_meier(worlds)
        rows = [curve[curve["step"] <= step].iloc[-1] for step in (2, 50, 150)]
        truths = np.exp(-np.array([2, 50, 150]) / 50)
        covered.append([r.low <= p <= r.high for r, p in zip(rows, truths, strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.93


def test_one_rare_extinction_in_the_smaller_group_has_its_exact_p():
    """It falls among the 5 of 105 worlds one time in 21. The normal approximation says 1e-5."""
    generator = np.random.default_rng(0)
    few = pd.concat([dying(generator, 1, 1), dying(generator, 4, 0)])
    found = survival.compare(few, dying(generator, 100, 0))
    assert (found["mann_whitney_p"], found["log_rank_p"]) == pytest.approx((2 / 21,) * 2, rel=0.12)


def test_the_chance_to_outlive_holds_where_worlds_die_at_once_or_last():
    generator = np.random.default_rng(0)
    midway = pd.DataFrame({"steps": np.arange(100, 160), "extinct": True})
    coverage = alarms = 0
    for lasted, chance in enumerate(stats.binom.pmf(range(11), 10, 0.5)):
        worlds = pd.concat(
            [dying(generator, lasted, 0), dying(generator, 10 - lasted, 1).assign(steps=5)]
        )
        found = survival.compare(worlds, midway)
        coverage += chance * (found["outlives_low"] <= 0.5 <= found["outlives_high"])
        alarms += chance * (found["mann_whitney_p"] < 0.05)
    assert coverage >= 0.95 and alarms <= 0.05
