import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import optreward
from optreward import InputError
from optreward.ecology import layout, replicates
from optreward.ecology.settings import Ecology
from optreward.execution import scheduler
from tests.cli.in_process import command
from tests.ecology.worlds import LIVELY, SMALL_RUN
from tests.support import OPTREWARD, flags, summary_of, unix, wait_for

RICH = {
    **SMALL_RUN,
    "evolution.strategies": ["ERL", "F"],
    "evolution.steps": 205,
    "evolution.frames": 40,
    "evolution.frames_every": 4,
    "domain.adaptive_carnivores": True,
}
TABLES = ("lineage", "carnivore_lineage", "series", "survivors", "frames", "replicates")


def evolve(out=None, base=RICH, workers=None, **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return optreward.evolve(settings={**base, **changes}, out=out, workers=workers)


def assert_same(run, other):
    assert run.summary == other.summary
    for table in TABLES:
        pd.testing.assert_frame_equal(run.table(table), other.table(table), check_exact=True)


def simulated(run):
    return run.record["attempts"][-1]["simulated"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return evolve(tmp_path_factory.mktemp("whole"), workers=1)


def shorten_units(monkeypatch):
    monkeypatch.setattr(scheduler, "UNIT_STEPS", 4000)
    for name in ("LOG_ROWS", "SAMPLES", "FRAME_BYTES"):
        monkeypatch.setattr(replicates, name, 3)


@pytest.fixture(scope="module")
def in_short_units(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        shorten_units(monkeypatch)
        return evolve(tmp_path_factory.mktemp("short"), workers=3)


@pytest.fixture
def copied(in_short_units):
    """A copy of that run, in the folder `run`."""
    return optreward.load(shutil.copytree(in_short_units.folder, "run"))


def test_results_do_not_depend_on_workers_units_or_buffers(whole, in_short_units):
    assert len(list(in_short_units.folder.glob("lineage/ERL-0/*"))) > 4
    assert_same(in_short_units, whole)


def test_results_do_not_depend_on_what_is_logged(whole):
    run = evolve(evolution__lineage=False, evolution__frames=0, evolution__series_every=7)
    assert run.summary == whole.summary
    pd.testing.assert_frame_equal(run.survivors, whole.survivors)
    with pytest.raises(InputError, match=r"needs evolution\.lineage"):
        run.table("lineage")


def test_results_do_not_depend_on_the_processor(whole):
    env = {"NUMBA_CPU_NAME": "generic"}
    assert summary_of("evolve", *flags(RICH), "--out", "run", env=env) == whole.summary
    assert_same(optreward.load("run"), whole)


def test_more_steps_and_replicates_extend_a_run(whole):
    first = evolve("run", evolution__steps=77, evolution__replicates=1)
    run = evolve("run")
    assert_same(run, whole)
    assert simulated(first) + simulated(run) == simulated(whole)
    assert simulated(evolve("run")) == 0


def test_fewer_steps_and_replicates_give_a_fresh_runs_result_and_lose_nothing(whole):
    evolve("run")
    fewer = {"evolution__steps": 77, "evolution__replicates": 1}
    assert_same(evolve("run", **fewer), evolve("fresh", **fewer))
    run = evolve("run")
    assert_same(run, whole)
    assert simulated(run) == 0


@pytest.mark.parametrize("table", ["lineage", "series", "states"])
@pytest.mark.parametrize("harm", ["damaged", "deleted"])
def test_a_damaged_or_missing_part_is_recomputed(whole, copied, caplog, table, harm):
    parts = sorted(copied.folder.glob(f"{table}/ERL-0/0*"))
    part = parts[len(parts) // 2]
    if harm == "damaged":
        part.write_bytes(part.read_bytes()[:-9])
    else:
        part.unlink()
    assert_same(evolve("run"), whole)
    assert (part.name in caplog.text) == (harm == "damaged")


@pytest.mark.parametrize(
    "table, files", [("lineage", "0*"), ("lineage", "end*"), ("series", "end*"), ("survivors", "*")]
)
def test_a_harmed_file_is_never_read_as_other_rows(whole, copied, table, files):
    run = copied
    part = min(run.folder.glob(f"{table}/ERL-0/{files}"))
    part.write_bytes(part.read_bytes().replace(b"ERL", b"ERM"))
    with pytest.raises(InputError, match="is damaged"):
        run.table(table)
    part.unlink()
    with pytest.raises(InputError, match="lacks"):
        run.table(table)
    assert_same(evolve("run"), whole)


def test_a_run_that_was_opened_before_an_extension_reads_nothing_more():
    short = evolve("run", evolution__steps=20)
    evolve("run")
    with pytest.raises(InputError, match="has been run again"):
        short.table("lineage")


def test_tables_are_chosen_by_name_and_world(whole):
    assert set(whole.table("series", "f", 1)[["strategy", "replicate"]].stack()) == {"F", 1}
    for words, *chosen in [
        ("Did you mean 'lineage'", "linage"),
        ("for each world", "replicates", "ERL"),
        ("replicates 0 to 1", "series", "ERL", 2),
    ]:
        with pytest.raises(InputError, match=words):
            whole.table(*chosen)


def test_weights_in_a_series_go_by_their_labels():
    weights = pd.Series({"energy_norm": 2.0, "visual_N": 1.0})
    run = evolve(evolution__steps=1, domain__founder_weights=weights)
    assert run.series.loc[0, ["visual_N", "energy_norm"]].tolist() == [1, 2]


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"evolution__frames_from": 9}, "no frame will be kept"),
        ({"domain__evaluation": False}, "paid nothing"),
        ({"domain__alarm_lure": 3}, "alarm_lure has no effect"),
        ({"domain__agent_breeds_at": 40}, "No agent can breed"),
        ({"evolution__strategies": "B", "domain__meal_reward": 1}, "rewards have no effect"),
    ],
)
def test_settings_without_effect_are_warned_of(caplog, changes, words):
    evolve(evolution__steps=1, **changes)
    assert words in caplog.text and len(caplog.records) == 1


