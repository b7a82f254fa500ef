"""A trainer's reward as a formula: given, tuned, scheduled or bred."""

import sys
from pathlib import Path

import gymnasium
import pytest

import optreward
from optreward import InputError
from optreward.kinds.registry import resolve

TRAINER = """
import gymnasium, optreward

class Rail(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {"parts": {"pace": 2.0}, "cost/ctrl": 4.0, "visits": 7}

def fitness_of(paid):
    '''It is best, at 0, where the pay falls evenly from 3 towards 1.'''
    return -sum((x - 3 + 2 * at / len(paid)) ** 2 for at, x in enumerate(paid)) / len(paid)

def train(life):
    with open("calls.txt", "a") as calls:
        print(dict(life.reward), file=calls)
    envs = [optreward.Rewarded(Rail(), life.reward) for _ in range(2)]
    paid = [[env.step(0)[1] for env in envs][0] for _ in range(int(life.steps / 2))]
    if paid[0] > life.learner.get("limit", 1e99):
        raise OverflowError
    return {"fitness": fitness_of(paid), "first": paid[0], "last": paid[-1]}

def careless(life):
    return sum(life.reward.values())

def by_other_means(life):
    return len(life.formula)

def in_turns(life):
    for env in [optreward.Rewarded(Rail(), life.reward) for _ in range(2)]:
        for _ in range(int(life.steps / 2)):
            env.step(0)
    return 1

if __name__ == "__main__":
    import sys
    env = optreward.Rewarded(Rail(), sys.argv[1], steps=int(sys.argv[2]), copies=1)
    print(fitness_of([env.step(0)[1] for _ in range(int(sys.argv[2]))]))
"""

SCHEDULE = {"formula": "own + k * (1 - progress) * parts.pace", "constants": ["k"]}
SCHEDULE["bounds"] = {"k": [0, 2]}
EXPLAINED = {"search.explain": 1}
SUMS = {"bounds": {"own": [0, 3], "parts.pace": [0, 1]}}


def spec_of(reward, function="train", **trainer):
    Path("rail.py").write_text(TRAINER)
    if "command" not in trainer:
        trainer["function"] = f"rail.py:{function}"
    return {"trainer": trainer, "reward": dict(reward), "lifetime": {"steps": 20}}


def evaluate(spec, rewards=None, **options):
    return optreward.evaluate(spec, rewards, **{"lifetimes": 1, "workers": 1, **options})


def search(spec, total, **settings):
    effort = {"search.total_lifetimes": total, "search.confirm": 3, "search.lifetimes": 2}
    return optreward.search(spec, settings=effort | settings, workers=1, out="run")


def calls():
    return Path("calls.txt").read_text().splitlines()


def test_a_schedule_is_tuned_beats_its_baseline_resumes_and_is_paid_again_by_hand():
    spec = spec_of(SCHEDULE, baseline={"own": 2})
    run = search(spec, 100, **EXPLAINED)
    best = run.summary["best"]
    assert best["formula"] == SCHEDULE["formula"]
    assert best["reward"]["k"] == pytest.approx(1, abs=0.05)
    assert run.summary["baseline"]["formula"] == "2 * own"
    assert run.summary["gain_over"]["baseline"]["mean"] == pytest.approx(0.34, abs=0.01)
    assert run.summary["explanation"]["parts"][0]["part"] == "own"

    trainings = run.trainings
    tuned = trainings[trainings["formula"] == SCHEDULE["formula"]]
    assert tuned["first"].tolist() == pytest.approx((1 + 2 * tuned["k"]).tolist())
    assert tuned["last"].tolist() == pytest.approx((1 + 0.2 * tuned["k"]).tolist())
    assert trainings.loc[trainings["formula"] == "2 * own", "k"].isna().all()
    assert {"{}", str(best["reward"])} <= set(calls())
    page = optreward.report(run).read_text("utf-8")
    assert "<mi>parts.pace</mi>" in page
    assert "<dfn>progress</dfn>" in page

    trained = calls()
    assert search(spec, 100, **EXPLAINED).summary["best"] == best
    assert calls() == trained
    fitness = pytest.approx(best["fitness"]["mean"], rel=1e-12, abs=0)
    assert evaluate(spec, run).best["fitness"]["mean"] == fitness
    rail = {"__name__": "rail"}
    exec(TRAINER, rail)
    assert rail["train"](optreward.Life(run, steps=20))["fitness"] == fitness


def test_a_baseline_may_name_the_constants_and_has_its_own_learner_tuned():
    spec = spec_of(SCHEDULE, baseline={"k": 0.5}) | {"learner": {"unused": ["a", "b"]}}
    summary = search(spec, 30, **{"search.method": "exhaustive", "search.explain": 0}).summary
    assert summary["best"]["reward"] == {"k": 1}
    assert summary["baseline"]["reward"] == {"k": 0.5}
    assert evaluate(spec).best["reward"] == {"k": 0.5}


