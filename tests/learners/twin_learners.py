"""The other learners, and the features of history, in plain Python. Each notes its steps."""

import math
from collections import Counter, defaultdict

import numpy as np

from tests.learners.twin import STEP, Twin, f32

END = object()
"""The site that any terminal state is."""


class RecordingTwin(Twin):
    """Q-learning, with features of history and delayed reward."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.rows = []
        self.held = 0.0
        self.last_visit = defaultdict(lambda: -1)
        self.visits = Counter()
        self.gamma = f32(self.learner["gamma"])
        self.actions = len(self.domain.actions)

    def recency(self, key, now):
        return 1 - 1 / max(1, now - self.last_visit[key])

    def novelty(self, key):
        return (1 + self.visits[key]) ** -0.5

    def count_visit(self, move):
        """Gives the inputs of formulas that are made of visits."""
        site = self.domain.site(move.seen)
        inputs = {
            "action_recency": self.recency((site, move.action), self.learned),
            "action_novelty": self.novelty((site, move.action)),
        }
        if move.learns:
            for key in ((site,), (site, move.action)):
                self.last_visit[key] = self.learned
                self.visits[key] += 1
        reached = (END if move.outcome.terminal else self.domain.site(move.seen_next),)
        inputs |= {
            "recency": self.recency(reached, self.learned + 1),
            "novelty": self.novelty(reached),
            "visits": self.visits[reached],
        }
        if move.learns and move.ends:
            self.last_visit[reached] = self.learned + 1
            self.visits[reached] += 1
        return inputs

    def earn(self, move, value, later):
        """The move's reward, before any delay. Its TD error adds `later` less `value`."""
        inputs = self.count_visit(move)
        curiosity = sum(self.reward.get(name, 0) * amount for name, amount in inputs.items())
        surprise = abs(curiosity + float(move.reward) + float(later) - float(value))
        return move.reward + f32(curiosity + self.reward.get("surprise", 0) * surprise)

    def reward_of(self, move, value, later):
        reward = self.earn(move, value, later)
        if not self.study.reward.delayed:
            return reward
        self.held += reward
        if not move.ends:
            return f32(0)
        reward = self.held
        self.held = 0.0
        return reward

    def note(self, move, reward, value, td_error, advantage=np.nan):
        self.rows.append(
            {
                "state": move.state,
                "action": self.domain.actions[move.action],
                "testing": not move.learns,
                "terminated": move.outcome.terminal,
                "truncated": move.ends and not move.outcome.terminal,
                "reward": reward,
                "fitness": self.fitness_of(move.outcome.events)
                if self.counts(move.learns)
                else 0.0,
                "value": value,
                "td_error": td_error,
                "advantage": advantage,
            }
        )

    def step_size(self, move, next_value):
        row = self.q[move.seen]
        value = row[move.action]
        later = self.gamma * f32(next_value)
        reward = self.reward_of(move, value, later)
        td_error = reward + later - value
        self.note(move, reward, max(row), td_error, value - max(row))
        return f32(self.learner["alpha"]) * td_error if move.learns else f32(0)

    def learn(self, move):
        next_value = 0 if move.outcome.terminal else max(self.q[move.seen_next])
        self.q[move.seen][move.action] += self.step_size(move, next_value)


class SarsaTwin(RecordingTwin):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.next_action = None
        self.traces = {}

    def choose(self, seen):
        return super().choose(seen) if self.next_action is None else self.next_action

    def learn(self, move):
        next_value = 0
        if not move.outcome.terminal:
            self.next_action = self.choose_among(self.q[move.seen_next], self.tick + 1)
            next_value = self.q[move.seen_next][self.next_action]
        step = self.step_size(move, next_value)
        taken = move.seen, move.action
        accumulates = self.learner["traces"] == "accumulating"
        self.traces[taken] = 1 + self.traces.get(taken, 0) if accumulates else 1
        for (seen, action), trace in self.traces.items():
            self.q[seen][action] += step * f32(trace)
        fade = f32(self.learner["gamma"] * self.learner["lam"])
        self.traces = {key: z * fade for key, z in self.traces.items() if z * fade >= 1e-4}
        if move.ends:
            self.next_action = None
            self.traces = {}


