"""Q-learning in plain Python, straight on a domain's methods: the kernel must equal it."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from optreward import Outcome

MASK = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15
STEP, START, TIES, NOISE = range(4)
f32 = np.float32


def mix(bits):
    bits &= MASK
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK
    return bits ^ bits >> 31


class Move(NamedTuple):
    state: Hashable
    seen: Hashable
    action: int
    outcome: Outcome
    seen_next: Hashable
    reward: np.float32
    learns: bool
    ends: bool


class Twin:
    def __init__(self, study, candidate, purpose, number):
        self.study = study
        self.domain = study.domain
        self.lifetime = study.lifetime
        (described,) = study.space.describe(candidate[None])
        self.reward = described["reward"]
        self.learner = described["learner"]
        digest = hashlib.sha256(f"{study.spec.seed}/{purpose}".encode()).digest()
        self.key = mix(int.from_bytes(digest[:8], "little") + number * GOLDEN)
        deal = study.problem.deal(purpose)
        if len(set(deal.weights)) > 1:  # A round's keys are then dealt with its environments.
            self.key = int(deal.keys(range(number, number + 1))[0])
        (self.dealt,) = deal.environments(range(number, number + 1))
        self.environment = list(study.base.environments.values())[self.dealt]
        self.tick = 0
        self.learned = 0
        self.phase = 0
        self.is_greedy = False
        self.events = Counter()  # of the steps that fitness counts
        self.curve_events = Counter()  # of those that the learning curve shows
        places = itertools.count()
        self.q = {
            observation: [self.first_value(next(places), NOISE) for _ in self.domain.actions]
            for observation in study.base.observations[self.dealt]
        }

    def draw(self, step, slot):
        return mix(self.key + (step * 16 + slot) * GOLDEN)

    def uniform(self, step, slot):
        return (self.draw(step, slot) >> 11) / 2**53

    def first_value(self, place, slot):
        noise = 2 * self.uniform(place, slot) - 1
        return f32(self.learner.get("q_init", 0) + self.learner.get("q_noise", 0) * noise)

    def counts(self, learns):
        """Whether fitness is taken over such a step."""
        return learns == (self.lifetime.score in ("life", "episodes"))

    def enter_phase(self):
        self.phase = sum(first <= self.learned for first in self.domain.phases()) - 1

    def live(self):
        """Yields after every step, those of test episodes too."""
        for number in itertools.count():
            yield from self.episode(number, learns=True)
            if self.lifetime.tested:
                yield from self.episode(number, learns=False)
            if self.learned == self.lifetime.steps:
                break
        self.enter_phase()
        self.is_greedy = True
        for number in range(self.lifetime.final_tests):
            yield from self.episode(number, learns=False)

    def episode(self, number, learns):
        self.begin_episode(number)
        for age in itertools.count(1):
            if learns:
                self.enter_phase()
            is_cut = learns and self.learned + 1 == self.lifetime.steps
            is_over = self.step(learns, times_out=age == self.lifetime.episode, is_cut=is_cut)
            self.tick += 1
            self.learned += learns
            yield
            if is_over or is_cut or age == self.lifetime.episode:
                return

    def begin_episode(self, number):
        starts = self.domain.starts(self.environment)
        weights = starts if isinstance(starts, Mapping) else dict.fromkeys(starts, 1)
        drawn = self.uniform(self.tick, START) * sum(weights.values())
        sums = itertools.accumulate(weights.values())
        self.state = next(
            state for state, until in zip(weights, sums, strict=True) if drawn < until
        )

    def epsilon_greedy(self, values, explore_draw, pick_draw, tie_draw):
        highest = max(values)
        best = [action for action, value in enumerate(values) if value == highest]
        if self.is_greedy:
            return best[0]
        if explore_draw < round(self.learner["epsilon"] * 2**24):
            return (pick_draw & 0xFFFF) * len(values) >> 16
        if self.learner["ties"] == "random":
            return best[(tie_draw & 0xFFFF) * len(best) >> 16]
        return best[0]

    def choose_among(self, values, tick):
        bits = self.draw(tick, STEP)
        return self.epsilon_greedy(values, bits >> 40, bits >> 24, self.draw(tick, TIES))

    def choose(self, seen):
        return self.choose_among(self.q[seen], self.tick)

    def outcome_of(self, action):
        outcome_draw = self.draw(self.tick, STEP) & 0xFFFFFF
        name = self.domain.actions[action]
        until = 0
        for outcome in self.domain.step(self.environment, self.state, name, self.phase):
            until += outcome.probability
            if outcome_draw < round(until * 2**24):
                break
        return outcome

    def amounts_of(self, state, outcome):
        paid = state if self.study.reward.paid_on == "departure" else outcome.state
        term = outcome.term or self.domain.term(paid)
        return {term: 1} if isinstance(term, str) else term

    def step(self, learns, times_out, is_cut):
        """True if it reaches a terminal state."""
        seen = self.domain.observe(self.environment, self.state)
        action = self.choose(seen)
        outcome = self.outcome_of(action)
        amounts = self.amounts_of(self.state, outcome)
        move = Move(
            state=self.state,
            seen=seen,
            action=action,
            outcome=outcome,
            seen_next=self.domain.observe(self.environment, outcome.state),
            reward=f32(sum(self.reward[name] * amount for name, amount in amounts.items())),
            learns=learns,
            ends=times_out or is_cut or outcome.terminal,
        )
        self.learn(move)
        if self.counts(learns):
            self.events.update(outcome.events)
        if learns != self.lifetime.tested:
            self.curve_events.update(outcome.events)
        self.state = outcome.state
        return outcome.terminal

    def learn(self, move):
        if move.learns:
            row = self.q[move.seen]
            next_value = 0 if move.outcome.terminal else max(self.q[move.seen_next])
            target = move.reward + f32(self.learner["gamma"]) * f32(next_value)
            row[move.action] += f32(self.learner["alpha"]) * (target - row[move.action])

    def fitness_of(self, events):
        """Final tests each count for their share."""
        total = sum(self.domain.fitness.get(event, 0) for event in events)
        return total / max(1, self.lifetime.final_tests)

    @property
    def fitness(self):
        return self.fitness_of(self.events.elements())


def step_by_step(problem, unit):
    """Yields what the back end keeps after each step of a unit."""
    backend, batch = problem.batch(unit)
    progress = backend.live(batch, 1, None)
    while progress.arrays is None:
        yield progress.state
        progress = backend.live(batch, 1, progress.state)
