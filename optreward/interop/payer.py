"""The weighted sum that `Rewarded` pays, for a step as it was taken or with another goal."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from optreward.core.errors import InputError, nearest, quote
from optreward.interop.terms import (
    MISSING,
    OWN,
    Path,
    amount_of,
    find,
    is_number,
    leaves,
    name_of,
    offered,
    refuse_nested,
)

TOTALS = "terms"
"""The key of `info` that holds each term's total over the episode so far."""
GOAL_FREE = "goal_free_terms"
"""The key of `info` that holds a step's amounts for hindsight replay."""
PATIENCE = 10_000  # steps, if the first episode is longer


def _as_set(names: Collection[str]) -> set[str]:
    return {names} if isinstance(names, str) else set(names)


class Payer:
    def __init__(
        self,
        reward: Mapping[str, float],
        terms: Any,
        rare: Collection[str],
        goal_free: Collection[str],
    ) -> None:
        given = dict(reward) if hasattr(reward, "keys") else {}
        if not given or not all(is_number(x) and np.isfinite(x) for x in given.values()):
            raise InputError(
                f"Rewarded was given the reward {quote(reward)}. It needs a finite number for each "
                'term, as in {"own": 1, "speed": 0.5}.'
            )
        if not (terms is None or callable(terms)):
            raise InputError(
                f"Rewarded was given terms={quote(terms)}. It should be a function of "
                "(observation, action, next observation, info) that gives a mapping by term."
            )
        self.weights = {term: amount_of(term, weight) for term, weight in given.items()}
        self.terms = terms
        self.rare = _as_set(rare)
        self.goal_free = _as_set(goal_free)
        self._unmet = set(given)
        self._met: dict[Path, None] = {}
        self._steps = 0
        self._own_is_replaced = False
        self._own_is_number = True

    def zeros(self) -> dict[str, float]:
        return dict.fromkeys([*self.weights, OWN], 0.0)

    def shown(self, totals: Mapping[str, float]) -> dict[str, float]:
        """A copy for `info`. A reward that is a vector has no one total."""
        return {term: x for term, x in totals.items() if self._own_is_number or term != OWN}

    def amounts(self, step: tuple[Any, ...], reward: Any, ended: bool) -> dict[str, float]:
        """Of the terms that a step has, and of `own`. `step` has the arguments of `terms`."""
        offer = offered(self.terms, step, reward)
        self._own_is_replaced |= offer[OWN] is not reward
        amounts = {}
        for term in self.weights:
            if (value := find(offer, term)) is not MISSING:
                amounts[term] = amount_of(term, value)
        self._own_is_number = is_number(offer[OWN])
        if self._own_is_number:
            amounts[OWN] = amount_of(OWN, offer[OWN])
        if self._unmet:
            self._unmet -= amounts.keys()
            self._await(offer, ended)
        return amounts

    def pay(self, amounts: Mapping[str, Any]) -> Any:
        paid = 0.0
        for term, weight in self.weights.items():
            if weight and term in amounts:
                paid = paid + weight * amounts[term]
        return paid

    def _await(self, offer: Mapping[Any, Any], ended: bool) -> None:
        self._steps += 1
        for path, value in leaves(offer):
            if path not in self._met and is_number(value):
                self._met[path] = None
        if not (ended or self._steps % PATIENCE == 0):
            return
        for term in sorted(self._unmet, key=str):
            # Another Rewarded beneath this one has a total for a rare term before it appears.
            is_rare = term in self.rare
            refuse_nested(term, [path for path in self._met if not (is_rare and path[0] == TOTALS)])
            if not is_rare:
                met = sorted(map(name_of, self._met))
                guess = f" Did you mean {close!r}?" if (close := nearest(str(term), met)) else ""
                raise InputError(
                    f"The term {term!r} never appeared in {'an episode of ' if ended else ''}"
                    f"{self._steps:,} steps. Those that did are: {', '.join(met)}.{guess} If it "
                    f"appears only in some episodes, pass rare=[{term!r}] to Rewarded."
                )

    def pay_in_hindsight(self, reward: Any, info: Any) -> Any:
        """For one step or a batch, whose own reward the environment gave for other goals."""
        others = [term for term, weight in self.weights.items() if weight and term != OWN]
        if unknown := [term for term in others if term not in self.goal_free]:
            raise InputError(
                f"Hindsight replay asks Rewarded to pay for steps with other goals, but it cannot "
                f"know what {' and '.join(map(repr, unknown))} would then have been. If the goal "
                f"makes no difference to a term, say so, as in goal_free={unknown!r}, and let the "
                "buffer keep each step's info. In Stable-Baselines3 that is "
                "replay_buffer_kwargs={'copy_info_dict': True}. A term that depends on the goal "
                "belongs in the environment's compute_reward."
            )
        if self._own_is_replaced and self.weights.get(OWN):
            raise InputError(
                f"Hindsight replay takes {OWN!r} from the environment's compute_reward, but the "
                "terms function gives a term of that name. Rename that term."
            )
        amounts = {OWN: np.asarray(reward, float)}
        infos: list[Any] = [info] if isinstance(info, Mapping) or info is None else list(info)
        for term in others:
            try:
                kept = [each[GOAL_FREE][term] for each in infos]
                amounts[term] = np.reshape(kept, amounts[OWN].shape)
            except (KeyError, TypeError, ValueError):
                raise InputError(
                    f"Hindsight replay gave Rewarded no info for each step, which holds the amount "
                    f"of {term!r}. Let the buffer keep it. In Stable-Baselines3 that is "
                    "replay_buffer_kwargs={'copy_info_dict': True}."
                ) from None
        return np.zeros_like(amounts[OWN]) + self.pay(amounts)
