"""Q-learning in plain Python, straight on a domain's methods: the kernel must equal it."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Mapping
from types import SimpleNamespace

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
        self.study, self.space, self.domain = study, study.space, study.domain
        (described,) = self.space.describe(candidate[None])
        self.reward, self.learner = described["reward"], described["learner"]
        digest = hashlib.sha256(f"{study.spec.seed}/{purpose}".encode()).digest()
        self.key = mix(int.from_bytes(digest[:8], "little") + number * GOLDEN)
        deal = study.problem.deal(purpose)
        if len(set(deal.weights)) > 1:  # A round's luck is then dealt with its environments.
            self.key = int(deal.keys(range(number, number + 1))[0])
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
        return f32(self.learner.get("q_init", 0) + self.learner.get("q_noise", 0) * noise)

    def live(self):
        """Yields after every step, those of test episodes too."""
        life, learned = self.study.lifetime, 0
        while learned < life.steps:
            state = self.start()
            for left in range(min(life.episode or life.steps, life.steps - learned), 0, -1):
                phase = sum(first <= learned for first in self.domain.phases()) - 1
                state = self.step(state, phase, learns=True, last=left == 1)
                learned += 1
                yield
                if state is None:
                    break
            state = self.start()
            for left in range(life.episode if life.tested else 0, 0, -1):
                state = self.step(state, phase, learns=False, last=left == 1)
                yield
                if state is None:
                    break

    def start(self):
        starts = self.domain.starts(self.environment)
        weights = starts if isinstance(starts, Mapping) else dict.fromkeys(starts, 1)
        luck = self.uniform(self.tick, START) * sum(weights.values())
        sums = itertools.accumulate(weights.values())
        return next(state for state, until in zip(weights, sums, strict=True) if luck < until)

    def choose(self, seen, tick):
        bits, row = self.draw(tick, STEP), self.q[seen]
        best = [action for action, value in enumerate(row) if value == max(row)]
        if bits >> 40 < round(self.learner["epsilon"] * 2**24):
            return (bits >> 24 & 0xFFFF) * len(row) >> 16
        if self.learner["ties"] == "random":
            return best[(self.draw(tick, TIES) & 0xFFFF) * len(best) >> 16]
        return best[0]

    def amounts_of(self, state, outcome):
        paid = state if self.study.reward.paid_on == "departure" else outcome.state
        term = outcome.term or self.domain.term(paid)
        return {term: 1} if isinstance(term, str) else term

    def step(self, state, phase, learns, last):
        self.phase, seen = phase, self.domain.observe(self.environment, state)
        action, until = self.choose(seen, self.tick), 0
        name = self.domain.actions[action]
        for outcome in self.domain.step(self.environment, state, name, phase):
            until += outcome.probability
            if self.draw(self.tick, STEP) & 0xFFFFFF < round(until * 2**24):
                break
        amounts = self.amounts_of(state, outcome)
        move = SimpleNamespace(state=state, seen=seen, action=action, outcome=outcome)
        move.reward = f32(sum(self.reward[name] * amount for name, amount in amounts.items()))
        move.after = self.domain.observe(self.environment, outcome.state)
        move.learns, move.ends = learns, last or outcome.terminal
        self.learn(move)
        self.events.update(outcome.events if learns != self.study.lifetime.tested else ())
        self.tick += 1
        return None if outcome.terminal else outcome.state

    def learn(self, move):
        row, later = self.q[move.seen], 0 if move.outcome.terminal else max(self.q[move.after])
        target = move.reward + f32(self.learner["gamma"]) * f32(later)
        row[move.action] += f32(self.learner["alpha"] * move.learns) * (target - row[move.action])

    @property
    def fitness(self):
        return sum(worth * self.events[event] for event, worth in self.domain.fitness.items())
