import functools

import pytest

from optreward import Domain, Outcome
from optreward.domains.enumeration import enumerate_domain
from optreward.domains.lifetime import Lifetime
from optreward.planning import solver
from optreward.planning.ceiling import ceiling
from tests.support import TANGLE, study


def test_hungry_thirsty():
    made = study("hungry-thirsty")
    assert ceiling(made.tables, made.lifetime).value == pytest.approx(19_801.8, abs=0.05)


def by_recursion(domain, phases):
    """The best fitness over steps in these phases, restarting after a terminal state."""

    def average(weights, value):
        return sum(weight * value(x) for x, weight in weights.items()) / sum(weights.values())

    @functools.cache
    def begin(environment, step):
        return average(domain.starts(environment), lambda s: best(environment, s, step))

    @functools.cache
    def best(environment, state, step):
        def worth(outcome):
            later = (
                begin(environment, step + 1)
                if outcome.terminal
                else best(environment, outcome.state, step + 1)
            )
            return outcome.probability * (
                later + sum(domain.fitness.get(e, 0) for e in outcome.events)
            )

        if step == len(phases):
            return 0
        return max(
            sum(map(worth, domain.step(environment, state, a, phases[step])))
            for a in domain.actions
        )

    return average(domain.all_environments(), lambda environment: begin(environment, 0))


PHASES = [0] * 35 + [1] * 35


def test_one_life_with_phases_and_terminal_states():
    made = study(TANGLE, {"lifetime.steps": 70})
    expected = by_recursion(made.domain, PHASES)
    assert ceiling(made.tables, made.lifetime).value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("score", "episodes"),
    [
        ("life", [PHASES[:30], PHASES[30:60], PHASES[60:]]),
        ("test-episodes", [[0] * 30, [1] * 30, [1] * 30]),
    ],
)
def test_episodes(score, episodes):
    life = {"lifetime.steps": 70, "lifetime.episode": 30, "lifetime.score": score}
    made = study(TANGLE, {**life, "domain.ending": 0})
    expected = sum(by_recursion(made.domain, phases) for phases in episodes)
    assert ceiling(made.tables, made.lifetime).value == pytest.approx(expected)


class QuickOrSlow(Domain):
    """End at once for one coin, or walk four steps for three."""

    actions, terms, events = ("quit", "walk"), ("coin",), ("coin",)
    fitness = fitness_reward = {"coin": 1}

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        coins = int(state == 0) if action == "quit" else 3 * (state == 3)
        yield Outcome(1, state + 1, ["coin"] * coins, {}, terminal=action == "quit" or state == 3)


def test_episodes_that_end_early_are_scaled_by_the_best_rate_not_the_best_total():
    found = ceiling(enumerate_domain(QuickOrSlow()), Lifetime(steps=1000, episode=10))
    assert found.value == pytest.approx(1000)


def test_it_gives_up_with_a_reason(monkeypatch):
    monkeypatch.setattr(solver, "MAX_WORK", 1e4)
    made = study(TANGLE)
    found = ceiling(made.tables, made.lifetime)
    assert found.value is None
    assert "seconds" in found.reason
