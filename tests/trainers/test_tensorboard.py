"""An unedited script: an item of its command for each term, and results from its event files."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from tensorboard.summary import Writer

import optreward
from optreward.trainers.event_files import EventFiles
from optreward.trainers.life import Life, TrainingOutcome
from optreward.trainers.placeholders import filled
from tests.cli.in_process import command
from tests.support import unix

SCRIPT = """
import hydra
from tensorboard.summary import Writer

@hydra.main(config_path=".", config_name="config", version_base=None)
def main(config):
    writer = Writer(config.log_dir + "/PPO_1")
    for step in range(1, 11):
        writer.add_scalar("eval/success", config.weights.track * step, 100 * step)
        writer.add_scalar("eval/energy", -1e5 * config.weights.torques, 100 * step)
    writer.close()
    print("Done training.")

main()
"""


def write_script():
    Path("train.py").write_text(SCRIPT)
    Path("config.yaml").write_text("log_dir: logs\nweights: {track: 0, torques: 0}\n")
    Path("spec.toml").write_text(
        f"[trainer]\ncommand = [{sys.executable!r}, 'train.py', 'log_dir={{folder}}', "
        "'hydra.run.dir={folder}', 'weights.{term}={value}']\n"
        "baseline = { track = 2, torques = -3e-5 }\n"
        "tensorboard = { fitness = 'eval/success', energy = 'eval/energy' }\n"
    )


def log(folder, **series):
    writer = Writer(str(folder))
    for tag, values in series.items():
        for step, value in enumerate(values):
            writer.add_scalar(tag, value, step)
    writer.close()


def read(**tags):
    life = Life.planned({"reward": {}, "learner": {}}, 0, 10)
    return EventFiles(Path.cwd(), tags).completed(TrainingOutcome(), life)


def test_an_item_is_repeated_for_each_term():
    words = filled(["x", "w.{term}={value}", "{rate}"], {"a": 1.0, "b": -1e-7}, {"rate": 3}, {})
    assert words == ["x", "w.a=1.0", "w.b=-0.0000001", "3"]


@pytest.mark.parametrize(("points", "mean"), [(1, 0), (9, 8), (10, 8.5), (100, 97)])
def test_a_result_is_the_mean_of_the_last_fifth_and_of_at_most_five(points, mean):
    log("deep/down", success=range(points))
    outcome = read(fitness="success")
    assert outcome.fitness == mean
    assert len(outcome.curve) == points


def test_a_last_point_that_is_nan_fails_the_training():
    log(".", success=[1, 2, float("nan")])
    assert "nan" in read(fitness="success").failure


def test_a_tag_in_two_subfolders_must_name_one():
    log("train", success=[1])
    log("eval", success=[2])
    with pytest.raises(optreward.InputError, match="eval/success, train/success"):
        read(fitness="success")
    assert read(fitness="eval/success").fitness == 2


@unix
def test_a_hydra_script_is_searched_and_its_winner_can_be_pasted():
    write_script()
    settings = {"search.total_lifetimes": 4, "search.confirm": 1}
    run = optreward.search("spec.toml", settings=settings, out="run")
    baseline = run.summary["baseline"]
    assert baseline["fitness"]["mean"] == 19
    assert baseline["measures"]["energy"]["mean"] == 3
    assert list(run.curves["step"][:10]) == list(range(100, 1001, 100))

    (file,) = optreward.export(run, "arguments", out="exported")
    assert "weights.torques=" in Path("run/report.html").read_text()
    subprocess.run(shlex.split(file.read_text()), check=True)
    again = EventFiles(run.folder / "winner", {"fitness": "eval/success"})
    life = Life.planned(run.best, 0, 10)
    assert again.completed(TrainingOutcome(), life).fitness == run.best["fitness"]["mean"]


@unix
def test_a_missing_tag_lists_those_that_exist():
    write_script()
    tags = "trainer.tensorboard={fitness='eval/sucess'}"
    done = command("search", "spec.toml", "--workers", "1", "--set", tags)
    assert done.returncode == 2
    assert "The tags are: eval/energy, eval/success." in " ".join(done.stderr.split())
