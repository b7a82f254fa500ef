"""The other learners, and the features of history, in plain Python. Each notes its steps."""

import math
from collections import Counter, defaultdict

import numpy as np

from tests.learners.twin import Twin, f32

END = object()


class Diarist(Twin):
    """Q-learning, with features of history and delayed reward."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.rows, self.held, self.clock = [], 0.0, 0
        self.last, self.times = defaultdict(lambda: -1), Counter()
        self.gamma, self.count = f32(self.learner["gamma"]), len(self.domain.actions)

    def recency(self, key, now):
        return 1 - 1 / max(1, now - self.last[key])

    def novelty(self, key):
        return (1 + self.times[key]) ** -0.5

    def remember(self, move):
        site = self.domain.site(move.seen)
        for key in ((site,), (site, move.action)) if move.learns else ():
            self.last[key] = self.clock
            self.times[key] += 1
        self.clock += move.learns

    def feel(self, move, value, later):
        weight, now = defaultdict(float, self.reward), self.clock
        taken = self.domain.site(move.seen), move.action
        bonus = weight["action_recency"] * self.recency(taken, now)
        bonus += weight["action_novelty"] * self.novelty(taken)
        self.remember(move)
        reached = (END if move.outcome.terminal else self.domain.site(move.after),)
        bonus += weight["recency"] * self.recency(reached, now + 1)
        reward = move.reward + f32(bonus + weight["novelty"] * self.novelty(reached))
        reward += f32(weight["surprise"]) * abs(reward + later - value)
        if self.study.reward.delayed:
            self.held += reward
            reward, self.held = (self.held, 0.0) if move.ends else (0.0, self.held)
        return f32(reward)

    def note(self, move, reward, value, error, advantage=np.nan):
        gain = sum(self.domain.fitness.get(event, 0) for event in move.outcome.events)
        self.rows.append(
            {
                "state": move.state,
                "action": self.domain.actions[move.action],
                "testing": not move.learns,
                "terminated": move.outcome.terminal,
                "truncated": move.ends and not move.outcome.terminal,
                "reward": reward,
                "fitness": gain * (move.learns != self.study.lifetime.tested),
                "value": value,
                "td_error": error,
                "advantage": advantage,
            }
        )

    def error(self, move, following):
        row, later = self.q[move.seen], self.gamma * f32(following)
        reward = self.feel(move, row[move.action], later)
        error = reward + later - row[move.action]
        self.note(move, reward, max(row), error, row[move.action] - max(row))
        return f32(self.learner["alpha"] * move.learns) * error

    def learn(self, move):
        following = 0 if move.outcome.terminal else max(self.q[move.after])
        self.q[move.seen][move.action] += self.error(move, following)


class Sarsa(Diarist):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.planned, self.traces = None, {}

    def choose(self, seen, tick):
        return super().choose(seen, tick) if self.planned is None else self.planned

    def learn(self, move):
        action = None if move.outcome.terminal else super().choose(move.after, self.tick + 1)
        change = self.error(move, 0 if action is None else self.q[move.after][action])
        kept = self.traces.get((move.seen, move.action), 0)
        self.traces[move.seen, move.action] = 1 + kept * (self.learner["traces"] == "accumulating")
        for (seen, taken), trace in self.traces.items():
            self.q[seen][taken] += change * f32(trace)
        fade = f32(self.learner["gamma"] * self.learner["lam"])
        self.traces = {key: z * fade for key, z in self.traces.items() if z * fade >= 1e-4}
        self.planned = action
        if move.ends:
            self.planned, self.traces = None, {}


def softmax(logits):
    chances = np.exp(logits - np.max(logits))
    return chances / chances.sum()


def sample(twin, chances):
    luck = ((twin.draw(twin.tick, 0) >> 40) + 0.5) / 2**24
    return int(np.searchsorted(np.cumsum(chances)[:-1], luck, side="right"))


class Actor(Diarist):
    """REINFORCE sums its returns. The others sum TD errors."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.logits, self.values = defaultdict(lambda: np.zeros(self.count)), defaultdict(float)
        self.batch, self.monte_carlo = [], self.study.learner.name == "reinforce"

    def choose(self, seen, tick):
        return sample(self, softmax(self.logits[seen]))

    def learn(self, move):
        chance, value = softmax(self.logits[move.seen])[move.action], self.values[move.seen]
        due = move.learns and len(self.batch) + 1 >= self.learner["batch"]
        due |= move.learns and self.clock + 1 == self.study.lifetime.steps
        due |= self.monte_carlo and move.ends
        stops = move.outcome.terminal or (self.monte_carlo and due)
        later = 0 if stops else self.gamma * self.values[move.after]
        reward = self.feel(move, value, later)
        usual = self.domain.reference(self.environment, move.seen)
        usual = usual or dict.fromkeys(self.domain.actions, 1)
        share = usual[self.domain.actions[move.action]] / sum(usual.values())
        reward -= self.learner.get("kl", 0) * math.log(chance / share)
        self.note(move, reward, value, reward + later - value)
        if move.learns:
            self.batch.append((move, chance, self.rows[-1]))
            if due:
                self.update()

    def update(self):
        total, settings = 0.0, self.learner
        for move, _, row in reversed(self.batch):
            if self.monte_carlo:
                total = row["reward"] + self.gamma * total
                row["advantage"] = total - row["value"]
            else:
                total = row["td_error"] + self.gamma * settings["lam"] * total * (not move.ends)
                row["advantage"] = total
        for move, _, row in self.batch if settings.get("baseline", True) else ():
            target = row["advantage"] + row["value"]
            self.values[move.seen] += settings["critic_alpha"] * (target - self.values[move.seen])
        clip = settings.get("clip", 1)
        for _ in range(settings.get("epochs", 1)):
            policy = {seen: softmax(logits) for seen, logits in self.logits.items()}
            for move, chance, row in self.batch:
                ratio, advantage = policy[move.seen][move.action] / chance, row["advantage"]
                if ratio * advantage <= np.clip(ratio, 1 - clip, 1 + clip) * advantage:
                    score = np.eye(self.count)[move.action] - policy[move.seen]
                    self.logits[move.seen] += settings["alpha"] * ratio * advantage * score
        self.batch = []


