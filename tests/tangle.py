"""A seeded random domain that uses the whole interface at once."""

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
        luck = random.Random(f"{environment} {state} {action} {phase}")
        weights = [1, 1, 2] if self.few_probabilities else [luck.random() for _ in range(3)]
        for weight in weights:
            events = luck.choices(self.events, k=luck.randrange(3))
            yield Outcome(
                weight / sum(weights),
                luck.randrange(5 if environment == "small" else 12),
                events,
                {"x": events.count("good"), "y": events.count("bad"), "z": 0.25},
                labels=luck.choice(["", "p", "q", "pq"]),
                terminal=luck.random() < self.ending,
            )
