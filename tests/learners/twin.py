"""Q-learning in plain Python, straight on a domain's methods: the kernel must equal it."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Mapping

import numpy as np

MASK, GOLDEN = 2**64 - 1, 0x9E3779B97F4A7C15
STEP, START, TIES, NOISE = range(4)
f32 = np.float32


def mix(bits):
    bits &= MASK
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK
    return bits ^ bits >> 31


class Twin:
    def __init__(self, study, candidate, purpose, number):
        self.spec, self.domain = study.spec, study.spec.domain
        (described,) = self.spec.space.describe(candidate[None])
        self.reward, self.learner = described["reward"], described["learner"]
        digest = hashlib.sha256(f"{self.spec.top.seed}/{purpose}".encode()).digest()
        self.key = mix(int.from_bytes(digest[:8], "little") + number * GOLDEN)
        (dealt,) = study.problem.deal(purpose).environments(range(number, number + 1))
        self.environment = list(study.tables.environments.values())[dealt]
        self.tick, self.events = 0, Counter()
        places = itertools.count()
        self.q = {
            observation: [self.first_value(next(places)) for _ in self.domain.actions]
            for observation in study.tables.observations[dealt]
        }

    def draw(self, step, slot):
        return mix(self.key + (step * 16 + slot) * GOLDEN)

    def uniform(self, step, slot):
        return (self.draw(step, slot) >> 11) / 2**53

    def first_value(self, place):
        noise = 2 * self.uniform(place, NOISE) - 1
        return f32(self.learner["q_init"] + self.learner["q_noise"] * noise)

    def live(self):
        """Yields after every step, those of test episodes too."""
        life, learned = self.spec.lifetime, 0
        while learned < life.steps:
            state = self.start()
            for _ in range(min(life.episode or life.steps, life.steps - learned)):
                phase = sum(first <= learned for first in self.domain.phases()) - 1
                state = self.step(state, phase, learns=True, counts=not life.tested)
                learned += 1
                yield
                if state is None:
                    break
            state = self.start()
            for _ in range(life.episode if life.tested else 0):
                state = self.step(state, phase, learns=False, counts=True)
                yield
                if state is None:
                    break

    def start(self):
        starts = self.domain.starts(self.environment)
        weights = starts if isinstance(starts, Mapping) else dict.fromkeys(starts, 1)
        luck = self.uniform(self.tick, START) * sum(weights.values())
        sums = itertools.accumulate(weights.values())
        return next(state for state, until in zip(weights, sums, strict=True) if luck < until)

    def step(self, state, phase, learns, counts):
        bits = self.draw(self.tick, STEP)
        row = self.q[self.domain.observe(self.environment, state)]
        best = [action for action, value in enumerate(row) if value == max(row)]
        if bits >> 40 < round(self.learner["epsilon"] * 2**24):
            action = (bits >> 24 & 0xFFFF) * len(row) >> 16
        elif self.learner["ties"] == "random":
            action = best[(self.draw(self.tick, TIES) & 0xFFFF) * len(best) >> 16]
        else:
            action = best[0]

        until = 0
        for outcome in self.domain.step(
            self.environment, state, self.domain.actions[action], phase
        ):
            until += outcome.probability
            if bits & 0xFFFFFF < round(until * 2**24):
                break
        paid = state if self.spec.reward.paid_on == "departure" else outcome.state
        term = outcome.term or self.domain.term(paid)
        amounts = {term: 1} if isinstance(term, str) else term
        reward = f32(sum(self.reward[name] * amount for name, amount in amounts.items()))

        if learns:
            after = outcome.terminal or self.q[self.domain.observe(self.environment, outcome.state)]
            target = reward + f32(self.learner["gamma"]) * f32(0 if after is True else max(after))
            row[action] += f32(self.learner["alpha"]) * (target - row[action])
        self.events.update(outcome.events if counts else ())
        self.tick += 1
        return None if outcome.terminal else outcome.state

    @property
    def fitness(self):
        return sum(worth * self.events[event] for event, worth in self.domain.fitness.items())
