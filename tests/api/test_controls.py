"""The controls that a winner has to beat, and the headline when it does not."""

import re
import shlex
from pathlib import Path

import pytest

import optreward
from tests.support import SMALL, command

CORRIDOR = """
from optreward import Domain, Outcome

class Corridor(Domain):
    "No term is paid on every step, and only an optimist gets to the end."
    actions, terms, events = ("back", "on"), ("end", "wall"), ("end",)
    fitness = fitness_reward = {"end": 1}
    defaults = {"lifetime": {"steps": 3000}, "learner": {"q_noise": 0}}

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        if action == "back":
            yield Outcome(1, max(0, state - 1), term={"wall": state == 0})
        else:
            yield Outcome(1, (state + 1) % 9, ["end"] * (state == 8), {"end": state == 8})
"""


@pytest.fixture
def spec():
    Path("corridor.py").write_text(CORRIDOR)
    Path("corridor.toml").write_text(
        "domain.name = 'corridor.py:Corridor'\nreward.values = [0, 1]\nsearch.confirm = 60\n"
    )
    return "corridor.toml"


def test_terms_that_cannot_pay_a_constant_get_a_shifted_control_that_can_be_used(spec):
    run = optreward.search(spec)
    shifted = run.summary["shifted"]
    assert shifted["reward"] == {"end": 1, "wall": 0} and shifted["learner"]["reward_shift"] < 0
    assert run.summary["baseline"]["learner"]["reward_shift"] == 0
    assert shifted["fitness"]["low"] > 200 > 10 * run.summary["best"]["fitness"]["high"]
    steps = optreward.history(run, "shifted")
    assert steps["reward"].min() == pytest.approx(shifted["learner"]["reward_shift"])
    assert (
        steps["fitness"].sum() == run.lifetimes.query("candidate == 'shifted'")["fitness"].iloc[0]
    )
    again = optreward.evaluate(spec, run.finalists).candidates["mean"]
    assert again[1] > 200 > 10 * again[2]
    assert "reward_shift" not in optreward.evaluate(spec, run).summary["candidates"][0]["learner"]


def test_the_headline_says_that_a_control_won_and_its_advice_works(spec):
    said = " ".join(command("search", spec, "--out", "run").stdout.split())
    beaten = "A control beat the best reward that the search found: shifted"
    assert beaten in said and "ties with a control: baseline" in said
    assert beaten in Path("run/report.html").read_text("utf-8").partition("<table>")[0]
    advice = shlex.split(re.search("--set '.*?'", said)[0])
    assert "A control beat" not in command("search", spec, *advice, "--out", "again").stdout
    assert optreward.load("again").summary["best"]["fitness"]["low"] > 200


def test_a_winner_that_beats_every_control_has_no_such_headline():
    grid = {"reward.values": [-0.1, -0.05, 1], "search.confirm": 1200}
    run = optreward.search("hungry-thirsty", settings=SMALL | grid)
    assert all(gain["low"] > 0 for gain in run.summary["gain_over"].values())
    opening = (run.folder / "report.html").read_text("utf-8").partition("<h2>")[0]
    assert "mean fitness" in opening
    assert "a control" not in opening.lower()


def test_an_environment_left_out_may_be_past_the_limits(spec, caplog):
    endless = """
    def all_environments(self):
        return [9, 10**9]
"""
    Path("corridor.py").write_text(CORRIDOR.replace("% 9", "% environment") + endless)
    run = optreward.search(spec, settings={"domain.environments": [0]})
    assert run.summary["explanation"]["other_environments"] is None
    assert "not be tried outside domain.environments" in caplog.text