@unix
@pytest.mark.parametrize("blow", ["SIGKILL", "SIGINT"])
def test_a_killed_run_resumes_within_a_replicate(blow):
    settings = {"evolution.replicates": 1, "evolution.steps": 80_000, "learner.name": "reinforce"}
    words = ["evolve", "ecology", *flags(settings), "--out", "run"]
    with subprocess.Popen([*OPTREWARD, *words], stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: list(Path("run").glob("states/*/*.npz")))
        process.send_signal(signal.Signals[blow])
        assert ("To resume" in process.communicate()[1]) == (blow == "SIGINT")
    assert not Path("run/summary.json").exists()
    run, unbroken = evolve("run", settings), evolve("unbroken", settings)
    assert 0 < simulated(run) < 80_000
    assert run.summary == unbroken.summary
    assert run.lineage.equals(unbroken.lineage) and run.series.equals(unbroken.series)


def test_frames_show_the_world_at_their_steps(whole):
    steps, frames = whole.frames("ERL", 0)
    assert steps.tolist() == list(range(0, 160, 4))
    assert frames.shape[1:] == (LIVELY["height"], LIVELY["width"])
    series = whole.table("series", "ERL", 0).set_index("step").loc[steps[::5]]
    for column, flag in {"agents": layout.AGENT, "plants": layout.PLANT}.items():
        assert np.count_nonzero(frames[::5] & flag, axis=(1, 2)).tolist() == list(series[column])
    later = evolve(evolution__frames_from=150, evolution__frames_every=2).frames("ERL", 0)
    assert later[0][1] == steps[-2] and (later[1][1] == frames[-2]).all()


def test_action_genes_are_logged_on_request(whole):
    assert "action_N_bias" not in whole.lineage and "action_N_bias" in whole.survivors
    lineage = evolve(evolution__action_genes=True).lineage
    assert {"action_N_bias", "action_W_in_tree_from_mate"} < set(lineage)
    assert lineage[list(whole.lineage)].equals(whole.lineage)


@pytest.mark.parametrize(
    "changes, column, words",
    [
        ({"agent_upkeep": 9}, "extinct", "extinct in 2 of 2 worlds, first at step 1"),
        ({"plant_least": 1000}, "full_steps", "world was full"),
        ({"agent_limit": 33}, "agent_limit_steps", "domain.agent_limit = 33"),
        ({}, "carnivore_limit_steps", "domain.carnivore_limit = 3"),
        ({"meal_reward": 3e38, "founder_weights": [3e38] * 7}, "diverged", "diverged"),
    ],
)
def test_extremes_are_results_that_the_summary_states(changes, column, words):
    settings = {**SMALL_RUN, **{f"domain.{key}": value for key, value in changes.items()}}
    done = command("evolve", *flags(settings), "--out", "run")
    run = optreward.load("run")
    assert all(world[column] for world in run.summary["replicates"])
    assert words in " ".join(done.stdout.split()) and words in Path("run/report.html").read_text()
    assert ("ERL 0 died out at step" in done.stderr) == run.summary["replicates"][0]["extinct"]
    for path in run.folder.rglob("*.parquet"):
        for values in pq.read_table(path).columns:
            if str(values.type) in ("float", "double"):
                assert np.isfinite(values.drop_null()).all()


