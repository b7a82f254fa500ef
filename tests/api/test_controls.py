"""The controls that a winner has to beat, and the headline when it does not."""

import re
import shlex
from pathlib import Path

import pytest

import optreward
from optreward.reports.wording import number
from tests.support import SMALL, command, flags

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
    assert shifted["fitness"]["low"] > 200 > 5 * run.summary["baseline"]["fitness"]["high"]
    steps = optreward.history(run, "shifted")
    assert steps["reward"].min() == pytest.approx(shifted["learner"]["reward_shift"])
    assert (
        steps["fitness"].sum() == run.lifetimes.query("candidate == 'shifted'")["fitness"].iloc[0]
    )
    again = optreward.evaluate(spec, run.finalists).candidates["mean"]
    assert again[2] > 200 > 10 * again[3]
    assert optreward.evaluate(spec, run).best["learner"] == shifted["learner"]
    assert "reward_shift" not in optreward.evaluate(spec).best["learner"]


@pytest.mark.parametrize("method", ["exhaustive", "race", "cma", "genetic", "bayes"])
def test_a_control_that_beats_all_that_was_searched_is_the_winner(spec, method):
    effort = {"search.method": method, "search.total_lifetimes": 3000, "search.lifetimes": 12}
    run = optreward.search(
        spec, settings=effort | ({"search.trials": 20} if method == "bayes" else {})
    )
    summary = run.summary
    assert summary["winning_control"] == "shifted" and summary["best"] == summary["shifted"]
    assert summary["gain_over"]["shifted"] == {"mean": 0, "sd": 0, "n": 60, "low": 0, "high": 0}
    ranked = run.candidates.sort_values("rank")
    assert ranked["rank"].tolist() == list(range(1, len(ranked) + 1))
    assert ranked["reward_shift"].iloc[0] == summary["best"]["learner"]["reward_shift"]
    assert optreward.history(run)["fitness"].sum() == run.lifetimes["fitness"][0]


def test_the_headline_says_that_a_control_won_and_its_advice_works(spec):
    said = " ".join(command("search", spec, "--out", "run").stdout.split())
    won = "no reward that is better than a control, so the winner is shifted"
    assert won in said and " 0 to 0" not in said
    assert won in Path("run/report.html").read_text("utf-8").partition("<table>")[0]
    advice = shlex.split(re.search("--set 'learner.reward_shift.*?'", said)[0])
    assert command("search", spec, *advice, "--out", "again").returncode == 0
    again = optreward.load("again")
    assert len(again.candidates) == again.summary["searched"] and again.best["fitness"]["low"] > 200


def test_tuning_the_learner_is_said_to_gain_more_and_the_printed_command_searches_both():
    grid = {"reward.values": [-0.1, -0.05, 1], "search.confirm": 1200, "search.method": "race"}
    lines = command("search", "hungry-thirsty", *flags(SMALL | grid), "--out", "run").stdout
    first = optreward.load("run").summary
    assert first["gain_over"]["retuned"]["high"] < 0 < first["gain_over"]["shifted"]["low"]
    assert first["winning_control"] is None and "a control" not in lines
    assert "Tuning the learner gains more than the reward did." in lines
    (printed,) = re.findall("^optreward (search .*)", lines, re.M)
    assert command(*shlex.split(printed), "--out", "both").returncode == 0
    assert optreward.load("both").best["fitness"]["low"] > first["best"]["fitness"]["high"]
    retuned = optreward.history(optreward.load("run"), "retuned")["fitness"].sum()
    assert (
        retuned
        == optreward.load("run").lifetimes.query("candidate == 'retuned'")["fitness"].iloc[0]
    )


def test_unseen_environments_compare_every_finalist_on_the_terminal_too():
    settings = SMALL | {"domain.environments": [0, 3, 5]}
    said = " ".join(
        command("search", "hungry-thirsty", *flags(settings), "--out", "run").stdout.split()
    )
    run = optreward.load("run")
    unseen = run.summary["explanation"]["other_environments"]
    assert (
        list(unseen["gain_over"])
        == list(run.finalists.index[1:])
        == ["retuned", "shifted", "baseline"]
    )
    for name, gain in unseen["gain_over"].items():
        assert gain["mean"] == pytest.approx(unseen["best"]["mean"] - unseen[name]["mean"])
        assert f"{name} {number(unseen[name]['mean'])} (" in said.partition("never saw")[2]


def test_a_sweep_says_what_its_runs_say(spec):
    said = command("sweep", spec, "--vary", "lifetime.steps=[2000, 3000]", "--out", "swept").stdout
    won = "no better reward than the control shifted in every run"
    assert won in " ".join(said.split()) and won in Path("swept/report.html").read_text("utf-8")


def test_an_environment_left_out_may_be_past_the_limits(spec, caplog):
    endless = """
    def all_environments(self):
        return [9, 10**9]
"""
    Path("corridor.py").write_text(CORRIDOR.replace("% 9", "% environment") + endless)
    run = optreward.search(spec, settings={"domain.environments": [0]})
    assert run.summary["explanation"]["other_environments"] is None
    assert "not be tried outside domain.environments" in caplog.text
