"""Deep Q-learning, as Stable-Baselines3 has it.

Every `train_freq` steps of the copies, Adam takes `gradient_steps` steps on the Huber loss of

    Q(s, a) - (r_1 + ... + gamma^(n-1) * r_n + gamma^n * max Q_target(s_n, .))

over transitions drawn from the replay buffer. A sum stops early where its episode or the buffer
ends, and has its last term unless the episode terminated. The buffer holds observations and rewards
as they came, and they are normalised when they are drawn.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays
from optreward.engine.cpu.networks import environment_steps, greedy, network, normalization
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.environment_steps import ACTING, SAMPLES, WEIGHTS, Life
from optreward.engine.cpu.networks.greedy import Head
from optreward.engine.cpu.networks.matrices import LANES, Numbers, vector
from optreward.engine.cpu.networks.network import BLOCK, Adam, Network, forward
from optreward.engine.cpu.networks.normalization import Normalizer, scaled_reward, show
from optreward.engine.cpu.networks.program import NetworkProgram, falls, record
from optreward.numerics.kernels import Kernel, called, compact
from optreward.numerics.streams import below, draw, fraction
from optreward.numerics.vectors import fma, store, zeros
from optreward.simulators.dynamics import GOES_ON, Spaces

ADAM_EPSILON = 1e-8

_WHOLE = "n_envs", "n_steps", "batch_size", "learning_starts", "train_freq", "gradient_steps"
_REAL = "learning_rate", "learning_rate_fall", "gamma", "tau", "max_grad_norm"
_EXPLORATION = "exploration_fraction", "exploration_initial_eps", "exploration_final_eps"
SETTINGS = np.dtype(
    [(key, "i8") for key in (*_WHOLE, "target_update_interval", "updates", "updates_due")]
    + [(key, "f8") for key in (*_REAL, *_EXPLORATION)]
)
TRANSITION = np.dtype([("reward", "f4"), ("action", "i2"), ("status", "i2")])
SAMPLE = np.dtype(
    [
        *(("action", "i8"), ("value", "f8"), ("top", "f8")),  # of a step being taken
        *(("at", "i8"), ("earned", "f8"), ("discount", "f8")),  # of one being learned from
    ]
)


class Mind(NamedTuple):
    settings: NDArray[np.void]  # [1]
    online: Network
    target: Network
    adam: Adam
    head: Head
    normalizer: Normalizer
    transitions: NDArray[np.void]  # the replay buffer, by step modulo its length
    before: Numbers  # [transition, number]
    after: Numbers
    samples: NDArray[np.void]  # [column of a block]


@called
def _follow(mind: Mind, share: float) -> None:
    """Move the target network by this share of the way to the other."""
    online, target = mind.online.weights, mind.target.weights
    for at in range(0, len(online), LANES):
        store(target, at, fma(vector(online, at), share, vector(target, at) * (1 - share)))


@Kernel
def be_born(life: Life, mind: Mind) -> None:
    network.start_uniformly(mind.online, draw(life.clock[0].key, 0, WEIGHTS))
    _follow(mind, 1.0)
    normalization.add_observations(mind.normalizer, life.observations)


@compact
def _epsilon(settings: Any, clock: Any) -> Any:
    if clock.step < settings.learning_starts:
        return 1.0
    if clock.step >= settings.exploration_fraction * clock.steps:
        return settings.exploration_final_eps
    share = clock.step / (settings.exploration_fraction * clock.steps)
    initial = settings.exploration_initial_eps
    return initial + share * (settings.exploration_final_eps - initial)


@compact
def _choose(life: Life, mind: Mind, first: int, count: int, epsilon: float) -> None:
    """The actions of a block of copies."""
    clock, online = life.clock[0], mind.online
    for column in range(count):
        show(mind.normalizer, online, column, life.observations, first + column)
    outputs = forward(online, count)
    for column in range(count):
        own, bits = mind.samples[column], draw(clock.key, clock.step + column, ACTING)
        own.action, own.top = greedy.best(online, column)
        if fraction(bits) < epsilon:
            own.action = below(bits, online.layers[-1].outputs)
        own.value = online.values[outputs + own.action * BLOCK + column]


@called
def _act(life: Life, mind: Mind, first: int, count: int, epsilon: float) -> None:
    """Take a step in each of a block of copies."""
    normalizer = mind.normalizer
    _choose(life, mind, first, count, epsilon)
    for column in range(count):
        copy, step, chosen = first + column, life.clock[0].step, mind.samples[column]
        if not environment_steps.check_value(life, chosen.top):
            return
        at = step % len(mind.transitions)
        for number in range(mind.before.shape[1]):
            mind.before[at, number] = life.observations[copy, number]
        life.actions[copy, 0], own = chosen.action, mind.transitions[at]
        status = environment_steps.take(life, copy)
        after = greedy.estimate(
            life, normalizer, mind.online, copy, environment_steps.bootstraps(status)
        )
        reward = environment_steps.pay(life, copy, status, (chosen.value, chosen.top, after))
        own.reward, own.action, own.status = reward, chosen.action, status
        normalizer.last_steps[copy].reward = reward
        normalizer.last_steps[copy].status = status
        for number in range(mind.after.shape[1]):
            mind.after[at, number] = life.observations[copy, number]
        if step < len(life.notes):
            show(normalizer, mind.target, 0, mind.after, at)
            forward(mind.target, np.int64(1))
            later = greedy.best(mind.target, 0)[1] * environment_steps.bootstraps(status)
            note = life.notes[step]
            note.value, note.advantage = chosen.top, chosen.value - chosen.top
            target = scaled_reward(normalizer, reward) + mind.settings[0].gamma * later
            note.td_error = target - chosen.value
        environment_steps.move_on(life, copy, status)


@compact
def _sample(mind: Mind, steps: int, bits: Any, column: int) -> None:
    """Draw a transition, and show the target network where its sum of rewards ends."""
    settings, size, sample = mind.settings[0], len(mind.transitions), mind.samples[column]
    step = steps - 1 - below(bits, min(steps, size))
    sample.at = at = step % size
    sample.earned, sample.discount = 0.0, 1.0
    for left in range(settings.n_steps, 0, -1):
        reward = np.float64(mind.transitions[at].reward)
        sample.earned += sample.discount * scaled_reward(mind.normalizer, reward)
        sample.discount *= settings.gamma
        step += settings.n_envs
        if left == 1 or mind.transitions[at].status != GOES_ON or step >= steps:
            break
        at = step % size
    sample.discount *= environment_steps.bootstraps(mind.transitions[at].status)
    show(mind.normalizer, mind.target, column, mind.after, at)


@called
def add_gradient(mind: Mind, steps: int, key: Any) -> None:
    """That of the loss on a minibatch, which `key` draws from the first so many steps."""
    online, size = mind.online, mind.settings[0].batch_size
    for first in range(0, size, BLOCK):
        count = min(BLOCK, size - first)
        for column in range(count):
            _sample(mind, steps, draw(key, first + column, 0), column)
        forward(mind.target, count)
        for column in range(count):
            sample = mind.samples[column]
            sample.earned += sample.discount * greedy.best(mind.target, column)[1]
            show(mind.normalizer, online, column, mind.before, sample.at)
        outputs = forward(online, count)
        for at in range(outputs, outputs + online.layers[-1].outputs * BLOCK, LANES):
            store(online.errors, at, zeros(online.errors, LANES))
        for column in range(count):
            sample = mind.samples[column]
            at = outputs + mind.transitions[sample.at].action * BLOCK + column
            error = online.values[at] - sample.earned
            # An error that is not finite must not be clipped into one that is.
            online.errors[at] = min(max(error, -1.0), 1.0) / size + error * 0
        network.backward(online, count)


@Kernel
def learn(life: Life, mind: Mind, turns: int) -> bool:
    settings, clock = mind.settings[0], life.clock[0]
    for _ in range(turns):
        if settings.updates_due and clock.health == environment_steps.ALIVE:
            add_gradient(mind, clock.step, draw(clock.key, settings.updates, SAMPLES))
            rate = settings.learning_rate - settings.learning_rate_fall * (clock.step / clock.steps)
            most = settings.max_grad_norm
            environment_steps.check(
                life, network.descend(mind.online, mind.adam, rate, most, ADAM_EPSILON)
            )
            settings.updates += 1
            settings.updates_due -= 1
        elif environment_steps.is_learning(life):
            copies = min(settings.n_envs, clock.steps - clock.step)
            epsilon, rounds = _epsilon(settings, clock), clock.step // settings.n_envs + 1
            for first in range(0, copies, BLOCK):
                _act(life, mind, first, min(BLOCK, copies - first), epsilon)
            if copies == settings.n_envs:
                normalization.add_observations(mind.normalizer, life.observations)
                normalization.add_rewards(mind.normalizer)
            if rounds % max(settings.target_update_interval // settings.n_envs, 1) == 0:
                _follow(mind, settings.tau)
            if rounds % settings.train_freq == 0 and clock.step > settings.learning_starts:
                settings.updates_due = settings.gradient_steps
        else:
            return True
    return False


@Kernel
def test(life: Life, mind: Mind, turns: int) -> Any:
    return greedy.test(life, mind.normalizer, mind.online, mind.online, mind.head, turns)


class DqnProgram(NetworkProgram):
    be_born, learn, test = be_born, learn, test

    def __init__(
        self, new: Allocator, settings: Mapping[str, Any], spaces: Spaces, steps: int
    ) -> None:
        self.activation, copies = settings["activation_fn"], settings["n_envs"]
        shape = [*settings["net_arch"], len(spaces.actions)]
        (online,), adam = network.networks(new, spaces, [shape], self.activation)
        between, updates = settings["train_freq"] * copies, settings["gradient_steps"]
        updates = between if updates < 0 else updates
        size = min(max(settings["buffer_size"] // copies, 1) * copies, steps)
        self.mind = Mind(
            record(new, SETTINGS, {**settings, **falls(settings), "gradient_steps": updates}),
            online,
            online._replace(weights=new(len(online.weights), np.float32)),
            adam,
            greedy.head_of(spaces),
            normalization.normalizer_of(new, settings, spaces),
            new(size, TRANSITION),
            new((size, len(spaces.names)), np.float32),
            new((size, len(spaces.names)), np.float32),
            new(BLOCK, SAMPLE),
        )
        passes = 8 + 5 * updates * settings["batch_size"] // between
        self.effort = 30 + len(online.weights) * passes // 300

    def policy(self) -> Arrays:
        return {
            **network.as_arrays(self.mind.online),
            **normalization.as_arrays(self.mind.normalizer),
            "activation": np.array(self.activation),
        }
