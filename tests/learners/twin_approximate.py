"""The learners with networks or tiles in plain NumPy. Every gradient is a finite difference."""

import itertools
from functools import partial

import numpy as np

from optreward.engine.cpu.networks.environment_steps import (
    ACTING,
    ENVIRONMENT,
    EPISODES,
    SAMPLES,
    TIES,
)
from optreward.numerics import streams
from optreward.simulators.dynamics import DRAW, GOES_ON, RESET, STEP, TERMINATED, TRUNCATED


def draw(key, step, slot=0):
    return int(streams.draws(np.uint64(key), step, slot)[0])


def below(bits, count):
    return (bits >> 32) * count >> 32


def fraction(bits):
    return (bits % 2**32 + 0.5) / 2**32


class Copy:
    """One copy of a simulator, which Python steps."""

    def __init__(self, plan, number):
        self.plan, self.key, self.episode = plan, draw(plan.key, number, EPISODES), -1
        self.row = np.zeros(1, plan.dynamics.row)
        plan.dynamics.interpret(self.row, DRAW, draw(plan.key, 0, ENVIRONMENT), 0)
        self.restart()

    def restart(self):
        self.episode, self.age = self.episode + 1, 0
        self.plan.dynamics.interpret(self.row, RESET, draw(self.key, self.episode), 0)

    @property
    def seen(self):
        return self.row["observation"][0].astype(float)

    def step(self, action):
        """The reward, the status and the observation reached."""
        self.row["action"] = action
        status = self.plan.dynamics.interpret(
            self.row, STEP, draw(self.key, self.episode), self.age
        )
        self.age += 1
        status = TRUNCATED if status == GOES_ON and self.age == self.plan.limit else status
        found = self.row["amounts"][0] @ self.plan.pay, status, self.seen
        if status != GOES_ON:
            self.restart()
        return found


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
        self.options = {"clip_obs": 10, "clip_reward": 10, "epsilon": 1e-8}
        self.options |= (
            given if isinstance(given, dict) else {"norm_obs": given, "norm_reward": given}
        )
        self.gamma = settings["gamma"]
        self.returns = np.zeros(settings["n_envs"])
        self.of_observations = RunningMeanStd()
        self.of_returns = RunningMeanStd()

    def look(self, copies):
        self.of_observations.samples += [copy.seen for copy in copies]

    def update(self, copies, rewards, statuses):
        """After a step of every copy."""
        self.look(copies)
        self.returns = self.gamma * self.returns + rewards
        self.of_returns.samples += self.returns.tolist()
        self.returns[np.array(statuses) != GOES_ON] = 0

    def observation(self, seen):
        if not self.options["norm_obs"]:
            return seen
        mean, variance = self.of_observations.moments()
        most = self.options["clip_obs"]
        return np.clip((seen - mean) / np.sqrt(variance + self.options["epsilon"]), -most, most)

    def reward(self, reward):
        if not self.options["norm_reward"]:
            return reward
        _, variance = self.of_returns.moments()
        most = self.options["clip_reward"]
        return np.clip(reward / np.sqrt(variance + self.options["epsilon"]), -most, most)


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
        self.places = np.concatenate([own.ravel() for layer in self.layers for own in layer])
        self.activation = np.tanh if activation == "tanh" else lambda x: np.maximum(x, 0)
        self.one_hot = network.layers[0]["one_hot"]

    def __call__(self, weights, x):
        x = np.eye(len(self.layers[0][0]))[x[:, 0].astype(int)] if self.one_hot else x
        for at, (matrix, biases) in enumerate(self.layers):
            x = (self.activation(x) if at else x) @ weights[matrix] + weights[biases]
        return x


def slope(loss, weights, direction, h=1e-6):
    return (loss(weights + h * direction) - loss(weights - h * direction)) / (2 * h)


class Adam:
    def __init__(self, settings, places, epsilon):
        self.settings, self.places, self.epsilon = settings, places, epsilon
        self.mean = self.square = self.steps = 0

    def step(self, loss, weights, remaining):
        axes = np.eye(len(weights))[self.places]
        gradient = np.array([slope(loss, weights, axis) for axis in axes])
        gradient *= min(1, self.settings["max_grad_norm"] / (np.linalg.norm(gradient) + 1e-6))
        self.steps += 1
        self.mean = 0.9 * self.mean + 0.1 * gradient
        self.square = 0.999 * self.square + 0.001 * gradient**2
        mean, square = self.mean / (1 - 0.9**self.steps), self.square / (1 - 0.999**self.steps)
        rate = scheduled(self.settings, "learning_rate", remaining)
        weights[self.places] -= rate * mean / (square**0.5 + self.epsilon)


