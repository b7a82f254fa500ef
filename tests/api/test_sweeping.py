import json
from pathlib import Path

import pytest

import optreward
from optreward import InputError
from tests.ecology.worlds import SMALL_RUN
from tests.support import PUBLISHED, SMALL, command, flags


def test_each_row_is_that_of_a_run_of_its_own_and_values_can_be_added():
    optreward.sweep("hungry-thirsty", {"domain.slip": [0.2]}, settings=SMALL, out="run")
    run = optreward.sweep("hungry-thirsty", {"domain.slip": [0, 0.2]}, settings=SMALL, out="run")
    alone = optreward.search("hungry-thirsty", settings={**SMALL, "domain.slip": 0.2}).finalists
    own = run.sweep[run.sweep["domain.slip"] == 0.2].set_index("candidate")
    assert own["fitness"].to_dict() == alone["mean"].to_dict()
    assert own["fed_quenched"].tolist() == alone["fed_quenched"].tolist()
    assert optreward.load(Path("run", own["run"].iloc[0])).record["attempts"][1]["simulated"] == 0
    names = {path.name for path in optreward.export(run)}
    assert {"comparison.tex", "sweep.csv", "fitness-by-domain-slip.svg"} <= names


def test_the_command_crosses_keys_of_any_kind():
    vary = [
        "--vary",
        "learner.ties=['first', 'random']",
        "--vary",
        "domain.environments=[[0], [1, 2]]",
    ]
    given = ["--reward", ",".join(map(str, PUBLISHED)), "--reward", "0,0,1,1"]
    done = command("sweep", "hungry-thirsty", *vary, *given, *flags(SMALL), "--out", "run")
    assert done.returncode == 0, done.stderr
    assert "4 runs of evaluate" in done.stdout
    rows = json.loads(Path("run/summary.json").read_text())["rows"]
    assert [row["domain.environments"] for row in rows[:4:2]] == [[0], [1, 2]]
    assert len({row["fitness"] for row in rows}) > 2
    assert Path("run/report.html").read_text("utf-8").count("<figure") == 2


def test_the_ecology_is_evolved():
    settings = {k: v for k, v in SMALL_RUN.items() if k != "domain.carnivores"}
    run = optreward.sweep("ecology", {"domain.carnivores": [0, 3]}, settings=settings)
    worlds = optreward.load(run.folder / "domain.carnivores=3").replicates
    means = (
        worlds.groupby("strategy", sort=False)["agent_steps"].mean() / settings["evolution.steps"]
    )
    assert run.sweep["agents"][-len(means) :].tolist() == pytest.approx(means.tolist())


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({}, "nothing to vary"),
        ({"domain.slip": 0.1}, "needs a list"),
        ({"domain.slip": [0, 2]}, "domain.slip = 2"),
        ({"domain.slp": [0]}, "Did you mean 'domain.slip'"),
        ({"domain.size": [4, 6]}, "both set and varied"),
        ({"seed": range(1001)}, "past the limit"),
    ],
)
def test_a_bad_case_is_refused_before_any_run(vary, message):
    with pytest.raises(InputError, match=message):
        optreward.sweep("hungry-thirsty", vary, settings=SMALL)
    assert not Path("runs").exists()


def test_a_wide_sweep_that_starts_at_0_is_drawn():
    vary = {"learner.epsilon": [0, 0.01, 0.3]}
    run = optreward.sweep("hungry-thirsty", vary, command="evaluate", settings=SMALL)
    assert "fitness by learner.epsilon" in (run.folder / "report.html").read_text("utf-8")
