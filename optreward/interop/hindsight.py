"""What a formula would have paid for a step, had its goal been another.

`own` is computed anew. All else is paid as it was on the real step, whose `info` keeps it: the
other terms, the agent's inputs and the memories.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from optreward.core.errors import InputError
from optreward.formulas.printer import text_of
from optreward.formulas.stepwise import Stepwise
from optreward.formulas.trees import AGENT, DOMAIN, MEMORIES, Tree, apply
from optreward.interop.terms import OWN

GOAL_FREE = "goal_free_terms"
"""The key of `info` that holds what hindsight replay needs of a step."""

_KEEP_INFO = "In Stable-Baselines3 that is replay_buffer_kwargs={'copy_info_dict': True}."


def _of_the_past(tree: Tree) -> Iterator[Tree]:
    """The largest subtrees that do not follow from the step alone."""
    if tree.operation in (AGENT, *MEMORIES):
        yield tree
    else:
        for operand in tree.operands:
            yield from _of_the_past(operand)


class Hindsight:
    def __init__(self, formula: Tree, goal_free: Collection[str]) -> None:
        self._terms = formula.leaves(DOMAIN)
        self._goal_free = goal_free
        self._past = {subtree: f"({text_of(subtree)})" for subtree in _of_the_past(formula)}
        """Each with its key in `info`, which no term of a formula can have."""
        replayed = self._with_past_as_terms(formula)
        self._kept = [name for name in replayed.leaves(DOMAIN) if name != OWN]
        self._replayed = Stepwise(replayed)

    def _with_past_as_terms(self, tree: Tree) -> Tree:
        if tree in self._past:
            return Tree(DOMAIN, (), self._past[tree])
        if not tree.operands:
            return tree
        return apply(tree.operation, *map(self._with_past_as_terms, tree.operands))

    def to_keep(self, amounts: Mapping[str, float], formula: Stepwise) -> dict[str, float]:
        """Of the step that `formula` has just paid for these amounts."""
        kept = {term: amounts.get(term, 0.0) for term in self._goal_free}
        for subtree, key in self._past.items():
            kept[key] = formula.last_value(subtree)
        return kept

    def pay(self, reward: Any, info: Any, own_is_replaced: bool) -> Any:
        """For one step or a batch, whose own reward the environment gave for other goals."""
        self._refuse_what_the_goal_may_change(own_is_replaced)
        amounts = {OWN: np.asarray(reward, float)}
        infos: list[Any] = [info] if isinstance(info, Mapping) or info is None else list(info)
        for name in self._kept:
            try:
                kept = [each[GOAL_FREE][name] for each in infos]
                amounts[name] = np.reshape(kept, amounts[OWN].shape)
            except (KeyError, TypeError, ValueError):
                raise InputError(
                    f"Hindsight replay gave Rewarded no info for each step, which holds the amount "
                    f"of {name!r}. Let the buffer keep it. {_KEEP_INFO}"
                ) from None
        return np.zeros_like(amounts[OWN]) + self._replayed.pay_all(amounts)

    def _refuse_what_the_goal_may_change(self, own_is_replaced: bool) -> None:
        unknown = [term for term in self._terms if term != OWN and term not in self._goal_free]
        if unknown:
            raise InputError(
                f"Hindsight replay asks Rewarded to pay for steps with other goals, but it cannot "
                f"know what {' and '.join(map(repr, unknown))} would then have been. If the goal "
                f"makes no difference to a term, say so, as in goal_free={unknown!r}, and let the "
                f"buffer keep each step's info. {_KEEP_INFO} A term that depends on the goal "
                "belongs in the environment's compute_reward."
            )
        if own_is_replaced and OWN in self._terms:
            raise InputError(
                f"Hindsight replay takes {OWN!r} from the environment's compute_reward, but the "
                "terms function gives a term of that name. Rename that term."
            )
        for subtree in self._past:
            if OWN in subtree.leaves(DOMAIN):
                raise InputError(
                    f"Hindsight replay changes the goal of one step, so it cannot know what "
                    f"{text_of(subtree)} would have been. Keep {OWN!r} out of previous and average."
                )