def test_founders_come_from_an_earlier_runs_survivors_or_from_a_file(whole):
    genes = [name for name in whole.survivors if f"{name}_from_mate" in whole.survivors]
    brief = {**SMALL_RUN, "evolution.steps": 1, "evolution.action_genes": True}
    survivors = whole.table("survivors", "ERL")
    survivors.head(1).to_parquet("champion.parquet")
    for source, allowed in ((whole.folder, survivors), ("champion.parquet", survivors.head(1))):
        lineage = evolve(base=brief, domain__founders_from=source).lineage
        founders = set(map(tuple, lineage.loc[lineage["born"] == 0, genes].to_numpy()))
        assert founders <= set(map(tuple, allowed[genes].to_numpy()))
        assert len(founders) > min(len(allowed), 10) / 2
    for other in ({"learner__name": "crbp"}, {"domain__alarm_calls": True}):
        with pytest.raises(InputError, match="lack the gene"):
            evolve(base=brief, domain__founders_from=whole.folder, **other)


def test_founders_can_be_kept_apart_and_bring_only_their_weights(whole):
    brief = {**SMALL_RUN, "evolution.steps": 1, "evolution.action_genes": True}
    brief |= {"evolution.strategies": "L", "evolution.replicates": 3}
    weights = pd.DataFrame(dict.fromkeys([*Ecology().channels, "bias"], (1.0, 2.0, 3.0)))
    weights.assign(replicate=[7, 4, 7]).to_parquet("weights.parquet")
    run = evolve(base=brief, domain__founders_from="weights.parquet", domain__founders_apart=True)
    assert run.lineage.groupby("replicate")["bias"].agg(set).tolist() == [{1, 3}, {2}, {1, 3}]
    acting = [run.lineage.filter(like="action_") for run in (run, evolve(base=brief))]
    assert acting[0].size and acting[0].equals(acting[1])


def test_other_founders_are_another_run(whole):
    whole.survivors.head(2).to_parquet("genomes.parquet")
    evolve("run", domain__founders_from="genomes.parquet")
    whole.survivors.tail(2).to_parquet("genomes.parquet")
    with pytest.raises(InputError, match="founders_from is '2 genomes"):
        evolve("run", domain__founders_from="genomes.parquet")


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"domain.width": 10, "domain.height": 10}, "past the limit of 63 cells"),
        ({"domain.agents": 2001}, "domain.agent_limit"),
        ({"domain.width": 10**6}, "upper limit of 2,048"),
        ({"domain.agent_birth_cost": 25}, "agent_breeds_at"),
        ({"domain.founder_weights": [1, 2]}, "7 channels: visual_N"),
        ({"domain.founder_weights": {"health": 1}}, "Did you mean 'health_norm'"),
        ({"domain.founder_weights": [1, 2, 3, 4, 5, 6, "x"]}, "'x' is not allowed"),
        ({"domain.founders_from": "nowhere"}, "founders_from"),
        ({"domain.carnivors": 1}, "Did you mean 'domain.carnivores'"),
        ({"domain.steps": 1}, "or 'evolution.steps'"),
        ({"evolution.strategies": ["ERL", "X"]}, "one of ERL, E, L, F and B"),
        ({"reward.paid_on": "departure"}, "list of weights in a genome"),
        ({"lifetime.steps": 5}, "evolution.steps"),
        ({"learner.alpha": [0.1, 0.2]}, "one value"),
        ({"learner.name": "reinforce", "learner.alpha": 0.1}, "'q-learning', in the ecology"),
        ({"domain.name": "boxes"}, "evolve runs the ecology"),
    ],
)
def test_impossible_settings_are_refused_before_any_work(settings, words):
    with pytest.raises(InputError, match=words):
        optreward.evolve(settings=settings)
    assert not list(Path().iterdir())


def test_more_founders_than_cells_exits_2():
    done = command("evolve", "ecology", *flags({"domain.agents": 9999, "domain.agent_limit": 9999}))
    assert done.returncode == 2 and "limit of 9,412 cells" in done.stderr
