"""What every learner must do."""

import pickle

import numpy as np
import pytest

from optreward.core.problem import Unit
from optreward.learners.interface import learners
from tests.support import study


@pytest.fixture(params=learners())
def made(request):
    """Its terms: reaching the coffee, not reaching it, and the same for the office."""
    return study("office", {"domain.tasks": "coffee", "learner.name": request.param})


def unit_of(made, *rewards):
    return Unit(made.spec.space.with_settings(np.array(rewards, float)), "contract", range(24))


def test_it_learns_what_it_is_paid_for(made):
    unit = unit_of(made, (0.1, 0, 1, 0), (-2, 1, -2, 1))
    helped, misled = made.problem.run(unit, 10**9).arrays["fitness"].mean(axis=1)
    assert helped > 1000 + 10 * misled


def test_its_problem_travels_by_pickle_and_fills_its_blank(made):
    unit = unit_of(made, (0, 0, 1, 0))
    here = made.problem.run(unit, 10**9)
    there = pickle.loads(pickle.dumps(made.problem)).run(unit, 10**9)
    assert here.steps == there.steps == here.arrays["steps"].sum()
    for name, blank in made.problem.blank(unit).items():
        assert there.arrays[name].shape == blank.shape
        assert np.array_equal(here.arrays[name], there.arrays[name])


def test_overflow_is_reported_as_nan(made):
    fitness = made.problem.run(unit_of(made, (3e38,) * 4, (0, 0, 1, 0)), 10**9).arrays["fitness"]
    assert np.isnan(fitness[0]).all()
    assert np.isfinite(fitness[1]).all()
