import numpy as np
import pandas as pd
import pytest
from scipy import stats

import optreward
from optreward.analysis import treatments
from tests.ecology.worlds import FOODS, SMALL_RUN


def worlds(values, first=0):
    return pd.DataFrame(values, range(first, first + len(values)))


def test_with_many_worlds_it_is_welchs_test_apart_and_the_paired_one_together():
    generator = np.random.default_rng(0)
    one, other = generator.uniform(-1, 1, 2000), generator.uniform(-2.9, 3.1, 2000)
    for first, exact in {
        2000: stats.ttest_ind(other, one, equal_var=False),
        0: stats.ttest_rel(other, one),
    }.items():
        (found,) = treatments.compare(worlds(one), worlds(other, first)).to_dict("records")
        assert found["p"] == pytest.approx(exact.pvalue, rel=0.05)
        ends = found["difference_low"], found["difference_high"]
        assert ends == pytest.approx(tuple(exact.confidence_interval()), abs=2e-4)


@pytest.mark.parametrize("shared", [0, 0.5, 2])
def test_false_alarms_where_starts_are_shared_and_some_worlds_die_out(shared):
    """Each column is a trial, with skewed shifts."""
    generator, trials = np.random.default_rng(1), 1000
    start = shared * generator.exponential(size=(40, trials))
    one, other = (
        start + scale * (generator.gamma(4, size=(40, trials)) - 4) / 2 for scale in (1, 1.5)
    )
    p = treatments.compare(worlds(one[:30]), worlds(other[12:], 12))["p"]
    assert (p <= 0.05).mean() <= 0.05


@pytest.mark.parametrize(("few", "many", "first"), [(10, 10, 0), (10, 40, 10), (40, 40, 0)])
def test_false_alarms_where_a_gene_shifts_far_in_a_few_worlds(few, many, first):
    generator, trials = np.random.default_rng(2), 400
    one = 5 * (generator.random((few, trials)) < 0.1) + generator.normal(-0.5, 0.1, (few, trials))
    found = treatments.compare(worlds(one), worlds(generator.normal(size=(many, trials)), first))
    assert (found["p"] <= 0.05).mean() <= 0.05
    holds = (found["difference_low"] <= 0) & (found["difference_high"] >= 0)
    assert holds.equals(found["p"] > 0.05)


def test_a_gene_that_shifts_in_no_world_gets_no_interval():
    (found,) = treatments.compare(worlds(np.zeros(5)), worlds(np.zeros(5))).to_dict("records")
    assert found["p"] == 1
    assert np.isnan([found["difference_low"], found["difference_high"]]).all()


def test_the_worlds_that_a_pilot_asks_for_find_the_difference_four_times_in_five():
    generator, trials = np.random.default_rng(3), 300

    def trial(size):
        one, other = (generator.uniform(-1, 1, (size, trials)) + shift for shift in (0, 0.4))
        return treatments.compare(worlds(one), worlds(other))

    pilot = trial(20)
    needed = treatments.worlds_needed(pilot["sd"].to_numpy(), pilot["span"].to_numpy(), 0.4, 0.05)
    assert (trial(int(np.median(needed)))["p"] <= 0.05).mean() == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize(("sd", "level"), [(0.3, 0.05), (0.6, 0.005), (2, 0.001)])
def test_the_worlds_needed_give_the_power(sd, level):
    (needed,) = treatments.worlds_needed(np.array([sd]), np.zeros(1), 0.2, level)
    critical = stats.t.isf(level / 2, needed - 1)
    assert stats.nct.sf(critical, needed - 1, 0.2 / sd * needed**0.5) == pytest.approx(
        0.8, abs=0.025
    )


def test_a_treatment_is_named_by_how_it_differs():
    poisons = [{}, {"poison": {"harm": 1, "energy": 0}}, {"poison": {"harm": 2, "energy": 0}}]
    assert treatments.names_of([{"foods": foods, "walls": 0} for foods in poisons]) == [
        "foods.poison absent",
        "foods.poison present, foods.poison.harm=1",
        "foods.poison present, foods.poison.harm=2",
    ]


def test_treatments_with_other_genes_are_kept_apart_and_compared_in_those_they_share(caplog):
    settings = {**SMALL_RUN, "evolution.replicates": 6}
    runs = [
        optreward.evolve(settings=settings | changes) for changes in ({}, {"domain.foods": FOODS})
    ]
    both = optreward.analyse(runs, difference=0.5)
    assert "Only some worlds have visual_N_poison" in caplog.text
    for run, tests in zip(runs, both.summary["selection_by_treatment"].values(), strict=True):
        assert tests == optreward.analyse(run).summary["selection"]
    plain, poisoned = (
        {gene: test["shift"] for gene, test in tested.items()}
        for tested in both.summary["selection_by_treatment"].values()
    )
    assert {row["gene"]: row["difference"] for row in both.summary["differences"]} == pytest.approx(
        {gene: poisoned[gene] - shift for gene, shift in plain.items()}
    )
    apart = both.table("by_treatment")["mean_abs_weight"][:7]
    assert apart.tolist() == pytest.approx(
        optreward.analyse(runs[0]).channels["mean_abs_weight"].tolist()
    )
    finer = optreward.analyse(runs, difference=0.1).table("differences")["worlds_needed"]
    assert (finer > 5 * both.table("differences")["worlds_needed"]).all()


def test_seeds_are_one_treatment_and_strategies_two_even_without_a_lineage():
    settings = {**SMALL_RUN, "evolution.lineage": False, "evolution.replicates": 3}
    assert not optreward.sweep("ecology", {"seed": [1, 2]}, settings=settings).summary[
        "differences"
    ]
    settings |= {"evolution.strategies": ["ERL", "L"]}
    swept = optreward.sweep("ecology", {"seed": [1, 2]}, settings=settings)
    shifts = optreward.analyse(swept).table("shifts")
    assert set(zip(shifts["treatment"], shifts["worlds"], strict=True)) == {("ERL", 6), ("L", 6)}
