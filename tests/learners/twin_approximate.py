"""The learners with networks or tiles in plain NumPy. Every gradient is a finite difference."""

import itertools
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

from optreward.engine.cpu.networks.life import ACTING, ENVIRONMENT, EPISODES, SAMPLES, TIES
from optreward.numerics import portable, streams
from optreward.simulators.dynamics import DRAW, GOES_ON, RESET, STEP, TERMINATED, TRUNCATED


def draw(key, step, slot=0):
    return int(streams.draws(np.uint64(key), step, slot)[0])


def below(bits, count):
    return (bits >> 32) * count >> 32


def fraction(bits):
    return (bits % 2**32 + 0.5) / 2**32


class Transition(NamedTuple):
    reward: float
    status: int
    seen: np.ndarray
    action: object
    reached: np.ndarray


class Copy:
    """One copy of a simulator, which Python steps."""

    def __init__(self, plan, number):
        self.plan = plan
        self.dynamics = plan.habitat.dynamics
        self.key = draw(plan.key, number, EPISODES)
        self.episode = -1
        self.row = np.zeros(1, self.dynamics.row)
        self.dynamics.interpret(self.row, DRAW, draw(plan.key, 0, ENVIRONMENT), 0)
        self.restart()

    def restart(self):
        self.episode += 1
        self.age = 0
        self.dynamics.interpret(self.row, RESET, draw(self.key, self.episode), 0)

    @property
    def seen(self):
        return self.row["observation"][0].astype(float)

    def step(self, action):
        seen = self.seen
        self.row["action"] = action
        status = self.dynamics.interpret(self.row, STEP, draw(self.key, self.episode), self.age)
        self.age += 1
        if status == GOES_ON and self.age == self.plan.schedule.episode:
            status = TRUNCATED
        reward = self.row["amounts"][0] @ self.plan.habitat.pay
        transition = Transition(reward, status, seen, action, self.seen)
        if status != GOES_ON:
            self.restart()
        return transition


class Curiosity:
    """Features of history at their weights, on a grid with ten cells across each range."""

    def __init__(self, plan, weights):
        self.weights = Counter(weights)
        self.lows, self.highs = plan.habitat.dynamics.spaces.ranges.T
        self.times = Counter()
        self.last = {}
        self.step = 0

    def site(self, seen):
        width = (self.highs - self.lows) / 10
        return tuple(np.floor((seen - self.lows) / width).clip(0, 9))

    def added_to(self, transition, q, later, unit=1):
        """The TD error is reward / unit + later - q."""
        left = self.site(transition.seen)
        taken = left, tuple(np.atleast_1d(transition.action))
        reached = "the end" if transition.status == TERMINATED else self.site(transition.reached)
        features = {
            "action_novelty": (1 + self.times[taken]) ** -0.5,
            "action_recency": 1 - 1 / (self.step - self.last.get(taken, -1)),
        }
        for key in (left, taken):
            self.times[key] += 1
            self.last[key] = self.step
        self.step += 1
        features["novelty"] = (1 + self.times[reached]) ** -0.5
        features["recency"] = 1 - 1 / (self.step - self.last.get(reached, -1))
        if transition.status != GOES_ON:
            self.times[reached] += 1
            self.last[reached] = self.step
        reward = transition.reward + sum(self.weights[name] * features[name] for name in features)
        reward += self.weights["surprise"] * abs(reward / unit + later - q)
        return transition._replace(reward=reward)


class RunningMeanStd:
    """It keeps every sample, and a prior of mean 0 and variance 1 with a very small weight."""

    def __init__(self):
        self.samples = []

    def moments(self):
        samples = np.array(self.samples)
        count = len(samples) + 1e-4
        mean = samples.sum(axis=0) / count
        return mean, (((samples - mean) ** 2).sum(axis=0) + 1e-4 * (1 + mean**2)) / count


class Normalizer:
    def __init__(self, settings):
        given = settings["normalize"]
        if not isinstance(given, dict):
            given = {"norm_obs": given, "norm_reward": given}
        self.options = {"clip_obs": 10, "clip_reward": 10, "epsilon": 1e-8, **given}
        self.gamma = settings["gamma"]
        self.returns = np.zeros(settings["n_envs"])
        self.of_observations = RunningMeanStd()
        self.of_returns = RunningMeanStd()

    def look(self, copies):
        self.of_observations.samples += [copy.seen for copy in copies]

    def update(self, copies, transitions):
        """After a step of every copy."""
        self.look(copies)
        self.returns = self.gamma * self.returns + [step.reward for step in transitions]
        self.of_returns.samples += self.returns.tolist()
        self.returns[[step.status != GOES_ON for step in transitions]] = 0

    def observation(self, seen):
        if not self.options["norm_obs"]:
            return seen
        mean, variance = self.of_observations.moments()
        most = self.options["clip_obs"]
        return np.clip((seen - mean) / np.sqrt(variance + self.options["epsilon"]), -most, most)

    def reward_unit(self):
        if not self.options["norm_reward"]:
            return 1
        _, variance = self.of_returns.moments()
        return np.sqrt(variance + self.options["epsilon"])

    def reward(self, reward):
        if not self.options["norm_reward"]:
            return reward
        most = self.options["clip_reward"]
        return np.clip(reward / self.reward_unit(), -most, most)


