"""Our own run folders as logs: their statistics and ancestry, against plain pandas."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward import InputError
from optreward.ecology.settings import Ecology
from optreward.execution import scheduler
from tests.analysis.logs import as_array, by_numpy, close, statistics_of
from tests.ecology.worlds import SMALL_RUN
from tests.support import SMALL

WORLDS = {
    "learner.name": "reinforce",
    "domain.width": 50,
    "domain.height": 50,
    "evolution.strategies": ["ERL", "B"],
    "evolution.replicates": 3,
    "evolution.steps": 1500,
}
GENETIC = {**SMALL, "search.method": "genetic", "search.budget": 2e7, "search.explain": 0}


@pytest.fixture(scope="module")
def evolved(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scheduler, "UNIT_STEPS", 20_000)
        run = optreward.evolve(settings=WORLDS, out=tmp_path_factory.mktemp("evolved"))
    assert len(list(run.folder.glob("lineage/*/*"))) > 24
    assert 0 < run.replicates["extinct"].sum() < 6
    return run


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    return optreward.search("hungry-thirsty", settings=GENETIC, out=tmp_path_factory.mktemp("s"))


def test_an_evolve_run_gives_numpys_statistics(evolved):
    rows = evolved.lineage.query("strategy == 'ERL'")
    summary = optreward.analyse(evolved, strategy="erl").summary
    assert (summary["lifetimes"], summary["censored"]) == (len(rows), rows["died"].isna().sum())
    known = by_numpy(rows[Ecology().channels], rows["offspring"], rows["lifespan"])
    assert as_array(summary["channels"]) == close(known)


def test_a_genetic_search_is_a_log_of_generations(searched):
    rows, summary = searched.lineage, optreward.analyse(searched).summary
    lifespan = rows["died"].fillna(rows["born"].max()) - rows["born"]
    known = by_numpy(rows[list(summary["channels"])], rows["offspring"], lifespan.to_numpy(float))
    assert list(summary["channels"]) == list(searched.summary["best"]["reward"])
    assert as_array(summary["channels"]) == close(known)


def test_an_unfinished_run_is_taken_as_last_saved(evolved, caplog):
    shutil.copytree(evolved.folder, "running")
    for path in [Path("running/summary.json"), *Path("running").glob("*/*/end-*")]:
        path.unlink()
    assert optreward.analyse("running").summary == optreward.analyse(evolved).summary
    assert "unfinished" in caplog.text


def test_the_report_warns_of_unfinished_repeated_and_unlike_worlds(evolved):
    shutil.copytree(evolved.folder, "copy", ignore=shutil.ignore_patterns("summary.json"))
    other = optreward.evolve(settings={"evolution.steps": 20, "evolution.replicates": 1})
    run = optreward.analyse([evolved, "copy", other], strategy=["erl"], replicate=range(2))
    page = (run.folder / "report.html").read_text("utf-8")
    for words in (
        "copy is unfinished",
        "2 world(s) have the settings",
        "several treatments",
    ):
        assert words in page
    assert not optreward.analyse(evolved).record["cautions"]


def test_a_damaged_file_is_refused(evolved):
    shutil.copytree(evolved.folder, "damaged")
    path = min(Path("damaged").glob("lineage/ERL-1/*"))
    path.write_bytes(path.read_bytes()[::-1])
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        optreward.analyse("damaged")


def test_a_run_that_logged_nothing_still_has_survival():
    run = optreward.evolve(settings={**WORLDS, "evolution.lineage": False})
    summary = optreward.analyse(run).summary
    assert [row["group"] for row in summary["survival"]] == ["ERL", "B"]
    assert (summary["lifetimes"], summary["channels"]) == (0, {})
    with pytest.raises(InputError, match="logged no lineage"):
        optreward.Lineage(run)


def line_of(rows, agent, gene=None):
    line = [agent]
    while not pd.isna(rows["parent"][line[-1]]):
        donor = "mate" if gene and rows[f"{gene}_from_mate"][line[-1]] else "parent"
        line.append(int(rows[donor][line[-1]]))
    return line[::-1]


def histories(evolved, searched):
    for world, rows in evolved.lineage.groupby(["strategy", "replicate"], observed=True):
        log = optreward.Lineage(evolved, strategy=world[0], replicate=world[1])
        yield log, rows.set_index("id").to_dict()
    yield optreward.Lineage(searched), searched.lineage.set_index("id").to_dict()


def test_lines_of_descent_follow_parents_or_a_gene(evolved, searched):
    forked = 0
    for log, rows in histories(evolved, searched):
        for agent in (0, len(rows["born"]) // 2, len(rows["born"]) - 1):
            lines = {gene: line_of(rows, agent, gene) for gene in (None, log.channels[1])}
            forked += lines[None] != lines[log.channels[1]]
            for gene, line in lines.items():
                assert log.descent(agent, gene=gene)["id"].tolist() == line
        with pytest.raises(InputError, match="no individual"):
            log.descent(len(rows["born"]))
    assert forked


def test_ancestry_equals_following_every_line(evolved, searched):
    met = 0
    for log, rows in histories(evolved, searched):
        ancestors, founders = log.ancestry()
        born, died = (pd.Series(rows[key], dtype="Float64") for key in ("born", "died"))
        for found in ancestors.to_dict("records")[::3]:
            step = found["step"]
            alive = born.index[(born <= step) & (died.fillna(np.inf) > step)]
            lines = [line_of(rows, agent) for agent in alive]
            shares = founders[founders["step"] == step].set_index("founder")
            assert shares["descendants"].to_dict() == Counter(line[0] for line in lines)
            assert (found["alive"], shares["share"].sum()) == (len(alive), close(1))
            latest = max(set.intersection(*map(set, lines)), default=None)
            assert found["ancestor"] == latest
            if latest is not None:
                met += 1
                assert found["steps_back"] == step - born[latest]
    assert met


def test_the_reader_yields_only_the_chosen_columns_in_batches(evolved):
    lineage = optreward.Lineage(evolved.folder)
    batches = list(lineage.batches(["log", "parent", "bias"]))
    assert {tuple(batch) for batch in batches} == {("log", "parent", "bias")}
    assert len(batches) > len(lineage.logs) == 6
    parents = np.concatenate([batch["parent"] for batch in batches])
    assert parents.tolist() == evolved.lineage["parent"].fillna(-1).tolist()
    assert lineage.frame("bias")["bias"].equals(evolved.lineage["bias"])
    with pytest.raises(InputError, match="'offspring'"):
        lineage.batches(["ofspring"])
    with pytest.raises(InputError, match="numbered 0 to 5"):
        lineage.descent(1)


@pytest.mark.parametrize("gzip", [False, True])
def test_an_exported_lineage_reads_back_the_same(evolved, searched, gzip):
    for name, run in {"evolved": evolved, "searched": searched}.items():
        paths = optreward.export(run, "predpreygrass", gzip=gzip, out=name)
        assert statistics_of(paths) == close(statistics_of(run))
    with pytest.raises(InputError, match="--force"):
        optreward.export(searched, "predpreygrass", gzip=gzip, out="searched")


def test_the_alife_phylogeny_names_parent_and_mate(monkeypatch):
    monkeypatch.setattr(scheduler, "UNIT_STEPS", 1000)  # So its lineage is in several parts.
    run = optreward.evolve(settings=SMALL_RUN)
    assert len(list(run.folder.glob("lineage/ERL-0/*"))) > 2
    (path,) = optreward.export(run, "alife", strategy="ERL", replicate=0, out="out")
    found = pd.read_csv(path)
    rows = run.table("lineage", "ERL", 0)
    ancestors = ["[none]" if pd.isna(each) else f"[{each:.0f}]" for each in rows["parent"]]
    assert found["ancestor_list"].tolist() == ancestors
    assert found["mate"].fillna(-1).tolist() == rows["mate"].fillna(-1).tolist()
    assert found[["id", "origin_time"]].to_numpy().tolist() == rows[["id", "born"]].values.tolist()
    assert found["destruction_time"].tolist() == rows["died"].fillna(np.inf).tolist()
    assert rows["mate"].notna().any() and rows["died"].isna().any()
