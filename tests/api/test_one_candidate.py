"""How `history`, `policy` and `as_gymnasium` are told of a run's candidate."""

import pytest

import optreward
from optreward import InputError
from tests.trainers import hills


def test_an_evaluation_gives_its_best_or_any_entry_of_its_summary_and_by_default_its_first():
    short = {"lifetime.steps": 20_000, "domain.size": 4}
    run = optreward.evaluate(
        "hungry-thirsty", ["-meal", "meal - 0.01"], settings=short, lifetimes=8
    )
    loser, winner = run.summary["candidates"]
    assert run.best == winner
    first, second = (optreward.history(run, number) for number in (0, 1))
    assert not first.equals(second)
    for name, expected in ((None, first), (loser, first), ("best", second), (run.best, second)):
        assert optreward.history(run, name).equals(expected)
    with pytest.raises(InputError, match=r"no candidate.*best.*0 to 1"):
        optreward.history(run, winner | {"formula": "0"})


def test_a_trainer_and_the_ecology_are_each_told_what_they_have_instead():
    hills.write()
    for source in (optreward.evaluate("hill.toml", lifetimes=2), "hill.toml"):
        with pytest.raises(InputError, match=r"simulators\. A trainer's.*`curves`\.$"):
            optreward.history(source)
    with pytest.raises(InputError, match=r"simulators\. The ecology has"):
        optreward.policy("ecology")
