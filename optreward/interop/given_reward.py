"""The rewards that `Rewarded` and `Life` may be given, and the formula that each stands for."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from optreward.core.errors import InputError, quote
from optreward.formulas import trees
from optreward.formulas.parser import other_names, read
from optreward.formulas.printer import text_of
from optreward.formulas.trees import DOMAIN, Tree
from optreward.formulas.vocabulary import OF_LEARNER, OF_VISITS, Vocabulary, dotted_identifier
from optreward.interop.ledger import StepLedger
from optreward.interop.terms import amount_of, is_number


def vocabulary_of(terms: Sequence[str], constants: Sequence[str] = ()) -> Vocabulary:
    """What a formula that `Rewarded` pays may read."""
    reason = "only a learner knows it, and Rewarded pays a step before the learner sees it"
    return Vocabulary(
        domain=list(map(dotted_identifier, terms)),
        terms=len(terms),
        lacking=dict.fromkeys(OF_LEARNER, reason),
        constants=constants,
        seldom=("age", *OF_VISITS),  # Not every environment has observations that can be counted.
        for_unknown="A number to search goes in reward.constants, and a term in trainer.terms.",
        without_state="Only a terms function sees the states, and it may give any such difference.",
    )


class FormulaReward(dict[str, float]):
    """The value of each constant of a formula. It also carries all that is needed to pay it."""

    def __init__(
        self,
        constants: Mapping[str, float],
        text: str = "",
        terms: Sequence[str] | None = None,
        steps: int | None = None,
    ) -> None:
        super().__init__(constants)
        self.text = text
        self.known_terms = terms
        """If it is known which there are. Any other name in the formula is taken for one too."""
        self.steps = steps
        """Of the lifetime."""
        self.ledger: StepLedger | None = None
        """It is there if this is the reward of a `Life`."""

    def __repr__(self) -> str:
        return f"{super().__repr__()} in the formula {self.text!r}"

    def __missing__(self, name: str) -> NoReturn:
        raise KeyError(
            f"{name!r} is no constant of this lifetime's reward, which is the formula "
            f"{self.text!r}. Let optreward.Rewarded(env, life.reward) pay it."
        )

    def copy(self) -> "FormulaReward":
        twin = FormulaReward(self, self.text, self.known_terms, self.steps)
        twin.ledger = self.ledger
        return twin

    def terms(self) -> list[str]:
        known = list(self.known_terms or ())
        taken = [*map(dotted_identifier, known), *self]
        return known + other_names(self.text, taken, "The formula")

    def tree(self) -> Tree:
        """With numbers for its constants, and with its terms spelt as formulas spell them."""
        tree = read(self.text, vocabulary_of(self.terms(), list(self)), "The formula")
        return tree.bound(_numbers(self))


def unpacked(given: Any) -> Any:
    """A `FormulaReward` for any form of a formula, and the weights for a candidate's sum."""
    if isinstance(given, str):
        return FormulaReward({}, given)
    if hasattr(given, "record") and hasattr(given, "best"):  # It is a run.
        if given.record["spec"].get("reward", {}).get("delayed"):
            raise InputError(
                "This run's reward is delayed, but Rewarded pays at once. Use as_gymnasium."
            )
        reward = unpacked(given.best)
        if isinstance(reward, FormulaReward):
            reward.known_terms = given.record.get("about", {}).get("inputs", [])
            reward.steps = given.record["spec"]["lifetime"]["steps"]
        return reward
    if isinstance(given, FormulaReward) or not isinstance(given, Mapping):
        return given
    is_candidate = isinstance(given.get("reward"), Mapping)
    if is_candidate:
        _refuse_a_shift(given)
        numbers = given["reward"]
    else:
        numbers = {key: value for key, value in given.items() if key not in ("formula", "terms")}
    if isinstance(given.get("formula"), str):
        terms = given.get("terms")
        if isinstance(terms, str):
            terms = [terms]
        return FormulaReward(numbers, given["formula"], terms)
    return numbers if is_candidate else given


def _refuse_a_shift(candidate: Mapping[str, Any]) -> None:
    if shift := (candidate.get("learner") or {}).get("reward_shift"):
        raise InputError(
            f"This candidate has a reward_shift of {shift}, which Rewarded does not add. Use "
            "optreward.as_gymnasium, or give its reward alone and add the shift yourself."
        )


def formula_of(reward: Any) -> tuple[Tree, list[Any]]:
    """What an `unpacked` reward pays, with each term under the key that finds it; and its terms."""
    if isinstance(reward, FormulaReward):
        terms = reward.terms()
        keys = {_leaf(dotted_identifier(term)): _leaf(term) for term in terms}
        return trees.tidied(reward.tree().replacing(keys)), terms
    weights = _numbers(reward)
    if not weights:
        _refuse(reward)
    return trees.weighted_sum({_leaf(term): x for term, x in weights.items()}), list(weights)


def text_of_reward(reward: Any) -> str:
    """The formula that an `unpacked` reward pays, with its numbers."""
    tree, terms = formula_of(reward)
    spelt = {_leaf(term): _leaf(dotted_identifier(str(term))) for term in terms}
    return text_of(tree.replacing(spelt))


def _leaf(term: Any) -> Tree:
    return Tree(DOMAIN, (), term)


def _numbers(reward: Any) -> dict[Any, float]:
    if not hasattr(reward, "keys") or not all(map(is_number, dict(reward).values())):
        _refuse(reward)
    numbers = {name: amount_of(name, value) for name, value in dict(reward).items()}
    if not all(map(math.isfinite, numbers.values())):
        _refuse(reward)
    return numbers


def _refuse(reward: Any) -> NoReturn:
    raise InputError(
        f"Rewarded was given the reward {quote(reward)}. It needs a finite number for each term, "
        'as in {"own": 1, "speed": 0.5}, or a formula, as in "own + 0.5 * speed". In a trainer, '
        "give it life.reward itself, since a dict that is made from that has no formula."
    )
