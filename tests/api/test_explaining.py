import numpy as np
import pytest

import optreward
from optreward.planning import incentives
from optreward.planning.ceiling import ceiling
from tests.support import KEY_AND_DOOR, ROOT, SMALL, study


def test_a_term_that_matters_and_one_that_cannot_are_told_apart(tmp_path, caplog):
    source = (ROOT / "domains/key_and_door.py").read_text()
    (tmp_path / "mine.py").write_text(source.replace('"door", "pit")', '"door", "pit", "idle")'))
    values = {"move": [-0.01, 0.5], "key": [1], "door": [1], "pit": [-1], "idle": [3, 4, 5]}
    spec = {"domain": {"name": "mine.py:KeyAndDoor"}, "reward": {"values": values}}
    summary = optreward.search(spec, settings={"lifetime.steps": 4000}).summary
    why = summary["explanation"]
    assert "No step pays the term 'idle'" in caplog.text
    assert why["rivals"]["compared"] == 5
    assert [each["reward"]["idle"] for each in why["rivals"]["candidates"]] == [4, 5]
    assert why["terms"]["idle"]["worth"]["mean"] == 0
    assert why["terms"]["pit"]["worth"]["low"] > 0
    assert why["terms"]["pit"]["moved_to"] == summary["shifted"]["reward"]["pit"]


def test_a_maximum_of_noisy_means_is_shown_to_overstate():
    alike = {"reward.values": dict.fromkeys(["hungry_thirsty", "hungry_quenched"], (-0.1,))}
    alike["reward.values"] |= dict.fromkeys(
        ["fed_thirsty", "fed_quenched"], np.linspace(0.9, 1, 20)
    )
    settings = {**SMALL, **alike, "search.confirm": 2400, "search.explain": 0}
    summary = optreward.search("hungry-thirsty", settings=settings).summary
    excess = summary["explanation"]["overstatement"]
    assert excess["mean"] == excess["chosen"]["mean"] - summary["best"]["fitness"]["mean"]
    assert excess["low"] < excess["mean"] < excess["high"]
    assert excess["mean"] > 0


def test_carry_over_agrees_with_evaluating_the_winner_there():
    settings = {
        **SMALL,
        "domain.environments": [0, 3],
        "search.confirm": 600,
        "search.explain": 600,
    }
    run = optreward.search("hungry-thirsty", settings=settings)
    why = run.summary["explanation"]
    assert [each["environment"] for each in why["environments"]] == [0, 3]
    slower = next(each for each in why["settings"] if each["setting"] == "alpha")
    for claimed, change in (
        (why["other_environments"], {"domain.environments": [1, 2, *range(4, 12)]}),
        (slower, {"learner.alpha": slower["value"]}),
    ):
        there = optreward.evaluate(
            "hungry-thirsty", run, lifetimes=6000, settings=settings | change
        )
        width = claimed["best"]["high"] - claimed["best"]["low"]
        assert abs(claimed["best"]["mean"] - there.candidates["mean"][0]) < width
        assert abs(claimed["best"]["mean"] - run.summary["best"]["fitness"]["mean"]) > width
    assert "the search never saw" in (run.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("spec", "harmless", "perverse"),
    [
        ("hungry-thirsty", (-0.1, -0.1, 0.9, 0.9), (-1, 1, 0, 0)),
        (KEY_AND_DOOR, (0, 0, 5, 0), (0, 0, 0, 1)),
    ],
)
def test_the_optimal_policy_of_a_harmless_reward_is_as_fit_and_a_perverse_ones_is_not(
    spec, harmless, perverse
):
    made = study(spec)
    tables, life = made.tables, made.lifetime
    same, usual = incentives.compare(tables, life, tables.features @ harmless, tables.gains, 0.99)
    wrong, _ = incentives.compare(tables, life, tables.features @ perverse, tables.gains, 0.99)
    assert (same.fitness, same.departures) == (pytest.approx(usual.fitness), 0)
    assert 0.95 < usual.fitness / ceiling(tables, life).value <= 1 + 1e-9
    assert wrong.fitness < usual.fitness / 20
    assert wrong.departures > 0.1
