import json
import subprocess
import sys
from pathlib import Path

import pytest

import optreward
from tests.support import OPTREWARD, summary_of, wait_for
from tests.trainers.hills import calls, evaluate, search, write

SAME = {"trainer.same_results": True}


def test_a_kill_and_another_processor_cost_no_finished_lifetime():
    write("time.sleep(0.02); return hill")
    words = ["search", "hill.toml", "--out", "run", "--workers", "1"]
    with subprocess.Popen([*OPTREWARD, *words], stderr=subprocess.DEVNULL) as driver:
        wait_for(lambda: len(calls()) > 24)
        driver.kill()
    older = {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4"}
    summary = summary_of(*words, env=older)
    assert len(calls()) - 1 <= len(set(calls())) == summary["lifetimes"]
    trained = calls()
    assert (search().summary, calls()) == (summary, trained)
    assert search(out="fresh").summary == summary


def test_a_raised_total_goes_on_from_what_was_trained():
    write()
    first = search().trainings.query("purpose == 'choose'")
    raised = search({"search.total_lifetimes": 70, "search.confirm": 6})
    assert len(calls()) == len(set(calls()))
    assert set(first["log"]) < set(raised.trainings["log"])
    fresh = search({"search.total_lifetimes": 70, "search.confirm": 6}, out="fresh")
    assert fresh.summary == raised.summary


def test_a_repeated_candidate_is_trained_once_and_a_damaged_record_again(caplog):
    write()
    run = evaluate([[0.5, 0], [0.5, 0]])
    assert (len(calls()), run.candidates["n"].tolist()) == (3, [3, 3])
    next(Path("run/parts").iterdir()).write_text("{")
    assert evaluate([[0.5, 0], [0.5, 0]]).summary == run.summary
    assert (len(calls()), "damaged" in caplog.text) == (4, True)


@pytest.mark.parametrize("file", ["train.py", "tools/lift.py", "data.txt", "listed.bin"])
def test_an_edit_is_noticed_without_training_unless_the_user_vouches_for_it(file):
    write("from tools import lift\nreturn hill + lift.BY + float(Path('data.txt').read_text()) + 1")
    Path("tools").mkdir()
    Path("config.json").write_text("{}")
    for name, text in {"tools/lift.py": "BY = 1", "data.txt": "1", "listed.bin": "1"}.items():
        Path(name).write_text(text)
    settings = {"trainer.files": ["*.bin", "**/*.json"]}
    summary = evaluate(None, settings).summary
    Path("train.py").write_text("# A comment.\n\n" + Path("train.py").read_text())
    assert evaluate(None, settings).summary == summary
    Path(file).write_text(Path(file).read_text().rstrip() + "0")
    with pytest.raises(optreward.InputError, match=f"before {file} changed.*same_results"):
        evaluate(None, settings)
    assert evaluate(None, settings | SAME).summary == summary
    assert evaluate(None, settings).summary == summary
    assert len(calls()) == 3
    assert "same_results = false" in Path("run/spec.toml").read_text()


def test_failures_are_results_too_until_the_user_asks_to_retry_them(monkeypatch):
    write("return hill / (a or 'MENDED' in os.environ)")
    rewards = [[0, 0], [1, 0]]
    assert evaluate(rewards).summary["failed"] == 3
    monkeypatch.setenv("MENDED", "")
    assert (evaluate(rewards).summary["failed"], len(calls())) == (3, 8)  # Two were retries.
    assert evaluate(rewards, {"trainer.retry_failed": True}).summary["failed"] == 0
    assert (evaluate(rewards).summary["failed"], len(calls())) == (0, 11)


def test_a_module_that_is_imported_late_from_outside_the_folder_is_watched(monkeypatch):
    Path("far.py").write_text("K = 1")
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    write("sys.path.append('..'); return __import__('far').K")
    evaluate()
    Path("../far.py").write_text("K = 20")
    with pytest.raises(optreward.InputError, match=r"before \.\./far\.py changed"):
        evaluate()


NOTEBOOK = """
import dataclasses, functools, json, sys
import gymnasium
import numpy as np
import optreward

@dataclasses.dataclass
class Config:
    lift: float = 1
    words: frozenset = frozenset("abcdef")
    twice = functools.cached_property(lambda self: 2 * self.lift)

class Room(gymnasium.Env):
    size = 7

gymnasium.register("Room-v0", Room)

CONFIG, TABLE = Config(), np.arange(3)

def train(life):
    print("trained", file=open("calls.txt", "a"))
    return life.reward["x"] + CONFIG.lift + TABLE.sum()

spec = {"trainer": {"function": train}, "reward": {"values": {"x": 1}}}
print(json.dumps(optreward.evaluate(spec, 2, lifetimes=2, out="run").summary))
"""


def test_a_function_from_a_cell_is_known_again_in_another_process_until_it_is_edited():
    def cell(name, source):
        Path(name).write_text(source)
        return subprocess.run([sys.executable, name], capture_output=True, text=True)

    first = cell("one.py", NOTEBOOK)
    assert json.loads(first.stdout)["candidates"][0]["fitness"]["mean"] == 6
    assert cell("two.py", "\n\n" + NOTEBOOK).stdout == first.stdout
    for old, new in [("Config(), ", "Config(2), ")]:
        assert "before the trainer changed" in cell("one.py", NOTEBOOK.replace(old, new)).stderr
    assert "Room-v0 changed" in cell("one.py", NOTEBOOK.replace("size = 7", "size = 8")).stderr
    assert len(calls()) == 2
