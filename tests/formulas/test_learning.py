"""What learners are paid under formulas, against plain twins and against equal rewards."""

import numpy as np
import pandas as pd
import pytest
from numba.core import event

import optreward
from optreward.problems.interface import Unit
from optreward.workflows.given import gather
from tests.formulas.twin import Formula
from tests.learners.twin import f32
from tests.learners.twin_learners import TWINS
from tests.simulators.drift import Drift, Glide
from tests.support import TANGLE, assert_parts_agree, study

EVERYTHING = (
    "x - a * abs(level - 2) + 0.3 * tanh(next_value - value) - 0.2 * average(good, 0.1)"
    " + (0.1 * previous(y + odd) if episode_step > 2 else age / 1000) + 0.01 * sqrt(visits)"
    " + 0.2 * recency * action_novelty - 0.1 * novelty * action_recency + 0.05 * min(surprise, 1)"
    " + 0.1 * clip(before(sin(level) + a * odd) - cos(level), -1, 1) + previous(before(level)) / 9"
)
WORLDS = {
    "one life": {"domain.ending": 0},
    "tested": {"lifetime.episode": 17, "lifetime.score": "test-episodes"},
    "final": {"lifetime.episode": 17, "lifetime.score": "final", "lifetime.tests": 4},
    "delayed": {"lifetime.episode": 17, "reward.delayed": True, "learner.reward_shift": 0.0},
}


def twin_paid_by(text, made, candidate):
    class PaidTwin(TWINS[made.learner.name]):
        whole = Formula(text)
        unsurprised = Formula(text)
        episode_step = 0

        def amounts_of(self, state, outcome):
            return {}

        def worth(self, seen):
            return self.values[seen] if hasattr(self, "values") else max(self.q[seen])

        def earn(self, move, value, later):
            outcome = move.outcome
            names = {
                **self.reward,
                **outcome.term,
                **self.domain.variables(outcome.state),
                **self.count_visit(move),
                "age": self.learned,
                "episode_step": self.episode_step,
                "good": outcome.events.count("good"),
                "q": value,
                "value": self.worth(move.seen),
                "next_value": 0 if outcome.terminal else self.worth(move.seen_next),
            }
            left = {**self.reward, **self.domain.variables(move.state)}
            unsurprised = self.unsurprised(names | {"surprise": 0}, move.learns, left)
            td_error = unsurprised + float(later) - float(value)
            self.episode_step = 0 if move.ends else self.episode_step + 1
            return f32(self.whole(names | {"surprise": abs(td_error)}, move.learns, left))

    return PaidTwin(made, candidate, "evaluate", 0)


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("learner", ["q-learning", "sarsa", "actor-critic"])
def test_a_history_equals_the_twins(learner, world):
    text = EVERYTHING if learner == "actor-critic" else EVERYTHING + " - 0.4 * q"
    settings = {
        **WORLDS[world],
        "learner.name": learner,
        "reward": {"formula": text, "constants": "a"},
    }
    made = study(TANGLE, settings)
    twin = twin_paid_by(text, made, made.space.with_settings(np.array([[0.125]]))[0])
    list(twin.live())
    known = pd.DataFrame(twin.rows)
    found = optreward.history(TANGLE, [0.125], settings=settings)
    assert found["action"].tolist() == known["action"].tolist()
    assert found["reward"].tolist() == pytest.approx(known["reward"].tolist(), abs=1e-5)
    run = optreward.evaluate(TANGLE, [0.125], lifetimes=1, settings=settings)
    (scored,) = run.summary["candidates"]
    assert scored["fitness"]["mean"] == twin.fitness
    counted = known["reward"][known["testing"] == (world in ("tested", "final"))].sum()
    counted /= max(1, made.lifetime.final_tests)
    assert sum(scored["diagnosis"]["earned"].values()) == pytest.approx(counted, abs=1e-3)


def fitness(spec, reward, **settings):
    return (
        optreward.evaluate(spec, reward, lifetimes=24, settings=settings)
        .lifetimes["fitness"]
        .tolist()
    )