def scheduled(settings, key, remaining):
    """A setting's value when this share of life remains."""
    if key in settings and settings[f"{key}_schedule"] == "linear":
        return settings[key] * remaining
    return settings.get(key, np.inf)


class Net:
    """It reads any flat array of weights as the kernel lays them out."""

    def __init__(self, network, activation):
        self.layers = []
        for layer in network.layers:
            inputs, outputs = np.ogrid[: layer["inputs"], : layer["outputs"]]
            places = layer["weights"] + inputs * layer["by_input"] + outputs * layer["by_output"]
            self.layers.append((places, layer["biases"] + outputs[0]))
        self.places = np.concatenate([part.ravel() for layer in self.layers for part in layer])
        self.activation = np.tanh if activation == "tanh" else lambda x: np.maximum(x, 0)
        self.one_hot = network.layers[0]["one_hot"]

    def __call__(self, weights, x):
        if self.one_hot:
            x = np.eye(len(self.layers[0][0]))[x[:, 0].astype(int)]
        for number, (matrix, biases) in enumerate(self.layers):
            x = (self.activation(x) if number else x) @ weights[matrix] + weights[biases]
        return x


def slope(loss, weights, direction, h=1e-6):
    return (loss(weights + h * direction) - loss(weights - h * direction)) / (2 * h)


class Adam:
    def __init__(self, settings, places, epsilon):
        self.settings = settings
        self.places = places
        self.epsilon = epsilon
        self.mean = self.square = self.steps = 0

    def step(self, loss, weights, remaining):
        axes = np.eye(len(weights))[self.places]
        gradient = np.array([slope(loss, weights, axis) for axis in axes])
        gradient *= min(1, self.settings["max_grad_norm"] / (np.linalg.norm(gradient) + 1e-6))
        self.steps += 1
        self.mean = 0.9 * self.mean + 0.1 * gradient
        self.square = 0.999 * self.square + 0.001 * gradient**2
        mean = self.mean / (1 - 0.9**self.steps)
        square = self.square / (1 - 0.999**self.steps)
        rate = scheduled(self.settings, "learning_rate", remaining)
        weights[self.places] -= rate * mean / (square**0.5 + self.epsilon)


