"""A world counts once, however often and in whatever form it is given."""

import shutil

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward.analysis import repeats
from tests.analysis.logs import WEIGHTS, close, expected, made_up, saved, statistics_of
from tests.ecology.worlds import SMALL_RUN

WORLDS = {**SMALL_RUN, "evolution.replicates": 3, "evolution.strategies": ["ERL", "L"]}


@pytest.fixture(scope="module")
def evolved(tmp_path_factory):
    return optreward.evolve(settings=WORLDS, out=tmp_path_factory.mktemp("evolved"))


def test_the_same_worlds_in_another_run_or_an_export_change_nothing(evolved):
    alone = optreward.analyse(evolved).summary
    shutil.copytree(evolved.folder, "copy")
    fewer = optreward.evolve(settings=WORLDS | {"evolution.replicates": 2})
    unlogged = optreward.evolve(settings=WORLDS | {"evolution.lineage": False})
    optreward.export(evolved, ["predpreygrass", "alife"], gzip=True, out="logs")
    for paths in ([evolved, "copy", fewer], [unlogged, evolved], ["logs", evolved]):
        assert optreward.analyse(paths).summary == alone
    assert len(optreward.Lineage(["logs", "copy", evolved]).logs) == 6


def test_of_a_world_at_two_lengths_the_longer_counts(evolved):
    half = WORLDS["evolution.steps"] // 2
    shorter = optreward.evolve(settings=WORLDS | {"evolution.steps": half})
    both, alone = (optreward.analyse(paths) for paths in ([shorter, evolved], evolved))
    for key in ("lifetimes", "survival", "selection"):
        assert both.summary[key] == alone.summary[key]
    assert both.table("selection_by_treatment")["treatment"].nunique() == 2
    assert both.table("shifts")["treatment"].nunique() == 4


def test_a_copy_of_a_file_may_be_sorted_rounded_or_taken_earlier():
    log = made_up(400).sort_values(["censored", "death_step"])
    other = made_up(400, seed=1)
    paths = [
        saved(log[:250], "earlier.csv"),
        saved(log, "log.csv"),
        saved(log.sort_values("offspring_count"), "sorted.csv", float_format="%.6f"),
        saved(other, "other.csv"),
    ]
    assert statistics_of(paths) == close(expected(pd.concat([log, other])))


def test_logs_that_part_late_or_differ_in_one_gene_are_no_copies():
    log = made_up(400).sort_values(["censored", "death_step"]).reset_index(drop=True)
    parted, shuffled = log.copy(), log.copy()
    parted.loc[390, "offspring_count"] += 1
    shuffled.loc[300:, WEIGHTS[0]] = np.roll(log[WEIGHTS[0]][300:], 1)
    paths = [saved(each, f"{at}.csv") for at, each in enumerate([log, parted, shuffled])]
    assert optreward.analyse(paths).summary["lifetimes"] == 1200


def test_a_copy_that_only_the_whole_pass_shows_is_refused(monkeypatch):
    monkeypatch.setattr(repeats, "HEAD", 1)
    monkeypatch.setattr("optreward.analysis.csv_logs.BLOCK", 2000)
    log = made_up()
    with pytest.raises(optreward.InputError, match=r"reversed\.csv has the same lives"):
        optreward.analyse([saved(log), saved(log[::-1], "reversed.csv")])
