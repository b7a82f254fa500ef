import numpy as np
import pytest

import optreward
from optreward.problems.interface import Unit
from tests.learners.twin import Twin, step_by_step
from tests.support import KEY_AND_DOOR, PUBLISHED, TANGLE, assert_parts_agree, study

EPISODES = {"lifetime.episode": 37}
TESTED = {**EPISODES, "lifetime.score": "test-episodes"}
FINAL = {**EPISODES, "lifetime.score": "final", "lifetime.tests": 4}
FLAT = {"learner.q_noise": 0, "learner.q_init": 0.5, "learner.ties": ["first", "random"]}
SMALL_ROOMS = {"domain.size": 4, "domain.environments": [0, 7]}

CASES = {
    "hungry-thirsty": ("hungry-thirsty", SMALL_ROOMS),
    "slip and ties": ("hungry-thirsty", {**SMALL_ROOMS, **FLAT, "domain.slip": 0.2}),
    "departure": ("hungry-thirsty", {**SMALL_ROOMS, **TESTED, "reward.paid_on": "departure"}),
    "boxes": ("boxes-step", {**SMALL_ROOMS, "domain.food_from": 90, "learner.epsilon": [0.1, 1]}),
    "terminal states": (KEY_AND_DOOR, {**EPISODES, **FLAT}),
    "tangle": (TANGLE, {"learner.alpha": [0.1, 0.7]}),
    "tangle tested": (TANGLE, {**TESTED, **FLAT}),
    "tangle banded": (TANGLE, {**EPISODES, "domain.few_probabilities": True, "seed": 5}),
    "final tests": (TANGLE, {**FINAL, **FLAT}),
    "final tests in a phase of their own": (
        "boxes-step",
        {**SMALL_ROOMS, **FINAL, "domain.food_from": 300},
    ),
}


def candidates_of(made, count):
    rewards = np.random.default_rng(0).uniform(-1, 1, (count, len(made.space.terms)))
    return made.space.with_settings(rewards)


@pytest.mark.parametrize("case", CASES)
def test_the_kernel_equals_its_twin_after_every_step(case):
    spec, settings = CASES[case]
    made = study(spec, {**settings, "lifetime.steps": 300})
    tables = made.problem.backend.packed
    candidates = candidates_of(made, 2)
    for number in (0, 1):
        unit = Unit(candidates, "twin", range(number, number + 1), detailed=True)
        twins = [Twin(made, candidate, "twin", number) for candidate in candidates]
        lives = [twin.live() for twin in twins]
        for state in step_by_step(made.problem, unit):
            q = state["agents.q"].reshape(-1, tables.rows, tables.row_size)
            for lane, (twin, life) in enumerate(zip(twins, lives, strict=True)):
                if next(life, "over") != "over":
                    learned = q[lane, 1 : 1 + len(twin.q), : tables.actions]
                    assert np.array_equal(learned, list(twin.q.values())), (lane, twin.tick)
        arrays = made.problem.run(unit, 10**9).arrays
        for lane, (twin, life) in enumerate(zip(twins, lives, strict=True)):
            assert next(life, "over") == "over"
            result = {name: array[lane, 0] for name, array in arrays.items()}
            assert (result["fitness"], result["steps"]) == (twin.fitness, twin.tick)
            curve = [twin.curve_events[event] for event in made.domain.events]
            assert result["counts"].sum(axis=0).tolist() == curve
            tests = max(1, made.lifetime.final_tests)
            scored = [twin.events[event] / tests for event in made.domain.events]
            assert result["scored"].tolist() == scored
            greedy = np.argmax(list(twin.q.values()), axis=1)
            assert np.array_equal(result["policy"][: len(greedy)], greedy)


@pytest.mark.parametrize("case", CASES)
def test_every_packing_of_the_lanes_gives_the_same_bits(case):
    spec, settings = CASES[case]
    made = study(spec, {**settings, "lifetime.steps": 1500})
    whole = Unit(candidates_of(made, 37), "packing", range(3, 14), detailed=True)
    expected = made.problem.run(whole, 10**9).arrays
    assert len(np.unique(expected["counts"])) > 1
    parts = ([5], range(11), 10**9), (range(2, 35), range(4, 5), 999)
    assert_parts_agree(made.problem, whole, expected, *parts)


def test_a_continuation_may_be_run_twice():
    made = study("hungry-thirsty", {**SMALL_ROOMS, "lifetime.steps": 5000})
    unit = Unit(made.space.with_settings(np.array([PUBLISHED])), "twice", range(8))
    halfway = made.problem.run(unit, 20_000).continuation
    first, second = (made.problem.run(halfway, 10**9).arrays["fitness"] for _ in range(2))
    assert first.sum() > 0
    assert np.array_equal(first, second)


def test_final_tests_leave_the_life_before_them_as_it_was():
    results = {}
    for score in ("life", "final"):
        made = study(TANGLE, {**EPISODES, "lifetime.score": score, "lifetime.window": 3})
        unit = Unit(candidates_of(made, 3), "final", range(12), detailed=True)
        results[score] = made.problem.run(unit, 10**9).arrays
    for name in ("counts", "pace", "policy"):
        assert np.array_equal(results["life"][name], results["final"][name]), name
    tested_steps = results["final"]["steps"] - results["life"]["steps"]
    assert results["final"]["amounts"][..., -1] == pytest.approx(tested_steps / 10)


# Mean and sd of one lifetime, from an independent implementation of the same rules.
REFERENCE = {
    "hungry-thirsty": {
        (0, 0, 1, 1): (310, 1342),
        (-0.05, -0.01, 1, 0.5): (8172, 7003),
        (-0.05, -0.01, 0.5, 1): (7969, 6726),
        (-0.05, -0.05, 1, 1): (7164, 6522),
    },
    "boxes-constant": {
        (0, 0, 0, 1, 1): (120, 201),
        (-0.01, 0, 0.01, 1, 1): (610, 86),
        (-0.05, -0.05, -0.05, 1, 1): (607, 41),
    },
    "boxes-step": {
        (0, 0, 0, 1, 1): (54, 103),
        (-0.01, 0, 0.01, 1, 1): (338, 32),
        (-0.05, -0.05, -0.05, 1, 1): (288, 30),
    },
}


@pytest.mark.parametrize("preset", REFERENCE)
def test_the_reference_figures_are_met(preset):
    theirs = 12_000 if preset == "hungry-thirsty" else 6000
    mean, sd = np.array(list(REFERENCE[preset].values())).T
    ours = optreward.evaluate(preset, list(REFERENCE[preset]), lifetimes=3600).candidates
    error = np.hypot(sd / np.sqrt(theirs), (ours["high"] - ours["low"]) / 3.92)
    assert (abs(ours["mean"] - mean) < 3.5 * error + 0.5).all()  # 0.5: theirs are rounded
    assert np.allclose(ours["sd"][1:], sd[1:], rtol=0.1)
