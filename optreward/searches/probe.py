"""What formulas pay on a fixed set of trial steps, without any lifetime being lived."""

import hashlib

import numpy as np

from optreward.core.arrays import Floats
from optreward.formulas.evaluator import CompiledFormula
from optreward.formulas.trees import Tree, over_lifetime
from optreward.rewards.formula_space import Formulas

WIDTH = 256  # trial agents
LENGTH = 4  # steps that each takes
MAX_SAMPLES = 512  # of the domain's, besides those in which an input is at an extreme


class Probe:
    """Trial steps: the domain's own in no real order, with the agent's inputs drawn at random."""

    def __init__(self, formulas: Formulas) -> None:
        assert formulas.alphabet
        rng = np.random.default_rng(0)
        self.steps = formulas.alphabet.steps
        self.names = formulas.vocabulary.domain
        self.domain = _domain_inputs(formulas.alphabet.samples, rng)
        self.agent = _agent_inputs(self.steps, rng)

    def pay(self, tree: Tree) -> Floats:
        payer = CompiledFormula(over_lifetime(tree, self.steps), self.names, WIDTH)
        paid = []
        for step in range(LENGTH):
            agent = {name: values[step] for name, values in self.agent.items()}
            paid.append(payer(self.domain[:, step], agent))
        return np.concatenate(paid)

    def fingerprint(self, tree: Tree) -> bytes:
        """The same for formulas that pay alike, as far as a learner's float32 can tell."""
        return hashlib.sha256((self.pay(tree).astype(np.float32) + 0).tobytes()).digest()


def _domain_inputs(samples: Floats, rng: np.random.Generator) -> Floats:
    """[input, step, agent], from `samples[input, sample]`. Those before each step come last."""
    chosen = rng.permutation(samples.shape[1])[:MAX_SAMPLES]
    chosen = np.union1d(chosen, [samples.argmin(axis=1), samples.argmax(axis=1)])
    order = rng.permutation(np.resize(chosen, LENGTH * WIDTH)).reshape(LENGTH, WIDTH)
    reached = samples[:, order]
    # The state that a step left is the one that the next trial agent reaches.
    return np.vstack([reached, np.roll(reached, -1, axis=-1)])


def _agent_inputs(steps: int, rng: np.random.Generator) -> dict[str, Floats]:
    """By name, [step, agent], as they may be in a lifetime of so many steps."""
    shape = LENGTH, WIDTH

    def counts(most: float) -> Floats:
        """From 0 up, with as many below 10 as from 10 to 100."""
        tops = 2.0 ** rng.integers(int(most).bit_length() + 1, size=shape)
        return np.asarray(np.floor(tops * rng.random(shape)))

    inputs = {"age": np.floor(rng.random(shape) * steps), "episode_step": counts(steps)}
    for name in ("visits", "action_visits"):
        inputs[name] = counts(steps / 10)
    for name in ("gap", "action_gap"):
        inputs[name] = 1 + counts(steps)
    level = rng.uniform(-1, 1, shape)
    for name in ("q", "value", "next_value", "later"):
        inputs[name] = level + rng.uniform(-0.3, 0.3, shape)
    return inputs