def softmax(logits):
    weights = np.exp(logits - np.max(logits))
    return weights / weights.sum()


def sample(twin, chances):
    fraction = ((twin.draw(twin.tick, STEP) >> 40) + 0.5) / 2**24
    return int(np.searchsorted(np.cumsum(chances)[:-1], fraction, side="right"))


class ActorTwin(RecordingTwin):
    """REINFORCE sums its returns. The others sum TD errors."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.logits = defaultdict(lambda: np.zeros(self.actions))
        self.values = defaultdict(float)
        self.batch = []
        self.is_monte_carlo = self.study.learner.name == "reinforce"

    def choose(self, seen):
        if self.is_greedy:
            return int(np.argmax(self.logits[seen]))
        return sample(self, softmax(self.logits[seen]))

    def reference_chance(self, move):
        weights = self.domain.reference(self.environment, move.seen)
        if not weights:
            return 1 / self.actions
        return weights[self.domain.actions[move.action]] / sum(weights.values())

    def learn(self, move):
        chance = softmax(self.logits[move.seen])[move.action]
        value = self.values[move.seen]
        is_full = len(self.batch) + 1 >= self.learner["batch"]
        ends_batch = move.learns and (is_full or self.learned + 1 == self.lifetime.steps)
        ends_batch = ends_batch or (self.is_monte_carlo and move.ends)
        later = 0
        if not (move.outcome.terminal or (self.is_monte_carlo and ends_batch)):
            later = self.gamma * self.values[move.seen_next]
        reward = self.reward_of(move, value, later)
        reward -= self.learner.get("kl", 0) * math.log(chance / self.reference_chance(move))
        self.note(move, reward, value, reward + later - value)
        if move.learns:
            self.batch.append((move, chance, self.rows[-1]))
            if ends_batch:
                self.find_advantages()
                self.update()
                self.batch = []

    def find_advantages(self):
        total = 0.0
        for move, _, row in reversed(self.batch):
            if self.is_monte_carlo:
                total = row["reward"] + self.gamma * total
                row["advantage"] = total - row["value"]
            else:
                carried = 0 if move.ends else self.gamma * self.learner["lam"] * total
                total = row["td_error"] + carried
                row["advantage"] = total

    def update(self):
        settings = self.learner
        if settings.get("baseline", True):
            for move, _, row in self.batch:
                error = row["advantage"] + row["value"] - self.values[move.seen]
                self.values[move.seen] += settings["critic_alpha"] * error
        clip = settings.get("clip", 1)
        for _ in range(settings.get("epochs", 1)):
            policy = {seen: softmax(logits) for seen, logits in self.logits.items()}
            for move, chance, row in self.batch:
                ratio = policy[move.seen][move.action] / chance
                advantage = row["advantage"]
                if ratio * advantage <= min(max(ratio, 1 - clip), 1 + clip) * advantage:
                    score = np.eye(self.actions)[move.action] - policy[move.seen]
                    self.logits[move.seen] += settings["alpha"] * ratio * advantage * score


class PlannerTwin(RecordingTwin):
    """With a dense model, and the gradient carried forwards. Theta is the terms, or a table."""

    def __init__(self, study, *arguments):
        super().__init__(study, *arguments)
        self.observations = list(self.q)
        self.feature_names = study.reward.features
        count = len(self.observations)
        self.transitions = np.zeros((count, self.actions, count + 1))
        self.amounts = self.expected_amounts()
        terms = self.domain.terms
        self.theta = np.array([self.reward[name] for name in (*terms, *self.feature_names)])
        if self.learner["adapts"] == "table":
            table = self.amounts[0] @ self.theta[: len(terms)]
            self.theta = np.append(table, self.theta[len(terms) :])
            self.amounts = np.eye(table.size).reshape(1, *table.shape, -1)
        self.z = np.zeros(len(self.theta))

    def expected_amounts(self):
        """[phase, observation, action, term]"""
        tables = self.study.base
        states = tables.keys[tables.first_state[self.dealt] : tables.first_state[self.dealt + 1]]
        phases = len(self.domain.phases())
        terms = self.domain.terms
        expected = np.zeros((phases, len(self.observations), self.actions, len(terms)))
        alike = Counter(self.domain.observe(self.environment, state) for state in states)
        for phase, number, action in np.ndindex(phases, len(states), self.actions):
            state = states[number]
            seen = self.domain.observe(self.environment, state)
            name = self.domain.actions[action]
            for outcome in self.domain.step(self.environment, state, name, phase):
                amounts = np.array([self.amounts_of(state, outcome).get(term, 0) for term in terms])
                share = outcome.probability / alike[seen]
                expected[phase, self.observations.index(seen), action] += share * amounts
        return expected

    def feature(self, name, site, action, site_now):
        if name == "action_recency":
            return self.recency((site, action), self.learned)
        if name == "action_novelty":
            return self.novelty((site, action))
        if name == "recency":
            return 0 if site == site_now else self.recency((site,), self.learned)
        return self.novelty((site,))

    def features(self, seen_now):
        """[observation, action, weight]"""
        site_now = self.domain.site(seen_now)
        of_history = [
            [
                [self.feature(name, site, action, site_now) for name in self.feature_names]
                for action in range(self.actions)
            ]
            for site in map(self.domain.site, self.observations)
        ]
        return np.concatenate([self.amounts[self.phase], of_history], axis=2)

    def plan(self, theta, features):
        """R, Q and its gradient."""
        tries = self.transitions.sum(axis=2, keepdims=True)
        anywhere = 1 / len(self.observations)
        model = np.where(tries, self.transitions / np.maximum(tries, 1), anywhere)[..., :-1]
        gamma = self.learner["gamma"]
        reward = np.clip(features @ theta, -1, 1)
        q = reward
        gradient = features
        for _ in range(self.learner["depth"]):
            greedy = q > q.max(axis=1, keepdims=True) - 1e-12
            shared = np.einsum("oa,oak->ok", greedy / greedy.sum(axis=1, keepdims=True), gradient)
            q = reward + gamma * model @ q.max(axis=1)
            gradient = features + gamma * model @ shared
        return reward, q, gradient

    def choose(self, seen):
        self.planned_reward, self.planned_q, gradient = self.plan(self.theta, self.features(seen))
        here = self.observations.index(seen)
        if self.is_greedy:
            return int(np.argmax(self.planned_q[here]))
        greed = self.learner["greed"]
        chances = softmax(greed * self.planned_q[here])
        action = sample(self, chances)
        self.score = greed * (np.eye(self.actions)[action] - chances) @ gradient[here]
        return action

    def learn(self, move):
        here = self.observations.index(move.seen)
        there = -1 if move.outcome.terminal else self.observations.index(move.seen_next)
        values = np.append(self.planned_q.max(axis=1), 0)
        q = self.planned_q[here, move.action]
        reward = self.planned_reward[here, move.action]
        td_error = reward + self.learner["gamma"] * values[there] - q
        self.note(move, reward, values[here], td_error, q - values[here])
        self.count_visit(move)
        if move.learns:
            self.transitions[here, move.action, there] += 1
            self.z = self.learner["beta"] * self.z + self.score
            gain = sum(self.domain.fitness.get(event, 0) for event in move.outcome.events)
            self.theta = np.clip(self.theta + self.learner["alpha"] * gain * self.z, -1, 1)


TWINS = {
    "q-learning": RecordingTwin,
    "sarsa": SarsaTwin,
    "reinforce": ActorTwin,
    "actor-critic": ActorTwin,
    "ppo": ActorTwin,
    "pgrd": PlannerTwin,
}
