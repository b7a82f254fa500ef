"""Domains, simulators, trainers and rules say what their own names mean."""

import html

import pytest

import optreward
from tests.cli.in_process import command
from tests.planted import REWARDS, Corridor
from tests.support import ROOT

EXAMPLES = [ROOT / f"searches/{name}.toml" for name in ("drive", "key-and-door", "maze")]
EVERY_CHANNEL = {"domain.alarm_calls": True, "domain.rules": str(ROOT / "domains/sharing.py")}


@pytest.mark.parametrize(
    ("spec", "settings"),
    [
        *((spec, None) for spec in [*optreward.show().index, *EXAMPLES]),
        ("hungry-thirsty", {"reward.features": ["recency", "novelty", "surprise"]}),
        ("ecology", EVERY_CHANNEL),
    ],
    ids=str,
)
def test_all_that_is_built_in_explains_every_name(spec, settings):
    words = optreward.show(spec, settings=settings).attrs["meanings"]
    assert words.get("terms") or words.get("channels")
    assert [name for kind in words.values() for name in kind if not kind[name]] == []


def test_show_prints_meanings_in_a_spec_that_still_runs(tmp_path):
    printed = command("show", "hungry-thirsty").stdout
    assert "being hungry and thirsty" in printed and "drinking when thirsty" in printed
    (tmp_path / "mine.toml").write_text(printed)
    assert optreward.show("mine.toml")["value"].equals(optreward.show("hungry-thirsty")["value"])


class Explained(Corridor):
    meanings = {"goal": "reaching the\n<far> end.", "coins": "picking up a coin"}


def test_a_page_and_a_replay_use_a_domains_meanings_as_text():
    run = optreward.evaluate(Explained, {"farmer": REWARDS["farmer"]}, lifetimes=2)
    page = (run.folder / "report.html").read_text("utf-8")
    assert "<far>" not in page
    assert "pays for reaching the <far> end (goal = 1), and for coin (0.5)." in html.unescape(page)
    assert "They include picking up a coin" in optreward.replay(run).read_text("utf-8")


class Misspelt(Corridor):
    meanings = {"foward": "a step towards the goal"}


class Listed(Corridor):
    meanings = ["goal"]


def test_a_misspelt_name_is_pointed_out_and_a_wrong_type_is_refused(caplog):
    optreward.evaluate(Misspelt, lifetimes=1)
    assert "Did you mean 'forward'?" in caplog.text
    with pytest.raises(optreward.InputError, match="must give a phrase"):
        optreward.evaluate(Listed, lifetimes=1)


def walk(life):
    return life.reward["speed"]


def test_meanings_can_be_added_to_a_trainers_finished_run():
    spec = {"trainer": {"function": walk}, "reward": {"bounds": {"speed": [0, 1]}}}
    optreward.evaluate(spec, [[1]], lifetimes=2, workers=1, out="run")
    settings = {"trainer.meanings": {"speed": "moving fast"}}
    run = optreward.evaluate(spec, [[1]], lifetimes=2, workers=1, out="run", settings=settings)
    assert "pays for moving fast" in (run.folder / "report.html").read_text("utf-8")
    assert len(run.trainings) == 2
