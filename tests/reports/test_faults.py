"""Every report draws, and a fault in drawing never costs a run its result."""

import json
import random
from pathlib import Path

import pytest
from typer.testing import CliRunner

import optreward
from optreward.cli.commands import app
from optreward.reports import pages, svg, views
from optreward.reports.charts import Chart, ChartAxis
from tests.ecology.worlds import SMALL_RUN
from tests.reports import random_runs
from tests.support import ROOT, flags

BRIEF = {"lifetime.steps": 50, "search.lifetimes": 2}
CHOSEN = {"reward.values": [0, 1], "search.confirm": 2, "search.explain": 0}
COMMANDS = {
    "search": ["hungry-thirsty", *flags(BRIEF | CHOSEN)],
    "evaluate": ["hungry-thirsty", *flags(BRIEF)],
    "sweep": ["hungry-thirsty", "--command=evaluate", "--vary=seed=[0,1]", *flags(BRIEF)],
    "evolve": flags(SMALL_RUN),
    "contest": ["--reward=birth=1", "--reward=birth=-1", *flags(SMALL_RUN)],
    "analyse": ["tree.csv"],
    "reproduce": [
        *("ackley-littman-1991", "--part=reinforce"),
        *flags({"evolution.steps": 20, "evolution.replicates": 2}),
    ],
}


@pytest.mark.parametrize("maker", random_runs.MAKERS, ids=lambda maker: maker.__name__)
def test_every_report_draws_for_random_small_runs(maker, monkeypatch, tmp_path):
    for seed in range(2):
        (tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(tmp_path / str(seed))
        random_runs.draw_everything(maker(random.Random(seed)))


def test_every_axis_holds_random_values():
    generator = random.Random(0)
    for _ in range(500):
        x, y = (random_runs.spread(generator, [*random_runs.SIZES, 1e299, 1e308]) for _ in "xy")
        draws = [generator.random() for _ in range(generator.choice([1, 2, 20]))]
        chart = Chart("", ChartAxis(include=generator.choice([[], [0]])), ChartAxis())
        chart.add("dots", list(map(x, draws)), list(map(y, draws)), "black")
        drawn = svg.geometry(chart)
        assert drawn.x_ticks and drawn.y_ticks
        assert all(drawn.left <= place <= drawn.right for place, _ in drawn.x_ticks)
        assert "n" not in "".join(mark["path"] for mark in drawn.marks)  # nan or inf


@pytest.mark.parametrize("values", [[0, 0.01, 0.3], [0, 5e-324, 1], [5e-324, 1e-300, 1]])
def test_a_sweep_over_many_sizes_draws(values):
    vary = {"learner.epsilon": values}
    run = optreward.sweep("hungry-thirsty", vary, command="evaluate", settings=BRIEF)
    random_runs.draw_everything(run)


def test_a_trainers_huge_numbers_draw():
    def train(life):
        life.report(0, 1.7e308)
        life.report(1, life.seed % 2)
        return {"fitness": 0.3 if life.seed % 2 else 0.1 + 0.2, "loss": 1.7e308}

    spec = {"trainer": {"function": train}, "reward": {"bounds": {"a": [0, 1]}}}
    run = optreward.evaluate(spec, [[1]], lifetimes=4, workers=1)
    random_runs.draw_everything(run)
    assert "1.7e+308" in (run.folder / "report.html").read_text("utf-8")


def broken(*arguments):
    raise ZeroDivisionError("no \x1b room")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_prints_its_result_though_nothing_can_be_drawn(name, monkeypatch, drawing_faults):
    Path("tree.csv").write_text("id,ancestor_list,size\n0,[none],1\n1,[0],2\n")
    words = [name, *COMMANDS[name], "--out", "run"]
    monkeypatch.setattr(pages, "explained", broken)
    done = CliRunner().invoke(app, words)
    assert done.exit_code == 0 and done.stdout.endswith("Results: run\n"), done.output
    assert len(done.stdout.splitlines()) > 1 and not done.stdout.startswith("{")
    assert "ZeroDivisionError: no ? room (test_faults.py, line" in drawing_faults[-1]

    summary = optreward.load("run").summary
    assert json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout) == summary
    monkeypatch.setitem(views._VIEWS, name, views._VIEWS[name]._replace(brief=broken))
    done = CliRunner().invoke(app, words)
    assert json.loads(done.stdout.removesuffix("Results: run\n")) == summary
    assert drawing_faults[-1].startswith("The closing tables could not be drawn.")
    with pytest.raises(optreward.RunError, match=r"could not be drawn.*ZeroDivisionError"):
        optreward.report("run")
    drawing_faults.clear()


@pytest.mark.parametrize("fault", ["1 / 0", "exit()", "(({1}, 0), 'a set is no number')"])
def test_a_domains_own_drawing_may_fail_after_the_work(fault, drawing_faults):
    Path("mine.py").write_text(
        (ROOT / "domains/key_and_door.py").read_text()
        + "\nimport os\nclass Mine(KeyAndDoor):\n    def place(self, observation):\n"
        f"        return {fault} if os.path.exists('run/run.json') else None\n"
    )
    run = optreward.evaluate({"domain": {"name": "mine.py:Mine"}}, settings=BRIEF, out="run")
    assert run.summary["candidates"][0]["fitness"]["n"] == 2
    assert (run.folder / "report.html").is_file()
    assert drawing_faults.pop().startswith("The agents' policies could not be drawn.")
