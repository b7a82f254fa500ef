"""A seeded random domain that uses the whole interface at once."""

import functools
import random

from optreward import Domain, Outcome


class Tangle(Domain):
    actions = tuple("abcdefghi")
    terms = ("x", "y", "z")
    events = ("good", "bad", "neutral")
    fitness = {"good": 1.0, "bad": -0.5}
    fitness_reward = {"x": 1.0, "y": -0.5}
    defaults = {"lifetime": {"steps": 300}}

    ending: float = 0.05
    few_probabilities: bool = False

    def all_environments(self):
        return {"small": 3, "large": 1}

    def phases(self):
        return [0, 35, 120]

    def starts(self, environment):
        return {0: 1, 2: 2, 3: 0.5}

    def observe(self, environment, state):
        return state // 2

    def site(self, observation):
        return observation % 4

    def variables(self, state):
        return {"level": state / 2, "odd": state % 2}

    def reference(self, environment, observation):
        return {action: 1 + at * observation for at, action in enumerate(self.actions)}

    def step(self, environment, state, action, phase):
        events = tuple(self.events)
        return _outcomes(
            environment, state, action, phase, events, self.ending, self.few_probabilities
        )


@functools.cache
def _outcomes(environment, state, action, phase, names, ending, few_probabilities):
    draws = random.Random(f"{environment} {state} {action} {phase}")
    weights = [1, 1, 2] if few_probabilities else [draws.random() for _ in range(3)]
    outcomes = []
    for weight in weights:
        events = draws.choices(names, k=draws.randrange(3))
        outcome = Outcome(
            weight / sum(weights),
            draws.randrange(5 if environment == "small" else 12),
            events,
            {"x": events.count("good"), "y": events.count("bad"), "z": 0.25},
            labels=draws.choice(["", "p", "q", "pq"]),
            terminal=draws.random() < ending,
        )
        outcomes.append(outcome)
    return tuple(outcomes)