@pytest.mark.parametrize("learner", ["q-learning", "sarsa", "ppo"])
def test_a_sum_of_terms_and_features_gives_the_same_as_a_formula(learner):
    weights = {"x": 0.7, "y": -0.3, "z": 0.1, "recency": 0.13, "novelty": -0.21, "surprise": 0.07}
    text = " + ".join(f"{weight} * {name}" for name, weight in weights.items())
    settings = {"learner.name": learner, "lifetime.steps": 3000}
    plain = fitness(TANGLE, weights, **settings, **{"reward.features": list(weights)[3:]})
    assert fitness(TANGLE, {"formula": text}, **settings) == plain
    assert fitness(TANGLE, {"formula": text.rpartition("+")[0]}, **settings) != plain


def test_surprise_counts_an_added_constant_however_it_is_spelt():
    settings = {"learner.reward_shift": -1, "lifetime.steps": 40}
    weighted, worked_out = (
        optreward.history(TANGLE, text, settings=settings)["reward"].tolist()
        for text in ("x + 0.5 * surprise", "x + surprise / 2")
    )
    assert worked_out == pytest.approx(weighted, abs=1e-5)


def test_a_prediction_error_is_a_faster_learner_with_a_shorter_horizon():
    """r + (r - q) at alpha and gamma is r at twice that alpha and half that gamma, doubled."""
    common = {"lifetime.steps": 1500, "learner.epsilon": 0.1}
    faster = fitness(
        "food-grid", {"formula": "food - 0.25 + (food - q)"}, **common, **{"learner.alpha": 0.75}
    )
    retuned = {"learner.alpha": 1.5, "learner.gamma": 0.495, "reward.formula": "food - 0.125"}
    assert np.mean(np.equal(faster, fitness("food-grid", None, **common, **retuned))) > 0.7
    assert (
        np.mean(np.equal(faster, fitness("food-grid", {"formula": "food - 0.125"}, **common))) < 0.2
    )


@pytest.mark.parametrize("learner", ["q-learning", "sarsa", "tile-q"])
def test_results_depend_neither_on_the_company_nor_on_pauses(learner):
    texts = [
        "x - a",
        "x + a * previous(y) - q / 9",
        "a * before(level) + x",
        "average(x, a) - age / 999",
    ]
    texts.append("x + a * novelty")
    made = study(
        TANGLE, {"learner.name": learner, "reward": {"formula": texts[0], "constants": "a"}}
    )
    made, rows, _ = gather(
        made, [{"formula": text, "a": a} for text in texts for a in (0.1, 0.6)], ()
    )
    whole = Unit(rows, "evaluate", range(19), detailed=True)
    expected = made.problem.run(whole, 10**12).arrays
    expected["amounts"] = np.nan_to_num(expected["amounts"])
    assert len(np.unique(expected["fitness"], axis=0)) == len(rows)
    parts = ([7, 2, 0, 3], range(3, 14), 700), ([3], range(18, 19), 50), ([4, 1], range(19), 10**9)
    assert_parts_agree(made.problem, whole, expected, *parts)


def test_a_lane_that_overflows_after_its_life_keeps_what_it_earned():
    """Tests differ in length, so some lanes go on stepping until the last life ends."""
    learner = {"alpha": 1, "gamma": 1, "reward_shift": 1e37}
    settings = {"learner": learner, "lifetime.steps": 100, "reward.formula": "x + value"}
    made = study(TANGLE, WORLDS["tested"] | settings)
    rows = made.space.with_settings(np.zeros((1, 0)))
    found = made.problem.run(Unit(rows, "evaluate", range(256), detailed=True), 10**12).arrays
    sound = ~np.isnan(found["fitness"])
    assert sound.sum() > 32 and not np.isnan(found["amounts"][sound][:, :2]).any()


def test_no_kernel_is_compiled_for_a_new_formula():
    fitness(TANGLE, {"a": "x - q", "b": "x"})
    with event.install_recorder("numba:compile") as compiled:
        fitness(TANGLE, {"a": EVERYTHING.replace(" a ", " 2 "), "b": "exp(level)"})
    assert not compiled.buffer


class Measured(Drift):
    def variables(self, state):
        return {"far": abs(state.place[0]), "old": state.age > 3}