class Planner(Diarist):
    """With a dense model, and the gradient carried forwards. Theta is the terms, or a table."""

    def __init__(self, study, *arguments):
        super().__init__(study, *arguments)
        self.seen, self.past = list(self.q), self.study.reward.features
        self.counts = np.zeros((len(self.seen), self.count, len(self.seen) + 1))
        at = list(study.tables.environments.values()).index(self.environment)
        states = study.tables.keys[slice(*study.tables.first_state[at : at + 2])]
        phases, terms = len(self.domain.phases()), self.domain.terms
        self.amounts = np.zeros((phases, len(self.seen), self.count, len(terms)))
        alike = Counter(self.domain.observe(self.environment, state) for state in states)
        for phase, number, action in np.ndindex(phases, len(states), self.count):
            state, name = states[number], self.domain.actions[action]
            seen = self.domain.observe(self.environment, state)
            for outcome in self.domain.step(self.environment, state, name, phase):
                own = np.array([self.amounts_of(state, outcome).get(term, 0) for term in terms])
                share = outcome.probability / alike[seen]
                self.amounts[phase, self.seen.index(seen), action] += share * own
        self.theta = np.array([self.reward[name] for name in (*terms, *self.past)])
        if self.learner["adapts"] == "table":
            table = self.amounts[0] @ self.theta[: len(terms)]
            self.theta = np.append(table, self.theta[len(terms) :])
            self.amounts = np.eye(table.size).reshape(1, *table.shape, -1)
        self.z = np.zeros(len(self.theta))

    def features(self, here):
        def feature(name, seen, action):
            key = (self.domain.site(seen), action)[: 1 + name.startswith("action")]
            if name == "recency" and key == (self.domain.site(here),):
                return 0
            return self.novelty(key) if "novelty" in name else self.recency(key, self.clock)

        past = [
            [[feature(name, seen, action) for name in self.past] for action in range(self.count)]
            for seen in self.seen
        ]
        return np.concatenate([self.amounts[self.phase], past], axis=2)

    def plan(self, theta, features):
        """R, Q and its gradient."""
        tries = self.counts.sum(axis=2, keepdims=True)
        model = np.where(tries, self.counts / np.maximum(tries, 1), 1 / len(self.seen))[..., :-1]
        q = reward = np.clip(features @ theta, -1, 1)
        gradient, gamma = features, self.learner["gamma"]
        for _ in range(self.learner["depth"]):
            greedy = q > q.max(axis=1, keepdims=True) - 1e-12
            shared = np.einsum("oa,oak->ok", greedy / greedy.sum(axis=1, keepdims=True), gradient)
            q, gradient = reward + gamma * model @ q.max(axis=1), features + gamma * model @ shared
        return reward, q, gradient

    def choose(self, seen, tick):
        self.paid, self.planned, gradient = self.plan(self.theta, self.features(seen))
        here, greed = self.seen.index(seen), self.learner["greed"]
        action = sample(self, chances := softmax(greed * self.planned[here]))
        self.score = greed * (np.eye(self.count)[action] - chances) @ gradient[here]
        return action

    def learn(self, move):
        here = self.seen.index(move.seen)
        there = -1 if move.outcome.terminal else self.seen.index(move.after)
        values, own = np.append(self.planned.max(axis=1), 0), self.planned[here, move.action]
        reward = self.paid[here, move.action]
        error = reward + self.learner["gamma"] * values[there] - own
        self.note(move, reward, values[here], error, own - values[here])
        self.remember(move)
        if move.learns:
            self.counts[here, move.action, there] += 1
            self.z = self.learner["beta"] * self.z + self.score
            gain = sum(self.domain.fitness.get(event, 0) for event in move.outcome.events)
            self.theta = np.clip(self.theta + self.learner["alpha"] * gain * self.z, -1, 1)


TWINS = {"q-learning": Diarist, "sarsa": Sarsa, "pgrd": Planner}
TWINS |= dict.fromkeys(("reinforce", "actor-critic", "ppo"), Actor)