class Ppo:
    def __init__(self, plan, mind):
        self.plan, self.settings, self.limits = plan, plan.settings, plan.dynamics.spaces.limits
        activation = self.settings["activation_fn"]
        self.actor, self.critic = Net(mind.actor, activation), Net(mind.critic, activation)
        self.weights, self.deviations = mind.actor.weights.astype(float), len(mind.head.limits)
        self.places = [*range(self.deviations), *self.actor.places, *self.critic.places]
        self.actions, self.cut_short = [], 0
        self.normalizer = Normalizer(self.settings)
        self.remaining = 1

    def log_chances(self, outputs):
        """Of each choice, for each part of an action."""
        parts = np.split(outputs, np.cumsum(self.plan.dynamics.spaces.choices)[:-1], axis=-1)
        return [logits - np.log(np.exp(logits).sum(-1, keepdims=True)) for logits in parts]

    def policy(self, weights, seen, actions):
        """The log of the actions' chances, less a constant, and the entropies likewise."""
        outputs, log_sd = self.actor(weights, seen), weights[: self.deviations]
        if self.deviations:
            return (-(((actions - outputs) / np.exp(log_sd)) ** 2) / 2 - log_sd).sum(
                1
            ), log_sd.sum()
        log_chance = entropy = 0
        for logs, taken in zip(self.log_chances(outputs), actions.T, strict=True):
            log_chance += logs[np.arange(len(logs)), taken.astype(int)]
            entropy -= (np.exp(logs) * logs).sum(1)
        return log_chance, entropy

    def loss(self, weights, seen, actions, log_chances, values, advantages):
        settings, returns = self.settings, values + advantages
        if settings["normalize_advantage"] and len(seen) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)
        now, entropy = self.policy(weights, seen, actions)
        ratio = np.exp(now - log_chances)
        reach = scheduled(settings, "clip_range", self.remaining)
        gain = np.minimum(ratio * advantages, ratio.clip(1 - reach, 1 + reach) * advantages)
        reach = scheduled(settings, "clip_range_vf", self.remaining)
        value = values + (self.critic(weights, seen)[:, 0] - values).clip(-reach, reach)
        error = settings["vf_coef"] * (value - returns) ** 2
        return np.mean(error - gain - settings["ent_coef"] * entropy)

    def loss_on(self, batch, weights):
        return self.loss(weights, *batch)

    def value(self, seen):
        return self.critic(self.weights, seen[None])[0, 0]

    def act(self, seen, step):
        key = draw(self.plan.key, step, ACTING)
        outputs = self.actor(self.weights, seen[None])[0]
        if self.deviations:
            noise = streams.normal.py_func(np.uint64([draw(key, at) for at in range(len(outputs))]))
            return outputs + np.exp(self.weights[: self.deviations]) * noise
        return np.array(
            [
                (np.exp(logs).cumsum()[:-1] <= (draw(key, part) >> 11) / 2**53).sum()
                for part, logs in enumerate(self.log_chances(outputs))
            ]
        )

    def step(self, copies, first):
        """A step of these copies. It gives a row for each, unless some are left out."""
        normalizer = self.normalizer
        steps = []
        for step, copy in enumerate(copies, first):
            seen = normalizer.observation(copy.seen)
            action = self.act(seen, step)
            self.actions.append(action.clip(*self.limits.T) if self.deviations else action)
            steps.append((seen, action, *copy.step(self.actions[-1])))
        if len(copies) < self.settings["n_envs"]:
            return
        _, _, rewards, statuses, _ = zip(*steps, strict=True)
        normalizer.update(copies, rewards, statuses)
        for seen, action, reward, status, reached in steps:
            later = 0 if status == TERMINATED else self.value(normalizer.observation(reached))
            target = normalizer.reward(reward) + self.settings["gamma"] * later
            yield seen, action, self.value(seen), target, status == GOES_ON

    def rollout(self, copies, first, length):
        gamma = self.settings["gamma"]
        rows = []
        for taken in range(0, length, len(copies)):
            rows += self.step(copies[: length - taken], first + taken)
        seen, actions, values, targets, goes_on = map(np.array, zip(*rows, strict=True))
        size = len(rows)
        advantages = np.zeros(size + len(copies))
        for at in reversed(range(size)):
            carried = (
                gamma * self.settings["gae_lambda"] * goes_on[at] * advantages[at + len(copies)]
            )
            advantages[at] = targets[at] - values[at] + carried
        log_chances = self.policy(self.weights, seen, actions)[0]
        return seen, actions, log_chances, values, advantages[:size]

    def update(self, rollout, adam, shuffles):
        settings, order = self.settings, np.arange(len(rollout[0]))
        for _ in range(settings["n_epochs"]):
            key = draw(self.plan.key, next(shuffles), SAMPLES)
            for at in range(1, len(order)):
                other = below(draw(key, at), at + 1)
                order[[at, other]] = order[[other, at]]
            for first in range(0, len(order), settings["batch_size"]):
                batch = [own[order[first : first + settings["batch_size"]]] for own in rollout]
                moved = self.policy(self.weights, *batch[:2])[0] - batch[2]
                if np.mean(np.exp(moved) - 1 - moved) > 1.5 * settings.get("target_kl", np.inf):
                    self.cut_short += 1
                    return
                adam.step(partial(self.loss_on, batch), self.weights, self.remaining)

    def live(self):
        copies = [Copy(self.plan, number) for number in range(self.settings["n_envs"])]
        adam, shuffles = Adam(self.settings, self.places, 1e-5), itertools.count()
        size = len(copies) * self.settings["n_steps"]
        self.normalizer.look(copies)
        for first in range(0, self.plan.steps, size):
            end = min(first + size, self.plan.steps)
            self.remaining = 1 - end / self.plan.steps
            self.update(self.rollout(copies, first, end - first), adam, shuffles)