class Ppo:
    def __init__(self, plan, mind, curiosity=()):
        self.plan = plan
        self.settings = plan.settings
        self.spaces = plan.habitat.dynamics.spaces
        self.actor = Net(mind.actor, self.settings["activation_fn"])
        self.critic = Net(mind.critic, self.settings["activation_fn"])
        self.weights = mind.actor.weights.astype(float)
        self.log_stds = len(mind.limits)
        self.places = [*range(self.log_stds), *self.actor.places, *self.critic.places]
        self.normalizer = Normalizer(self.settings)
        self.curiosity = Curiosity(plan, curiosity)
        self.actions = []
        self.cut_short = 0
        self.remaining = 1

    def log_softmax(self, outputs):
        """For each part of an action."""
        parts = np.split(outputs, np.cumsum(self.spaces.choices)[:-1], axis=-1)
        return [logits - np.log(np.exp(logits).sum(-1, keepdims=True)) for logits in parts]

    def policy(self, weights, seen, actions):
        """The log of the actions' probabilities, less a constant, and the entropies likewise."""
        outputs = self.actor(weights, seen)
        if self.log_stds:
            log_std = weights[: self.log_stds]
            z = (actions - outputs) / np.exp(log_std)
            return (-(z**2) / 2 - log_std).sum(1), log_std.sum()
        log_prob = entropy = 0
        for logs, taken in zip(self.log_softmax(outputs), actions.T, strict=True):
            log_prob += logs[np.arange(len(logs)), taken.astype(int)]
            entropy -= (np.exp(logs) * logs).sum(1)
        return log_prob, entropy

    def loss(self, batch, weights):
        seen, actions, old_log_probs, old_values, advantages = batch
        settings = self.settings
        returns = old_values + advantages
        if settings["normalize_advantage"] and len(seen) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)
        log_probs, entropy = self.policy(weights, seen, actions)
        ratio = np.exp(log_probs - old_log_probs)
        reach = scheduled(settings, "clip_range", self.remaining)
        gain = np.minimum(ratio * advantages, ratio.clip(1 - reach, 1 + reach) * advantages)
        reach = scheduled(settings, "clip_range_vf", self.remaining)
        values = old_values + (self.critic(weights, seen)[:, 0] - old_values).clip(-reach, reach)
        error = settings["vf_coef"] * (values - returns) ** 2
        return np.mean(error - gain - settings["ent_coef"] * entropy)

    def value(self, seen):
        return self.critic(self.weights, seen[None])[0, 0]

    def later(self, transition):
        if transition.status == TERMINATED:
            return 0
        return self.settings["gamma"] * self.value(self.normalizer.observation(transition.reached))

    def act(self, seen, step):
        key = draw(self.plan.key, step, ACTING)
        outputs = self.actor(self.weights, seen[None])[0]
        if self.log_stds:
            noise = portable.normals(streams.draws(np.uint64(key), np.arange(len(outputs)), 0))
            return outputs + np.exp(self.weights[: self.log_stds]) * noise
        return np.array(
            [
                (np.exp(logs).cumsum()[:-1] <= (draw(key, part) >> 11) / 2**53).sum()
                for part, logs in enumerate(self.log_softmax(outputs))
            ]
        )

    def step(self, copies, first):
        """A step of these copies. It gives a row for each, unless some are left out."""
        normalizer = self.normalizer
        steps = []
        for step, copy in enumerate(copies, first):
            seen = normalizer.observation(copy.seen)
            action = self.act(seen, step)
            self.actions.append(action.clip(*self.spaces.limits.T) if self.log_stds else action)
            transition = copy.step(self.actions[-1])
            transition = self.curiosity.added_to(
                transition, self.value(seen), self.later(transition), normalizer.reward_unit()
            )
            steps.append(transition._replace(seen=seen, action=action))
        if len(copies) < self.settings["n_envs"]:
            return
        normalizer.update(copies, steps)
        for step in steps:
            target = normalizer.reward(step.reward) + self.later(step)
            yield step.seen, step.action, self.value(step.seen), target, step.status == GOES_ON

    def rollout(self, copies, first, length):
        decay = self.settings["gamma"] * self.settings["gae_lambda"]
        rows = []
        for taken in range(0, length, len(copies)):
            rows += self.step(copies[: length - taken], first + taken)
        seen, actions, values, targets, goes_on = map(np.array, zip(*rows, strict=True))
        advantages = np.zeros(len(rows) + len(copies))
        for row in reversed(range(len(rows))):
            carried = decay * goes_on[row] * advantages[row + len(copies)]
            advantages[row] = targets[row] - values[row] + carried
        log_probs, _ = self.policy(self.weights, seen, actions)
        return seen, actions, log_probs, values, advantages[: len(rows)]

    def update(self, rollout, adam, shuffles):
        settings = self.settings
        order = np.arange(len(rollout[0]))
        for _ in range(settings["n_epochs"]):
            key = draw(self.plan.key, next(shuffles), SAMPLES)
            for index in range(1, len(order)):
                other = below(draw(key, index), index + 1)
                order[[index, other]] = order[[other, index]]
            for first in range(0, len(order), settings["batch_size"]):
                chosen = order[first : first + settings["batch_size"]]
                batch = [column[chosen] for column in rollout]
                log_ratio = self.policy(self.weights, *batch[:2])[0] - batch[2]
                approx_kl = np.mean(np.exp(log_ratio) - 1 - log_ratio)
                if approx_kl > 1.5 * settings.get("target_kl", np.inf):
                    self.cut_short += 1
                    return
                adam.step(partial(self.loss, batch), self.weights, self.remaining)

    def live(self):
        steps = self.plan.schedule.steps
        copies = [Copy(self.plan, number) for number in range(self.settings["n_envs"])]
        adam = Adam(self.settings, self.places, 1e-5)
        shuffles = itertools.count()
        size = len(copies) * self.settings["n_steps"]
        self.normalizer.look(copies)
        for first in range(0, steps, size):
            end = min(first + size, steps)
            self.remaining = 1 - end / steps
            self.update(self.rollout(copies, first, end - first), adam, shuffles)