class Whole(Drift):
    def variables(self, state):
        return {"far": abs(state.place[0]), "old": (state.age > 3) * 1.0}


@pytest.mark.parametrize(
    ("domain", "learner"),
    [
        (Measured, {"name": "tile-q"}),
        (Whole, {"name": "dqn", "n_envs": 3, "net_arch": [8]}),
        (Measured, {"name": "deep-ppo", "n_envs": 3, "n_steps": 10, "net_arch": [8]}),
    ],
)
def test_a_simulator_pays_its_formula_copy_by_copy(domain, learner):
    text = "own - far * old + wind * x - fall + previous(east) + average(y, 0.3) + episode_step"
    text += " + value"
    steps = optreward.history(domain, {"formula": text}, settings={"learner": learner})
    twins = {copy: Formula(text) for copy in steps["copy"].unique()}
    known = []
    for _, step in steps.iterrows():
        names = {"own": step["term_own"], "east": step["term_east"], "fall": step["fall"]}
        names |= dict(zip("xy", step["next_observation"], strict=False))
        names |= {"far": abs(step["term_east"]), "old": step["state_age"] >= 3, "value": 0}
        known.append(
            twins[step["copy"]](
                names | {"wind": step["state_wind"], "episode_step": step["state_age"]}
            )
        )
    learning = ~steps["testing"]
    value = steps["reward"] - known
    assert value[learning].tolist() == pytest.approx(steps["value"][learning].tolist(), abs=1e-4)
    assert value.abs().min() > 0
    run = optreward.evaluate(domain, {"formula": text}, lifetimes=1, settings={"learner": learner})
    earned = run.summary["candidates"][0]["diagnosis"]["earned"]
    assert sum(earned.values()) == pytest.approx(steps["reward"][~learning].sum() / 10, rel=1e-5)


@pytest.mark.parametrize("learner", ["tile-q", "dqn", "deep-ppo"])
def test_next_value_is_the_value_that_the_next_step_starts_from(learner):
    """A learner that does not learn keeps its values, so they can be compared across steps."""
    frozen = {"alpha": 0, "q_noise": 1} if learner == "tile-q" else {"learning_rate": 0}
    settings = {"learner": {"name": learner, **frozen}}
    paid = {
        text: optreward.history(Drift, {"formula": text}, settings=settings)
        for text in ("value", "next_value")
    }
    now, after = (steps["reward"].to_numpy() for steps in paid.values())
    terminated, truncated = (paid["value"][key].to_numpy() for key in ("terminated", "truncated"))
    goes_on = ~(terminated | truncated | (np.arange(len(now)) == 299))[:-1]
    assert after[:-1][goes_on] == pytest.approx(now[1:][goes_on], abs=1e-6)
    assert terminated.any()
    assert (after[terminated] == 0).all()
    assert after[truncated].all()


def test_a_sum_in_a_simulator_gives_the_same_as_a_formula():
    settings = {"learner.n_steps": 50, "learner.net_arch": [8]}
    assert fitness(Glide, {"formula": "own - 0.5 * east"}, **settings) == fitness(
        Glide, [1, -0.5], **settings
    )


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        (TANGLE, "x * level - previous(good) + episode_step"),
        (Drift, "own * x - previous(fall) + episode_step"),
    ],
)
def test_an_exported_environment_pays_the_formula(spec, text):
    env = optreward.as_gymnasium(spec, {"formula": text})
    plain = optreward.as_gymnasium(spec, {"formula": text.partition(" - ")[0]})
    assert env.reset(seed=3)[1] == plain.reset(seed=3)[1]
    before = 0
    age = 0
    for action in np.random.default_rng(0).integers(5, size=60):
        _, reward, *ends, info = env.step(action)
        assert reward == pytest.approx(plain.step(action)[1] - before + age)
        before = info["events"].get("good", info["events"].get("fall"))
        age += 1
        if any(ends):
            age = 0
            env.reset()
            plain.reset()
    with pytest.raises(optreward.InputError, match="reads 'value', which is the learner's own"):
        optreward.as_gymnasium(spec, {"formula": "value"})
