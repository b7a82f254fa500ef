import numpy as np
import pytest

import optreward
from tests.gambles import Goldmine, Lottery
from tests.support import KEY_AND_DOOR, TANGLE, study

SHORT = {"lifetime.steps": 3000}
CASES = {
    "hungry-thirsty": ("hungry-thirsty", {**SHORT, "domain.size": 4}),
    "tested": (
        "hungry-thirsty",
        {**SHORT, "lifetime.episode": 50, "lifetime.score": "test-episodes"},
    ),
    "phases": ("boxes-step", {**SHORT, "domain.food_from": 1000}),
    "tasks": ("office", {**SHORT, "lifetime.episode": 60}),
    "endings": (KEY_AND_DOOR, SHORT),
    "tangle": (TANGLE, SHORT),
    "lottery": (Lottery, {}),
    "goldmine": (Goldmine, {"domain.farms": 3}),
}


@pytest.mark.parametrize("name", CASES)
def test_the_range_holds_the_ceiling_and_every_lifetime_of_good_and_perverse_rewards(name):
    spec, settings = CASES[name]
    experiment = study(spec, settings)
    deal = experiment.deal("evaluate")
    assert deal.fitness_bounds.high @ deal.weights >= experiment.ceiling().value - 1e-6
    others = np.random.default_rng(0).uniform(-1, 1, (6, len(experiment.baseline)))
    rewards = np.vstack([experiment.baseline - 0.01, -experiment.baseline, others])
    lived = optreward.evaluate(spec, rewards, lifetimes=240, settings=settings).lifetimes
    low, high = (end[lived["environment"]] for end in deal.fitness_bounds)
    assert ((low <= lived["fitness"]) & (lived["fitness"] <= high)).all()


def test_the_range_is_near_the_ceiling_where_luck_evens_out_and_whole_where_it_does_not():
    hungry = study("hungry-thirsty")
    assert hungry.deal("").fitness_bounds.high.mean() < 1.35 * hungry.ceiling().value
    assert study(Lottery).deal("").fitness_bounds.high == [300]
