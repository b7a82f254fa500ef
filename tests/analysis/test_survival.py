import numpy as np
import pandas as pd
import pytest
from scipy import stats

from optreward.analysis import survival
from optreward.analysis.survival import by_strategy, curve, wilson


@pytest.mark.parametrize("successes, trials", [(0, 8), (3, 8), (8, 8), (1, 1), (417, 500)])
def test_the_interval_of_a_share_is_wilsons(successes, trials):
    expected = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    found = wilson(successes, trials)
    assert (found["low"], found["high"]) == pytest.approx(tuple(expected))


def test_worlds_that_last_are_censored():
    worlds = pd.DataFrame(
        {"strategy": list("EEEELLL"), "steps": [9, 4, 4, 9, 9, 9, 2], "extinct": False}
    )
    worlds.loc[[0, 1, 2, 6], "extinct"] = True
    assert curve(worlds[:4]).to_dict() == {0: 1, 4: 0.5, 9: 0.25}
    assert [each["median_steps"] for each in by_strategy(worlds).values()] == [4, None]


def lasting(luck, group, mean, worlds=40, end=100):
    steps = np.ceil(luck.exponential(mean, worlds)).astype(int)
    return pd.DataFrame({"group": group, "steps": steps.clip(max=end), "extinct": steps <= end})


def test_kaplan_meier_takes_the_censored_out_of_those_at_risk():
    worlds = pd.DataFrame({"group": "A", "steps": [1, 2, 3, 4, 5], "extinct": [1, 0, 1, 1, 0]})
    assert survival.kaplan_meier(worlds)["alive"].tolist() == pytest.approx(
        [1, 4 / 5, 4 / 5, 4 / 5 * 2 / 3, 4 / 5 / 3, 4 / 5 / 3]
    )
    assert survival.medians(worlds)["median"].tolist() == [4]


def test_pairs_are_tested_as_scipy_does_and_adjusted_by_holm():
    luck = np.random.default_rng(0)
    groups = {name: lasting(luck, name, mean) for name, mean in {"A": 90, "B": 40, "C": 35}.items()}
    found = survival.comparisons(pd.concat(groups.values()))
    for row in found.itertuples():
        pair = groups[row.first], groups[row.second]
        ranks = stats.mannwhitneyu(*(own["steps"] + ~own["extinct"] for own in pair))
        assert (row.outlives, row.mann_whitney_p) == pytest.approx((ranks[0] / 1600, ranks[1]))
        data = (stats.CensoredData.right_censored(own["steps"], ~own["extinct"]) for own in pair)
        assert row.log_rank_p == pytest.approx(stats.logrank(*data).pvalue)
    assert (found["log_rank_holm"] < 0.05).tolist() == [True, True, False]
    assert survival.holm(np.array([0.03, 0.01, 0.7, 0.011])) == pytest.approx(
        [0.06, 0.04, 0.7, 0.04]
    )


def test_the_intervals_of_effect_sizes_cover_the_truth():
    luck, covered = np.random.default_rng(1), np.zeros(2)
    for _ in range(150):
        found = survival.compare(*(lasting(luck, "", mean, end=10**9) for mean in (2000, 1000)))
        truths = {"outlives": 2 / 3, "hazard_ratio": 1 / 2}
        covered += [found[f"{key}_low"] < v < found[f"{key}_high"] for key, v in truths.items()]
    assert abs(covered - 150 * 0.95).max() < 3.5 * np.sqrt(150 * 0.95 * 0.05)


def test_worlds_stopped_sooner_do_not_seem_to_die_sooner():
    short, long = (pd.DataFrame({"steps": [end] * 9, "extinct": False}) for end in (10, 1000))
    found = survival.compare(short, long)
    assert (found["outlives"], found["mann_whitney_p"], found["log_rank_p"]) == (0.5, 1, 1)
