"""From groups of candidates to the `Payment` of a batch, for one world and one learner.

A `Group` is some candidates with one `Reward`, which differ only in their numbers. That reward's
formula is lowered in one of three ways:

| Formula | Table | Code |
|---|---|---|
| `meal + a` | all of it | none |
| `meal + a * novelty` | `meal` | its *curiosity*: features of history that are weighted and added |
| `meal + a * tanh(novelty)` | none of it | all of it |

A learner that reads machines also gets in its table the parts of the last sort that can go there.
"""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.core.errors import InputError
from optreward.engine.interface import Payment
from optreward.engine.learner import Learner
from optreward.engine.worlds.interface import World
from optreward.formulas import trees
from optreward.formulas.instructions import code_of, tallied_parts
from optreward.formulas.registers import MAX_PARTS
from optreward.formulas.trees import AGENT, Tree
from optreward.formulas.vocabulary import OF_VISITS
from optreward.rewards import lowering
from optreward.rewards.lowering import Split
from optreward.rewards.reward import MACHINE, Group, Reward, plus_features
from optreward.rewards.settings import FEATURES

HISTORY_EFFORT = 8  # what counting visits, or delay, adds to a step


def effort_of(formula: Tree) -> int:
    """What a formula adds to a step of a tabular learner, in such steps."""
    if formula.is_table:
        return 0
    if any(name in (*OF_VISITS, *FEATURES) for name in formula.leaves(AGENT)):
        return 1 + formula.size // 12 + HISTORY_EFFORT
    return 1 + formula.size // 12


_over_lifetime = functools.lru_cache(4096)(trees.over_lifetime)


class _Lowering(NamedTuple):
    """How one reward is lowered."""

    split: Split
    pays_machine: bool
    """Whether the machine's pay goes into the table, apart from the rest."""