def test_formulas_and_sums_are_evaluated_side_by_side():
    spec = spec_of(SUMS, terms=["cost/ctrl", "visits"])
    rewards = {
        "schedule": "3 - progress * parts.pace",
        "spelt": "cost_ctrl + visits",
        "sum": {"own": 1, "parts.pace": 0.5},
    }
    run = evaluate(spec, rewards, out="run")
    trainings = run.trainings.set_index("formula")
    assert trainings["first"].to_dict() == {
        "3 - progress * parts.pace": 3,
        "cost_ctrl + visits": 11,
        "own + 0.5 * parts.pace": 2,
    }
    assert run.best["name"] == "schedule"
    assert run.best["fitness"]["mean"] == pytest.approx(0)
    env = optreward.Rewarded(gymnasium.make("CartPole-v1"), run, rare=["parts.pace"], copies=1)
    env.reset()
    assert env.step(0)[1] == 3


def test_program_breeds_formulas_beside_the_best_sum_and_blames_those_that_fail():
    spec = spec_of(SUMS, baseline={"own": 1}) | {"learner": {"limit": 3.5}}
    run = search(spec, 130, **{"search.method": "program"})
    summary = run.summary
    means = [summary[name]["fitness"]["mean"] for name in ("best", "weighted", "baseline")]
    assert means[0] >= means[1] > means[2]
    assert means[1] == pytest.approx(-0.33, abs=0.05)
    trainings = run.trainings
    assert trainings["formula"].str.contains("progress").any()
    assert not trainings["formula"].str.contains(r"\b(?:age|q|novelty)\b").any()
    assert summary["failed"] > 0
    assert summary["best"]["failed"] == 0
    assert "<math" in optreward.report(run).read_text("utf-8")


def test_a_command_is_told_the_formula_with_its_numbers():
    command = [sys.executable, "rail.py", "{formula}", "{steps}", "{seed}"]
    run = evaluate(spec_of(SCHEDULE, command=command), {"k": 1})
    assert run.best["fitness"]["mean"] == pytest.approx(0)
    run = evaluate(spec_of(SUMS, command=command), {"own": 2})
    assert run.best["fitness"]["mean"] == pytest.approx(-0.335)


def test_a_trainer_that_does_not_pay_its_formula_or_counts_too_few_steps_is_not_scored():
    with pytest.raises(InputError, match="never paid it"):
        evaluate(spec_of(SCHEDULE, "careless"), {"k": 1})
    with pytest.raises(InputError, match="counted only 10 of the lifetime's 20"):
        evaluate(spec_of(SCHEDULE, "in_turns"), {"k": 1})
    assert evaluate(spec_of({"formula": "2 * own"}, "by_other_means")).best["fitness"]["mean"] == 7


@pytest.mark.parametrize(
    ("reward", "trainer", "settings", "words"),
    [
        ({"formula": "own - q"}, {}, {}, "only a learner knows it"),
        (SUMS | {"formula": "own * progress"}, {}, {}, "'own' is none. Add it to reward.constants"),
        (SUMS | {"constants": ["own"]}, {}, {}, "Add reward.formula"),
        (SCHEDULE | {"constants": ["k", "j"]}, {}, {}, "'j' is not in reward.formula"),
        ({"formula": "seed * own", "constants": "seed"}, {}, {}, "can be named 'seed'"),
        (SCHEDULE, {"baseline": {"k": 1, "own": 1}}, {}, "either the formula's constants"),
        (SCHEDULE, {"command": ["sh", "{k}"]}, {}, r"has no \{formula\}"),
        (SUMS, {"command": ["sh", "{own}"]}, {"search.method": "program"}, r"no \{formula\}"),
        (SCHEDULE, {"terms": ["a/b", "a-b"]}, {}, "would spell both"),
        (SCHEDULE, {}, {"learner.formula": 1}, "name of a column"),
    ],
)
def test_a_spec_that_cannot_work_is_refused(reward, trainer, settings, words):
    with pytest.raises(InputError, match=words):
        resolve(spec_of(reward, **trainer), settings)


def test_one_range_may_serve_all_constants_and_there_is_a_usual_one():
    reward = {"formula": "a * own + b", "constants": ["a", "b"]}
    assert resolve(spec_of(reward)).space.bounds == [[-1, 1], [-1, 1]]
    space = resolve(spec_of(reward | {"bounds": [0, 2]}), {"reward.bounds.b": [1, 3]}).space
    assert space.bounds == [[0, 2], [1, 3]]


def test_program_needs_no_baseline():
    run = search(spec_of(SUMS), 30, **{"search.method": "program"})
    assert list(run.summary["gain_over"]) == ["weighted"]
    assert "There is no baseline" in optreward.report(run).read_text("utf-8")
