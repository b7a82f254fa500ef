"""What a search tries, and how many lifetimes it draws, where the user wrote nothing."""

import numpy as np
import pytest

import optreward
from optreward import Domain, Outcome
from optreward.kinds.registry import resolve
from optreward.reports import wording
from optreward.workflows import explain
from tests.gambles import Lottery
from tests.support import SMALL

QUICK = {"search.lifetimes": 12, "search.confirm": 24, "search.explain": 0}


class Stairs(Domain):
    """Ten stairs lead to a bell, after which the agent is at the foot again."""

    actions = ("down", "up")
    terms = ("rest", "stair", "bell")
    events = ("bell",)
    fitness = fitness_reward = {"bell": 1}
    defaults = {"lifetime": {"steps": 2000}}

    unit: float = 1

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        if action == "down":
            yield Outcome(1, max(state - 1, 0), term={"rest": self.unit})
        elif state < 10:
            yield Outcome(1, state + 1, term={"stair": self.unit})
        else:
            yield Outcome(1, 0, ["bell"], "bell", terminal=True)


class Toll(Domain):
    """Working pays off, but the learner starts so hopeful that only a large reward convinces it."""

    actions = terms = ("idle", "work")
    events = ("work",)
    fitness = fitness_reward = {"work": 1}
    defaults = {
        "lifetime": {"steps": 200},
        "learner": {"gamma": 0, "q_init": 500, "alpha": 0.01, "epsilon": 0.01},
    }

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        yield Outcome(1, 0, ["work"] if action == "work" else [], action)


@pytest.mark.parametrize("method", ["race", "cma"])
def test_the_winner_is_the_same_in_any_unit(method):
    settings = QUICK | {"search.method": method}
    plain, tiny = (
        optreward.search(Stairs, settings=settings | {"domain.unit": unit}).best
        for unit in (1, 1e-5)
    )
    assert tiny["fitness"]["mean"] == pytest.approx(plain["fitness"]["mean"], rel=0.01)
    assert tiny["fitness"]["mean"] > 150
    if method == "race":
        assert tiny["reward"]["rest"] == pytest.approx(1e5 * plain["reward"]["rest"])


def test_a_list_for_one_term_leaves_the_others_in_their_units():
    settings = QUICK | {"domain.unit": 0.01, "reward.values.bell": [1, 2]}
    values = optreward.search(Stairs, settings=settings).record["spec"]["reward"]["values"]
    assert values["bell"] == [1, 2] and max(values["stair"]) == 100


def test_the_default_grid_grows_twice_at_most_and_its_spec_gives_the_same_again():
    run = optreward.search(Toll, settings=QUICK)
    assert run.best["reward"] == {"idle": -100, "work": 1}
    assert run.summary["grown"]["idle"][:3] == [-100, -10, -1]
    assert run.summary["searched"] == len(run.candidates.drop_duplicates(["idle", "work"]))
    assert run.summary["edges"]["idle"] == "low"
    again = optreward.search(run.folder / "spec.toml", settings={"domain.name": Toll})
    assert again.summary == run.summary


@pytest.mark.parametrize("written", [{"reward.values": [0, 1, 2]}, {"reward.bounds": [0, 2]}])
def test_a_range_of_the_users_own_never_grows_and_a_winner_on_its_edge_is_said_to_be(written):
    settings = (
        QUICK
        | written
        | {
            "learner.q_init": 2.5,
            "lifetime.steps": 1000,
            "search.lifetimes": 60,
            "reward.order": ["idle >= 0"],
        }
    )
    run = optreward.search(Toll, settings=settings | {"search.total_lifetimes": 8000})
    assert run.candidates["work"].max() <= 2 and not run.summary["grown"]
    assert run.summary["edges"] == {"work": "high"}
    assert "on the edge of the range" in (run.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("spec", "settings", "method"),
    [
        ("hungry-thirsty", {}, "race"),
        ("hungry-thirsty", {"reward.bounds": [-2, 2]}, "cma"),
        ("hungry-thirsty", {"reward.bounds.fed_thirsty": [0, 2]}, "cma"),
        ("hungry-thirsty", {"reward.bounds": [-2, 2], "search.risk": 0.1}, "race"),
        ("hungry-thirsty", {"reward.values": list(range(60))}, "genetic"),
        ("office", {"domain.tasks": "coffee", "reward.values": [0, 1]}, "race"),
        ({"domain": {"name": "office"}}, {}, "cma"),
        ({"domain": {"name": "hungry-thirsty"}}, {}, "exhaustive"),
        ({"domain": {"name": "hungry-thirsty"}}, {"reward.values": list(range(20))}, "race"),
        ({"domain": {"name": "hungry-thirsty"}}, {"search.budget": 10**9}, "race"),
    ],
)
def test_the_default_method_suits_what_was_written(spec, settings, method):
    assert resolve(spec, settings).search.method == method


