import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import optreward
from optreward.analysis import csv_logs, tally
from optreward.analysis.moments import Moments, merged
from optreward.analysis.statistics import jackknife, statistics
from tests.analysis.logs import (
    CHANNELS,
    WEIGHTS,
    as_array,
    by_numpy,
    close,
    expected,
    made_up,
    saved,
)
from tests.cli.in_process import summary_of

SCALES = [(0, 1), (1e6, 1e-6), (-1e12, 1e-2), (0, 1e-80), (0, 1e80)]


@pytest.mark.skipif(
    "OPTREWARD_REFERENCE" not in os.environ, reason="OPTREWARD_REFERENCE is not set"
)
def test_a_log_of_predpreygrass_gives_its_known_statistics():
    folder = Path(os.environ["OPTREWARD_REFERENCE"], "lineage")
    known, found = json.loads((folder / "expected.json").read_text()), summary_of("analyze", folder)
    assert (found["lifetimes"], found["censored"]) == (known["lifetimes"], known["censored"])
    assert found["channels"] == {name: close(each) for name, each in known["channels"].items()}


@given(st.sampled_from(SCALES), st.sets(st.integers(1, 199)), st.integers(0, 99))
def test_any_split_into_batches_equals_numpy_on_the_whole(scale, cuts, seed):
    log = made_up(200, seed, *scale)
    rate = log["offspring_count"] / log["lifespan"].clip(lower=1)
    values = np.vstack([log[WEIGHTS].T, log["offspring_count"], rate])
    parts = [Moments.of(each[:-1], each[-1:]) for each in np.split(values, sorted(cuts), axis=1)]
    assert statistics(merged(*parts), 7) == close(expected(log))


@pytest.mark.parametrize("scale", SCALES[:2])
@pytest.mark.parametrize(("cuts", "block"), [([], 1 << 21), ([1, 2, 150], 1000), ([0, 299], 333)])
def test_any_split_into_files_equals_numpy_on_the_whole(scale, cuts, block, monkeypatch):
    monkeypatch.setattr(csv_logs, "BLOCK", block)
    monkeypatch.setattr(tally, "ROWS", 7)
    log = made_up(300, 1, *scale)
    for number, rows in enumerate(np.split(np.arange(300), cuts)):
        saved(log.iloc[rows], f"logs/{number}.csv{'.gz' * (number % 2)}")
    summary = optreward.analyse("logs").summary
    assert (summary["lifetimes"], summary["censored"]) == (300, 5)
    assert as_array(summary["channels"]) == close(expected(log))
    best = log.sort_values(["offspring_count", "agent_id"], ascending=[False, True])[:10]
    assert [row["id"] for row in summary["champions"]] == best["agent_id"].tolist()
    assert optreward.analyse("logs", workers=1).summary == summary


def test_censored_lifetimes_can_be_left_out():
    log = made_up()
    summary = optreward.analyse(saved(log), censored="exclude").summary
    assert (summary["lifetimes"], summary["censored"], summary["censoring"]) == (55, 5, "exclude")
    assert as_array(summary["channels"]) == close(expected(log[:55]))


