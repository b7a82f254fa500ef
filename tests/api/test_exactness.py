"""Random small domains, against exact values from a plain recursion over whole lives."""

import functools
from pathlib import Path

import numpy as np
import pytest

import optreward
from optreward.kinds.registry import resolve
from optreward.problems.interface import Unit
from tests.gambles import Lottery
from tests.support import ROOT, study

DOMAIN = """
import random
from optreward import Domain, Outcome

class Random(Domain):
    actions = terms = ("a", "b")
    events = ("good", "bad")
    fitness = {"good": 1, "bad": -1.5}
    fitness_reward = {"a": 1}
    number: int

    def luck(self, *place):
        return random.Random(repr((self.number, *place)))

    def all_environments(self):
        return {at: self.luck(at).lognormvariate(0, 2) for at in range(1 + self.number % 7)}

    def phases(self):
        return [0, *sorted(self.luck().sample(range(1, 25), self.number % 3))]

    def starts(self, environment):
        return {0: 2, 1: 1}

    def step(self, environment, state, action, phase):
        luck = self.luck(environment, state, action, phase)
        chance = luck.choice([1, 1, 0.5, 0.875])
        for own in (chance, 1 - chance):
            events = luck.choice([[], ["good"], ["good"] * (1 + environment), ["bad"]])
            ends = self.number % 5 > 1 and luck.random() < 0.3
            yield Outcome(own, luck.randrange(4), events, action, terminal=ends)
"""


def spec_of(number):
    Path("random_domain.py").write_text(DOMAIN)
    luck = np.random.default_rng(number)
    life = {"steps": int(luck.integers(5, 30))}
    if number % 4:
        life |= {"episode": int(luck.integers(2, 9))}
        life |= {"score": "test-episodes" if number % 4 == 3 else "life"}
    return {"domain": {"name": "random_domain.py:Random", "number": number}, "lifetime": life}


def exact(spec, choose):
    """The mean fitness of an agent that takes `choose` of its actions' worths."""
    made = study(spec)
    domain, life = made.domain, made.lifetime

    def average(weights, value):
        return sum(weight * value(x) for x, weight in weights.items()) / sum(weights.values())

    def gain(outcome):
        return sum(domain.fitness[event] for event in outcome.events)

    def worth(environment, state, phase, value):
        outcomes = (domain.step(environment, state, action, phase) for action in domain.actions)
        return choose([sum(o.probability * value(o) for o in own) for own in outcomes])

    @functools.cache
    def tested(environment, phase, state, age):
        def value(outcome):
            over = outcome.terminal or age + 1 == life.episode
            return gain(outcome) + (
                0 if over else tested(environment, phase, outcome.state, age + 1)
            )

        return worth(environment, state, phase, value)

    def begin(environment, step):
        if step == life.steps:
            return 0
        return average(domain.starts(environment), lambda s: learning(environment, step, s, 0))

    @functools.cache
    def learning(environment, step, state, age):
        phase = sum(first <= step for first in domain.phases()) - 1

        def value(outcome):
            now = 0 if life.tested else gain(outcome)
            if not (outcome.terminal or age + 1 == life.episode or step + 1 == life.steps):
                return now + learning(environment, step + 1, outcome.state, age + 1)
            if life.tested:
                now = average(
                    domain.starts(environment), lambda s: tested(environment, phase, s, 0)
                )
            return now + begin(environment, step + 1)

        return worth(environment, state, phase, value)

    return average(domain.all_environments(), lambda environment: begin(environment, 0))


@pytest.mark.parametrize("number", range(80))
def test_no_policy_passes_the_ceiling_and_without_early_ends_the_best_meets_it(number):
    made = study(spec := spec_of(number))
    life, ceiling, best = made.lifetime, made.ceiling(), exact(spec, max)
    if life.tested and made.tables.ends_early:
        assert ceiling.value is None and "test episodes" in ceiling.reason
    elif life.episode and made.tables.ends_early:
        assert ceiling.value >= best - 1e-8
    else:
        assert ceiling.value == pytest.approx(best)


@pytest.mark.parametrize("number", range(1, 25))
def test_estimates_are_unbiased_and_no_mean_passes_the_ceiling(number):
    """With epsilon 1 the policy is known. Many small samples would show a bias that one hides."""
    made = study(spec := spec_of(number), {"learner.epsilon": [1, 0], "learner.q_init": 3})
    size, samples = 1 + number % 5, 600
    deal = made.problem.deal("test")
    candidates, each = made.space.with_settings(np.array([[1.0, 0]])), deal.next_start(size)
    fitness = made.problem.run(Unit(candidates, "test", range(each * samples)), 10**9).arrays[
        "fitness"
    ]
    firsts = range(0, each * samples, each)
    means = np.array([deal.estimate(fitness[:, at : at + size], at).mean for at in firsts])
    mean, error = means.mean(axis=0), means.std(axis=0) / np.sqrt(samples)
    assert abs(mean[0] - exact(spec, np.mean)) <= 4 * error[0] + 1e-9
    if (ceiling := made.ceiling().value) is not None:
        assert (mean <= ceiling + 4 * error + 1e-9).all()
    assert (
        deal.fitness_bounds.low.min()
        <= fitness.min()
        <= fitness.max()
        <= deal.fitness_bounds.high.max()
    )


def test_a_run_weighs_many_unequal_environments_rightly():
    """Farming in 70 environments of weight 1, and digging in one of 0.1, both half the time."""
    spec = {"domain": {"name": f"{ROOT}/tests/gambles.py:Goldmine"}, "learner": {"epsilon": 1}}
    found = optreward.evaluate(spec, lifetimes=2840).summary["candidates"][0]["fitness"]
    assert found["low"] < 30 * (70 + 0.1 * 4000) / 70.1 < found["high"] < 1.2 * found["low"]
    few = optreward.evaluate(spec, lifetimes=30)
    assert 70 not in set(few.lifetimes["environment"])
    assert few.best["fitness"]["mean"] < 31 < found["mean"] < few.best["fitness"]["high"]


@pytest.mark.parametrize("settings", [{}, {"learner.name": "tile-q", "lifetime.score": "final"}])
def test_a_probability_that_rounds_to_nothing_is_refused_only_if_it_matters(caplog, settings):
    source = (ROOT / "tests/gambles.py").read_text().replace("0.01", "2e-8")
    Path("tiny.py").write_text(source)
    Path("huge.py").write_text(source.replace("300", "1e9"))
    settings = settings | {"lifetime.episode": 1}
    optreward.evaluate({"domain": {"name": "tiny.py:Lottery"}}, settings=settings, lifetimes=2)
    assert "2e-08 is simulated as 0" in caplog.text
    with pytest.raises(optreward.InputError, match="2e-08 would be simulated as 0"):
        optreward.evaluate({"domain": {"name": "huge.py:Lottery"}}, settings=settings)


def test_a_learner_that_clips_gets_the_fitness_based_reward_in_its_proportions():
    class Rich(Lottery):
        fitness_reward = dict(zip(Lottery.terms, (10, 1, -20), strict=True))

    assert resolve(Rich).baseline.tolist() == [10, 1, -20]
    assert resolve(Rich, {"learner.name": "pgrd"}).baseline.tolist() == [0.5, 0.05, -1]