def test_a_named_method_searches_whichever_key_was_written():
    def tried(settings):
        run = optreward.search(Stairs, settings=QUICK | settings)
        return run.candidates["stair"][: run.summary["searched"]]

    raced = tried({"search.method": "race", "reward.bounds": [2, 30]})
    assert (raced.min(), raced.max()) == (2, 30)
    assert set(tried({"search.method": "genetic", "reward.values": [2, 3, 7]})) == {2, 3, 7}


def test_a_search_between_bounds_starts_from_the_controls():
    settings = {**SMALL, "search.method": "bayes", "search.trials": 4, "search.confirm": 12}
    del settings["reward.values"]
    run = optreward.search("hungry-thirsty", settings=settings)
    tried = run.candidates[run.record["terms"]].to_numpy()
    for name in ("shifted", "baseline"):
        control = np.clip(list(run.summary[name]["reward"].values()), -1, 1)
        assert np.isclose(tried, control, atol=1e-3).all(axis=1).any()


def test_cheap_lifetimes_are_drawn_until_there_are_enough_unless_a_number_was_set():
    rewards = [{"coin": 1}, {"ticket": 1}]
    drawn, fixed = (optreward.evaluate(Lottery, rewards, lifetimes=n) for n in (None, 120))
    assert drawn.candidates["n"].tolist() == [2400, 2400]
    assert fixed.candidates["n"].tolist() == [120, 120]
    gap = fixed.summary["candidates"][1]["diagnosis"]["differences"][0]
    assert wording.is_undecided(gap) and "would decide" in wording.would_decide(gap)
    assert "is undecided" in (fixed.folder / "report.html").read_text("utf-8")
    assert drawn.lifetimes.query("lifetime < 120")["fitness"].tolist() == (
        fixed.lifetimes["fitness"].tolist()
    )
    clear = optreward.evaluate(Toll, [{"work": 5000}, {"work": 400}])
    assert clear.candidates["n"].tolist() == [120, 120]


class Tossing(Domain):
    """Whatever the agent does, it wins half of the time."""

    actions = ("heads", "tails")
    terms = ("win", *(f"call{state}" for state in range(23)))
    events = ("win",)
    fitness = fitness_reward = {"win": 1}

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        after, term = (state + 1) % 23, {f"call{state}": action == "heads"}
        both = [Outcome(0.5, after, ["win"], term | {"win": 1}), Outcome(0.5, after, term=term)]
        return both if action == "heads" else both[::-1]


def test_terms_that_matter_are_corrected_for_their_number(monkeypatch):
    """At this level, one term in five would be said to matter if it were tested alone."""
    monkeypatch.setattr(explain, "LEVEL", 0.6)
    settings = {"lifetime.steps": 300, "search.lifetimes": 12}
    settings |= {"search.method": "cma", "search.generations": 2}
    runs = [optreward.search(Tossing, settings=settings | {"seed": seed}) for seed in range(12)]
    terms = [run.summary["explanation"]["terms"].values() for run in runs]
    assert sum(any(term["worth"]["mean"] > 0 for term in each) for each in terms) >= 6
    assert sum(any(term["matters"] for term in each) for each in terms) <= 3


def test_a_terms_loss_is_from_the_sample_of_the_winners_fitness():
    settings = {key: value for key, value in SMALL.items() if key != "search.confirm"}
    summary = optreward.search("hungry-thirsty", settings=settings).summary
    for term in summary["explanation"]["terms"].values():
        assert term["worth"]["n"] == summary["best"]["fitness"]["n"] >= 1200
        assert term["worth"]["mean"] <= summary["best"]["fitness"]["mean"]


def test_the_weighted_control_and_a_shown_spec_follow_the_units_too():
    settings = QUICK | {"domain.unit": 1e-4, "reward.formula": "bell + 500 * stair"}
    summary = optreward.search(Stairs, settings=settings | {"search.lifetimes": 36}).summary
    plain = optreward.search(Stairs, settings=QUICK).best["fitness"]["mean"]
    assert summary["weighted"]["fitness"]["mean"] > 0.98 * plain
    shown = optreward.show(Stairs, settings={"domain.unit": 1e-4})["value"]
    assert max(shown["reward.values"]["stair"]) == shown["reward.bounds"]["rest"][1] == 1e4