@dataclass(frozen=True)
class Lowerer:
    world: World
    learner: Learner
    steps: int
    """Of a lifetime."""

    def _formula(self, reward: Reward) -> Tree:
        return _over_lifetime(reward.formula, self.steps)

    def _plan(self, reward: Reward) -> _Lowering:
        formula = self._formula(reward)
        rest = None if reward.machines is None else lowering.without_machine(formula)
        split = lowering.split(formula if rest is None else rest, self.world.columns)
        if self.learner.reads_machines and split.interpreted:
            split = lowering.split_by_parts(split.interpreted, self.world.columns)
        return _Lowering(split, pays_machine=rest is not None)

    def kinship(self, reward: Reward) -> Hashable:
        """Equal for rewards that can share a batch: those that need the same code, if any."""
        split = self._plan(reward).split
        if split.interpreted is None:  # One code serves any curiosity, with weights of 0.
            return bool(split.curiosity)
        return reward.formula

    def needs_code(self, reward: Reward) -> bool:
        split = self._plan(reward).split
        return bool(split.interpreted or split.curiosity)

    def settings(self, groups: Sequence[Group]) -> NDArray[np.void]:
        """The learner's `records` [candidate], one group after another."""
        return self.learner.records(np.concatenate([group.settings for group in groups]))

    def table(self, group: Group, world: World | None = None) -> Floats:
        """What is lowered of a group's rewards [candidate, column], with any shift and shaping."""
        world = world or self.world
        columns = world.columns
        split, pays_machine = self._plan(group.reward)
        settings = self.settings([group])
        table: Floats = settings["reward_shift"][:, None] * columns.steps + 0.0
        if group.reward.machines is not None:
            shaping = settings["shaping"]
            table += world.machine_pay(group.edges, shaping, settings["gamma"])
            if not pays_machine:  # The formula pays for the machine, so only the shaping is left.
                no_shaping = np.zeros_like(shaping)
                table -= world.machine_pay(group.edges, no_shaping, settings["gamma"])
        lowering.add_to_table(table, split.tabulated, group.constants, columns)
        return table

    def untabulated(self, group: Group) -> Tree | None:
        """What the table leaves out of the first candidate's reward, with its numbers in it."""
        split = self._plan(group.reward).split
        weighted = [
            trees.apply("*", weight, Tree(AGENT, (), name))
            for name, weight in split.curiosity.items()
        ]
        rest = split.interpreted or trees.sum_of(weighted)
        numbers = {name: float(values[0]) for name, values in group.constants.items()}
        rest = trees.tidied(rest.bound(numbers))
        return None if rest == trees.ZERO else rest

    def payment(self, groups: Sequence[Group], tallies: bool) -> Payment:
        """For groups of one `kinship`, one after another. Code `tallies` what its parts pay."""
        payment = Payment(np.concatenate([self.table(group) for group in groups]))
        count = len(payment.table)
        curiosity = self._curiosity(groups)
        if self.learner.reads_machines:
            payment = payment._replace(counterfactual=self._counterfactual(groups))
        if self.learner.adapts_reward:
            weights = np.concatenate([self._weights(group) for group in groups])
            return payment._replace(weights=weights, features=curiosity)
        if curiosity:
            formula = trees.tidied(plus_features(trees.ZERO, curiosity))
            return payment._replace(code=code_of(formula, self.world.inputs, curiosity, count))
        if interpreted := self._plan(groups[0].reward).split.interpreted:
            constants = {
                name: np.concatenate([group.constants[name] for group in groups])
                for name in groups[0].constants
            }
            code = code_of(interpreted, self.world.inputs, constants, count, tallies)
            return payment._replace(code=code)
        return payment

    def _curiosity(self, groups: Sequence[Group]) -> dict[str, Floats]:
        """The weights [candidate] of each feature of history that any of them adds."""
        splits = [self._plan(group.reward).split for group in groups]
        return {
            name: np.concatenate(
                [
                    lowering.weight_of(
                        split.curiosity.get(name, trees.ZERO), group.constants, len(group.rows)
                    )
                    for group, split in zip(groups, splits, strict=True)
                ]
            )
            for name in FEATURES
            if any(name in split.curiosity for split in splits)
        }

    def _weights(self, group: Group) -> Floats:
        """Those [candidate, term] of a reward that is written as a sum of terms or of edges."""
        if group.reward.machines is None:
            return np.column_stack(list(group.constants.values())[: self.world.terms])
        if group.edges is None:
            return np.zeros((len(group.rows), self.world.terms))
        return group.edges

    def _counterfactual(self, groups: Sequence[Group]) -> Floats:
        for group in groups:
            self.check(group.reward)
        every_state = self.world.counterfactual()
        return np.concatenate([self.table(group, every_state) for group in groups])

    def check(self, reward: Reward) -> None:
        interpreted = self._plan(reward).split.interpreted
        if self.learner.reads_machines and interpreted and MACHINE in interpreted.nodes():
            raise InputError(
                f"learner.name = {self.learner.name!r} learns from what each state of a machine "
                "would have paid, which is not known where the formula mixes that pay with the "
                'agent\'s past. Add the pay as it is, as in "machine + 0.1 * novelty", or use '
                "another learner."
            )

    def earned(self, group: Group, times: Floats, tallied: Floats | None) -> Floats:
        """What each of a formula's `tallied_parts` paid [candidate, lifetime, part], or NaN.

        `times` are the counts [candidate, lifetime, column], and `tallied` is what any code has
        summed [candidate, lifetime, part of the code].
        """
        earned = np.zeros((*times.shape[:2], MAX_PARTS))
        interpreted = self._plan(group.reward).split.interpreted
        in_code = tallied_parts(interpreted) if interpreted else []
        for place, part in enumerate(tallied_parts(self._formula(group.reward))):
            if part in in_code and tallied is not None:
                earned[..., place] = tallied[..., in_code.index(part)]
            else:
                columns = self.world.columns
                table = lowering.tabulated(part, group.constants, len(times), columns)
                earned[..., place] = (times * table[:, None]).sum(axis=-1)
        return earned