@pytest.mark.parametrize(("stretch", "width"), [(None, 500), (1300, 1300)])
def test_each_log_and_each_stretch_has_its_own_statistics(stretch, width):
    logs = [made_up(2000, seed) for seed in range(2)]
    logs[1] = logs[1].query("death_step < 900")  # So it is first tallied in narrower stretches.
    paths = [saved(log, f"{number}.csv") for number, log in enumerate(logs)]
    summary = optreward.analyse(paths, stretch=stretch).summary
    for log, found in zip(logs, summary["by_log"], strict=True):
        assert as_array(found["channels"]) == close(expected(log))
    both = pd.concat(logs)
    stretches = both.groupby((both["death_step"] - 1).clip(lower=0) // width)
    for (number, rows), found in zip(stretches, summary["by_stretch"], strict=True):
        assert (found["until"], found["lifetimes"]) == ((number + 1) * width, len(rows))
        assert as_array(found["channels"]) == close(expected(rows))


def test_intervals_come_from_logs_and_cover_the_truth():
    """Each log has a slope of its own, so intervals from rows would be far too narrow."""
    generator, covered = np.random.default_rng(0), 0
    for _ in range(300):
        parts = []
        for slope in generator.normal(1, 0.5, 12):
            weight, noise = generator.normal(size=(2, 200))
            moments = Moments.of(weight[None], np.array([slope * weight + noise, noise]))
            parts.append({"": moments})
        _, low, high = jackknife(parts, lambda moments: statistics(moments, 1))
        covered += low[0, 3] < 1 < high[0, 3]
    assert abs(covered - 285) < 3.5 * np.sqrt(300 * 0.95 * 0.05)


def test_intervals_cover_the_truth_where_the_few_worlds_that_last_have_most_lifetimes():
    generator, covered = np.random.default_rng(0), 0
    truth = (0.3 * 600 * 3 + 0.7 * 20 * 1) / (0.3 * 600 + 0.7 * 20)
    for _ in range(200):
        parts = []
        for lasts in generator.random(20) < 0.3:
            weight = generator.exponential(
                3 * generator.gamma(4, 1 / 4) if lasts else 1, 600 if lasts else 20
            )
            parts.append({"": Moments.of(weight[None], generator.normal(size=(2, len(weight))))})
        _, low, high = jackknife(parts, lambda moments: statistics(moments, 1))
        covered += low[0, 0] < truth < high[0, 0]
    assert covered >= 0.93 * 200


def test_one_log_has_no_intervals():
    intervals = optreward.analyse(saved(made_up())).summary["intervals"]
    assert intervals["in_tree"]["corr_rate"] == {"low": None, "high": None}


def test_a_constant_channel_is_null_with_the_reason_and_spoils_no_other():
    log = made_up().assign(eval_weight_4=0.1)
    channels = optreward.analyse(saved(log)).summary["channels"]
    assert channels.pop("in_tree") == {
        "mean_abs_weight": close(0.1),
        **dict.fromkeys(["corr_offspring", "corr_rate", "ols_offspring", "ols_rate"]),
        "reason": "the weight is constant",
    }
    others = log[WEIGHTS].drop(columns="eval_weight_4")
    assert as_array(channels) == close(by_numpy(others, log["offspring_count"], log["lifespan"]))


def test_collinear_channels_have_correlations_but_no_coefficients():
    log = made_up().eval("eval_weight_1 = 2 * eval_weight_0")
    channels = optreward.analyse(saved(log)).summary["channels"]
    assert channels["visual_S"]["corr_rate"] == close(channels["visual_N"]["corr_rate"])
    assert [name for name in CHANNELS if channels[name]["ols_rate"] is None] == CHANNELS[:2]
    assert "collinear" in channels["visual_N"]["reason"]


def test_without_offspring_only_the_weights_have_a_size():
    channel = optreward.analyse(saved(made_up().assign(offspring_count=0))).summary["channels"]
    assert channel["in_tree"]["corr_offspring"] is None
    assert "offspring are constant" in channel["in_tree"]["reason"]


def test_a_log_may_have_no_lifetimes_left():
    summary = optreward.analyse(saved(made_up()[-5:]), censored="exclude").summary
    assert (summary["lifetimes"], summary["censored"]) == (0, 5)
    assert summary["channels"]["in_tree"]["reason"] == "there are no lifetimes"


def test_drift_tells_a_selected_gene_from_the_neutral_one():
    shifts = []
    for seed in range(6):
        log = made_up(400, seed)
        log["generation"] = (log["death_step"] > 1500).astype(int)
        log["eval_weight_5"] += 2 * log["generation"]
        last, founders = log.query("death_step > 3000"), log.query("generation == 0")
        shifts.append((last.mean() - founders.mean())[["eval_weight_5", "eval_bias"]])
        saved(log, f"logs/{seed}.csv")
    drift = optreward.analyse("logs", stretch=3000).table("drift").set_index("gene")
    selected, neutral = np.transpose(shifts)
    interval = stats.ttest_rel(abs(selected), abs(neutral)).confidence_interval()
    assert drift["shift"]["health_norm"] == close(selected.mean())
    ends = drift.filter(regex="distance_beyond_neutral_")
    low, high = ends.loc["health_norm"]
    assert low <= interval.low and interval.high <= high
    assert high - low < 1.5 * (interval.high - interval.low)
    assert ends.index[ends.iloc[:, 0] > 0].tolist() == ["health_norm"]