class Dqn:
    def __init__(self, plan, mind):
        self.plan, self.settings = plan, plan.settings
        self.net = Net(mind.online, self.settings["activation_fn"])
        self.weights = mind.online.weights.astype(float)
        self.target, self.places = self.weights.copy(), self.net.places
        self.actions, self.buffer = [], []
        self.normalizer = Normalizer(self.settings)

    def batch(self, key):
        settings, buffer, rows = self.settings, self.buffer, []
        kept = min(len(buffer), settings["buffer_size"] // settings["n_envs"] * settings["n_envs"])
        for column in range(settings["batch_size"]):
            at = len(buffer) - 1 - below(draw(key, column), kept)
            earned, discount = 0, 1
            for transition in buffer[at :: settings["n_envs"]][: settings["n_steps"]]:
                reward, status, reached = transition[2:]
                earned += discount * self.normalizer.reward(reward)
                discount *= settings["gamma"]
                if status != GOES_ON:
                    break
            reached = self.normalizer.observation(reached)
            later = 0 if status == TERMINATED else self.net(self.target, reached[None]).max()
            seen, action = buffer[at][:2]
            rows.append((self.normalizer.observation(seen), action, earned + discount * later))
        return list(map(np.array, zip(*rows, strict=True)))

    def loss(self, weights, seen, actions, targets):
        error = abs(self.net(weights, seen)[np.arange(len(seen)), actions] - targets)
        return np.where(error < 1, error**2 / 2, error - 0.5).mean()

    def loss_on(self, batch, weights):
        return self.loss(weights, *batch)

    def epsilon(self, step):
        own = [
            self.settings[f"exploration_{key}"] for key in ("fraction", "initial_eps", "final_eps")
        ]
        if step < self.settings["learning_starts"]:
            return 1
        return np.interp(step, [0, own[0] * self.plan.steps], own[1:])

    def live(self):
        settings, buffer, updates = self.settings, self.buffer, itertools.count()
        copies = [Copy(self.plan, number) for number in range(settings["n_envs"])]
        adam = Adam(settings, self.places, 1e-8)
        self.normalizer.look(copies)
        for rounds, first in enumerate(range(0, self.plan.steps, len(copies)), 1):
            for step, copy in zip(range(first, self.plan.steps), copies, strict=False):
                bits = draw(self.plan.key, step, ACTING)
                values = self.net(self.weights, self.normalizer.observation(copy.seen)[None])
                action = (
                    below(bits, values.size)
                    if fraction(bits) < self.epsilon(first)
                    else values.argmax()
                )
                self.actions.append([action])
                buffer.append((copy.seen, action, *copy.step(action)))
            if len(buffer) % len(copies) == 0:
                _, _, rewards, statuses, _ = zip(*buffer[first:], strict=True)
                self.normalizer.update(copies, rewards, statuses)
            if rounds % max(settings["target_update_interval"] // len(copies), 1) == 0:
                self.target += settings["tau"] * (self.weights - self.target)
            if rounds % settings["train_freq"] == 0 and len(buffer) > settings["learning_starts"]:
                for _ in range(settings["gradient_steps"]):
                    batch = self.batch(draw(self.plan.key, next(updates), SAMPLES))
                    remaining = 1 - len(buffer) / self.plan.steps
                    adam.step(partial(self.loss_on, batch), self.weights, remaining)


def tile_q(plan, tiling, weights):
    """Gives the actions taken, and changes `weights[tile, action]`. Every trace is kept in full."""
    settings, copy, traces, actions = plan.settings, Copy(plan, 0), np.zeros_like(weights), []
    for step in range(plan.steps):
        (tiles,) = tiling.rows(copy.seen[None])
        values, bits = weights[tiles].sum(axis=0), draw(plan.key, step, ACTING)
        best = np.flatnonzero(values == values.max())
        if fraction(bits) < settings["epsilon"]:
            action = below(bits, len(values))
        else:
            at_random = settings["ties"] == "random"
            action = best[below(draw(plan.key, step, TIES), len(best)) * at_random]
        if action not in best:
            traces[:] = 0
        for tile in tiles:
            traces[tile, action] = 1 + traces[tile, action] * (settings["traces"] == "accumulating")
        reward, status, reached = copy.step(action)
        later = 0 if status == TERMINATED else weights[tiling.rows(reached[None])[0]].sum(0).max()
        error = reward + settings["gamma"] * later - values[action]
        weights += settings["alpha"] / len(tiles) * error * traces
        traces *= settings["gamma"] * settings["lam"] * (status == GOES_ON)
        actions.append([action])
    return actions