class Dqn:
    def __init__(self, plan, mind, curiosity=()):
        self.plan = plan
        self.settings = plan.settings
        self.net = Net(mind.online, self.settings["activation_fn"])
        self.places = self.net.places
        self.weights = mind.online.weights.astype(float)
        self.target = self.weights.copy()
        self.normalizer = Normalizer(self.settings)
        self.curiosity = Curiosity(plan, curiosity)
        self.buffer = []

    @property
    def actions(self):
        return [[transition.action] for transition in self.buffer]

    def next_value(self, transition):
        if transition.status == TERMINATED:
            return 0
        return self.net(self.target, self.normalizer.observation(transition.reached)[None]).max()

    def batch(self, key):
        settings = self.settings
        copies = settings["n_envs"]
        kept = min(len(self.buffer), settings["buffer_size"] // copies * copies)
        rows = []
        for column in range(settings["batch_size"]):
            first = len(self.buffer) - 1 - below(draw(key, column), kept)
            target = 0
            discount = 1
            for transition in self.buffer[first::copies][: settings["n_steps"]]:
                target += discount * self.normalizer.reward(transition.reward)
                discount *= settings["gamma"]
                if transition.status != GOES_ON:
                    break
            target += discount * self.next_value(transition)
            seen = self.normalizer.observation(self.buffer[first].seen)
            rows.append((seen, self.buffer[first].action, target))
        return list(map(np.array, zip(*rows, strict=True)))

    def loss(self, batch, weights):
        seen, actions, targets = batch
        error = abs(self.net(weights, seen)[np.arange(len(seen)), actions] - targets)
        return np.where(error < 1, error**2 / 2, error - 0.5).mean()

    def epsilon(self, step):
        settings = self.settings
        if step < settings["learning_starts"]:
            return 1
        end = settings["exploration_fraction"] * self.plan.schedule.steps
        chances = settings["exploration_initial_eps"], settings["exploration_final_eps"]
        return np.interp(step, [0, end], chances)

    def step(self, copy, epsilon):
        bits = draw(self.plan.key, len(self.buffer), ACTING)
        (values,) = self.net(self.weights, self.normalizer.observation(copy.seen)[None])
        action = below(bits, len(values)) if fraction(bits) < epsilon else values.argmax()
        transition = copy.step(action)
        later = self.settings["gamma"] * self.next_value(transition)
        unit = self.normalizer.reward_unit()
        self.buffer.append(self.curiosity.added_to(transition, values[action], later, unit))

    def live(self):
        settings = self.settings
        steps = self.plan.schedule.steps
        copies = [Copy(self.plan, number) for number in range(settings["n_envs"])]
        adam = Adam(settings, self.places, 1e-8)
        updates = itertools.count()
        self.normalizer.look(copies)
        for rounds, first in enumerate(range(0, steps, len(copies)), 1):
            for copy in copies[: steps - first]:
                self.step(copy, self.epsilon(first))
            lived = len(self.buffer)
            if lived % len(copies) == 0:
                self.normalizer.update(copies, self.buffer[first:])
            if rounds % max(settings["target_update_interval"] // len(copies), 1) == 0:
                self.target += settings["tau"] * (self.weights - self.target)
            if rounds % settings["train_freq"] == 0 and lived > settings["learning_starts"]:
                for _ in range(settings["gradient_steps"]):
                    batch = self.batch(draw(self.plan.key, next(updates), SAMPLES))
                    adam.step(partial(self.loss, batch), self.weights, 1 - lived / steps)


def tile_q(plan, tiling, weights, curiosity=()):
    """Gives the actions taken, and changes `weights[tile, action]`. Every trace is kept in full."""
    settings = plan.settings
    copy = Copy(plan, 0)
    curious = Curiosity(plan, curiosity)
    traces = np.zeros_like(weights)
    actions = []
    for step in range(plan.schedule.steps):
        (tiles,) = tiling.rows(copy.seen[None])
        values = weights[tiles].sum(axis=0)
        best = np.flatnonzero(values == values.max())
        bits = draw(plan.key, step, ACTING)
        if fraction(bits) < settings["epsilon"]:
            action = below(bits, len(values))
        elif settings["ties"] == "random":
            action = best[below(draw(plan.key, step, TIES), len(best))]
        else:
            action = best[0]
        if action not in best:
            traces[:] = 0
        for tile in tiles:
            if settings["traces"] == "accumulating":
                traces[tile, action] += 1
            else:
                traces[tile, action] = 1
        transition = copy.step(action)
        later = 0
        if transition.status != TERMINATED:
            (reached,) = tiling.rows(transition.reached[None])
            later = settings["gamma"] * weights[reached].sum(axis=0).max()
        reward = curious.added_to(transition, values[action], later).reward
        delta = reward + later - values[action]
        weights += settings["alpha"] / len(tiles) * delta * traces
        traces *= settings["gamma"] * settings["lam"] if transition.status == GOES_ON else 0
        actions.append([action])
    return actions
