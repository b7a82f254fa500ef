"""Logs from other simulators, and analyses of only a few worlds."""

import itertools

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward.analysis import csv_logs, survival
from tests.ecology.worlds import SMALL_RUN


def log(path="log.csv", weights=range(8), seed=0, **changes):
    generator, born = np.random.default_rng(seed), np.arange(40)
    columns = {"agent_id": born, "generation": born // 9, "born_step": born, "death_step": born + 5}
    columns |= {"lifespan": 5, "offspring_count": born % 4, "censored": False}
    genes = [*(f"eval_weight_{name}" for name in weights), "eval_bias"]
    columns |= {gene: generator.normal(size=40) * 5**seed for gene in genes}
    pd.DataFrame(columns | changes).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("numbered", [0, 30])
def test_an_id_is_only_a_name(numbered, monkeypatch):
    monkeypatch.setattr(csv_logs, "BLOCK", 2000)
    ids = [str(n) if n < numbered else f"prey_{n}" for n in range(40)]
    run, plain = optreward.analyse(log("named.csv", agent_id=ids)), optreward.analyse(log())
    assert run.summary["lifetimes"] == 40
    assert run.channels["corr_offspring"].tolist() == pytest.approx(
        plain.channels["corr_offspring"].tolist()
    )
    assert {row["id"] for row in run.summary["champions"]} == set(ids[3::4])
    assert optreward.Lineage("named.csv").frame(["id"])["id"].tolist() == ids


def test_what_is_assumed_is_said_once_and_in_the_report(caplog):
    words = "names are assumed"
    optreward.analyse(log(weights="ab"))
    assert not caplog.text
    run = optreward.analyse([log(f"{seed}.csv", seed=seed) for seed in (1, 2)])
    assert caplog.text.count(words) == 1
    assert words in (run.folder / "report.html").read_text("utf-8")


def test_a_lifespan_may_count_both_ends_but_not_contradict_the_steps():
    assert optreward.analyse(log(lifespan=6)).summary["lifetimes"] == 40
    with pytest.raises(optreward.InputError, match=r"line 32: lifespan = 7, but .* is 5 steps"):
        optreward.analyse(log(lifespan=[5] * 30 + [7] * 10))


def test_no_interval_of_two_logs_leaves_the_range_of_its_quantity():
    run = optreward.analyse([log(f"{seed}.csv", seed=seed) for seed in (1, 2)])
    for table in (run.channels, run.table("by_stretch")):
        assert table["mean_abs_weight_low"].min() == 0
        assert table.filter(like="corr_").abs().max().max() == 1
    assert run.table("drift")["spread_low"].min() == 0


def test_a_test_and_its_interval_never_disagree():
    generator, small = np.random.default_rng(0), 0
    for sizes in itertools.product([3, 4, 5, 8, 12, 16] * 2, repeat=2):
        steps = [
            np.ceil(generator.exponential(mean, n)) for mean, n in zip((4, 20), sizes, strict=True)
        ]
        worlds = [
            pd.DataFrame({"steps": ends.clip(max=30), "extinct": ends <= 30}) for ends in steps
        ]
        found = survival.compare(*worlds)
        for name, null, test in (
            ("outlives", 0.5, "mann_whitney"),
            ("hazard_ratio", 1, "log_rank"),
        ):
            low, high, p = found[f"{name}_low"], found[f"{name}_high"], found[f"{test}_p"]
            assert np.isnan(low) or (low <= null <= high) == (p >= 0.05), found
            small += p < 0.05
    assert 50 < small < 250


def test_a_sweep_of_the_ecology_holds_its_runs_lineages():
    settings = {key: value for key, value in SMALL_RUN.items() if key != "domain.agent_upkeep"}
    run = optreward.sweep("ecology", {"domain.agent_upkeep": [0.2, 0.3]}, settings=settings)
    logged = sum(
        len(optreward.load(run.folder / name).lineage) for name in run.sweep["run"].unique()
    )
    found = optreward.analyse(run)
    assert found.summary["lifetimes"] == logged
    assert found.table("survival")["group"].str.contains("agent_upkeep=0.3").any()
