"""What formulas pay on a fixed set of trial steps, without any lifetime being lived."""

import hashlib

import numpy as np

from optreward.core.arrays import Floats
from optreward.formulas.evaluator import Payer
from optreward.formulas.trees import Tree
from optreward.rewards.formula_space import Formulas

WIDTH, LENGTH = 256, 4  # trial agents, and the steps that each takes
MAX_SAMPLES = 512  # of the domain's, besides those in which an input is at an extreme


class Probe:
    """The steps are the domain's own, in no real order, with the agent's inputs drawn at random."""

    def __init__(self, formulas: Formulas) -> None:
        assert formulas.alphabet
        samples, steps, dice = (
            formulas.alphabet.samples,
            formulas.alphabet.steps,
            np.random.default_rng(0),
        )
        chosen = dice.permutation(samples.shape[1])[:MAX_SAMPLES]
        chosen = np.union1d(chosen, [samples.argmin(axis=1), samples.argmax(axis=1)])
        shape = LENGTH, WIDTH
        order = dice.permutation(np.resize(chosen, LENGTH * WIDTH)).reshape(shape)
        self.names, self.domain = formulas.vocabulary.domain, samples[:, order]
        # The state that a step left is the one that the next trial agent reaches.
        self.domain = np.vstack([self.domain, np.roll(self.domain, -1, axis=-1)])

        def counts(most: float) -> Floats:
            """From 0 up, with as many below 10 as from 10 to 100."""
            return np.asarray(
                np.floor(
                    2.0 ** dice.integers(int(most).bit_length() + 1, size=shape)
                    * dice.random(shape)
                )
            )

        self.agent = {"age": np.floor(dice.random(shape) * steps), "episode_step": counts(steps)}
        self.agent |= {name: counts(steps / 10) for name in ("visits", "action_visits")}
        self.agent |= {name: 1 + counts(steps) for name in ("gap", "action_gap")}
        level = dice.uniform(-1, 1, shape)
        self.agent |= {
            name: level + dice.uniform(-0.3, 0.3, shape)
            for name in ("q", "value", "next_value", "later")
        }

    def pay(self, tree: Tree) -> Floats:
        payer = Payer(tree, self.names, WIDTH)
        steps = ({name: own[step] for name, own in self.agent.items()} for step in range(LENGTH))
        return np.concatenate([payer(self.domain[:, at], own) for at, own in enumerate(steps)])

    def fingerprint(self, tree: Tree) -> bytes:
        """The same for formulas that pay alike, as far as a learner's float32 can tell."""
        return hashlib.sha256((self.pay(tree).astype(np.float32) + 0).tobytes()).digest()
