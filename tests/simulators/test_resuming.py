"""A run of a user's Gymnasium environment resumes only while that is the same."""

import shutil
from pathlib import Path

import pytest

import optreward

ENVIRONMENT = """
import os, pathlib
import gymnasium, numpy as np
import physics

AT_IMPORT = float(pathlib.Path("at_import.txt").read_text())

class Tap(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, flow):
        level = float(pathlib.Path("../level.txt").read_text())
        self.pay = flow + level + AT_IMPORT + physics.leak() + int(os.environ.get("RAIN", 0))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, "f"), {}

    def step(self, action):
        return np.zeros(1, "f"), self.pay, False, False, {}

gymnasium.register("Tap-v0", Tap, kwargs={"flow": 1})
"""
SPEC = {
    "domain": {"name": "gymnasium:tap:Tap-v0"},
    "lifetime": {"steps": 100, "episode": 10, "score": "life"},
    "learner": {"name": "tile-q"},
}


@pytest.fixture(autouse=True)
def project(in_a_scratch_folder, monkeypatch):
    Path("level.txt").write_text("1")
    Path("project").mkdir()
    monkeypatch.chdir("project")
    Path("tap.py").write_text(ENVIRONMENT)
    Path("physics.py").write_text("def leak(): return 1")
    Path("at_import.txt").write_text("1")


def evaluate(out="run", **settings):
    return optreward.evaluate(SPEC, lifetimes=1, workers=1, out=out, settings=settings)


EDITS = [
    ("physics.py", "1", "physics.py changed"),
    ("tap.py", ": 1", "tap.py changed"),
    ("../level.txt", "1", r"\.\./level.txt changed"),
    ("at_import.txt", "1", "the environment gymnasium:tap:Tap-v0 changed"),
]


def edit(file, old):
    """Add 10 to what each step pays. Gives the file's text before."""
    before = Path(file).read_text()
    Path(file).write_text(before.replace(old, f"{old}1"))
    return before


def test_each_edit_is_named_and_may_be_vouched_for():
    """The cases share two runs, since each run starts a worker."""
    run = evaluate()
    assert run.candidates["mean"][0] == 400
    Path("notes.txt").write_text("This is never read.")
    Path("tap.py").write_text(f"# A comment.\n{ENVIRONMENT}")
    assert evaluate().summary == run.summary
    for number, (file, old, named) in enumerate(EDITS):
        out = shutil.copytree("run", f"run_{number}")
        before = edit(file, old)
        with pytest.raises(optreward.InputError, match=f"before .*{named}.*same_results"):
            evaluate(out)
        with pytest.raises(optreward.InputError, match=named):
            optreward.history(optreward.load(out))
        assert evaluate(out, same_results=True).summary == run.summary
        Path(file).write_text(before)
    for file, old, _ in EDITS:
        edit(file, old)
    assert evaluate("fresh").candidates["mean"][0] == 400 + 1000 * len(EDITS)


def test_what_no_file_shows_is_found_by_living_a_lifetime_again(monkeypatch):
    evaluate()
    monkeypatch.setenv("RAIN", "1")
    with pytest.raises(optreward.InputError, match="had the fitness 400, and now has 500"):
        evaluate()


def test_a_run_resumes_by_its_own_spec_from_another_folder(monkeypatch):
    Path("mine.py").write_text("def terms(before, action, after, info): return {'x': after[0]}")
    spec = SPEC | {"domain": {"name": "gymnasium:MountainCar-v0", "terms": "mine.py:terms"}}
    options = {"rewards": [{"own": 1}], "lifetimes": 1, "workers": 1}
    run = optreward.evaluate(spec, out="run", **options)
    monkeypatch.chdir("..")
    again = optreward.evaluate("project/run/spec.toml", out="project/run", **options)
    assert again.summary == run.summary
