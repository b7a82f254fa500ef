"""`Rewarded`: a Gymnasium environment that pays a weighted sum of named terms."""

import copy
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import iterate

from optreward.core.errors import InputError, nearest, quote

OWN = "own"
TOTALS = "terms"
PATIENCE = 10_000  # steps, if the first episode is longer

Terms = Callable[[Any, Any, Any, dict[str, Any]], Mapping[str, Any]]


def _is_number(value: Any) -> bool:
    return np.size(value) == 1 and np.asarray(value).dtype.kind in "biuf"


def offered(terms: Terms | None, step: tuple[Any, ...], own: Any) -> dict[str, Any]:
    """All that could be a term of a step, which has the arguments of `terms`."""
    named = terms(*step) if terms else {}
    if not isinstance(named, Mapping):
        raise InputError(
            f"The terms function gave {quote(named)}. It should give a mapping by term, such "
            'as {"speed": 0.1}.'
        )
    return {**step[-1], OWN: own, **named}


class _Payer:
    """Pays for one step of one environment."""

    def __init__(self, reward: Mapping[str, float], terms: Any, rare: Collection[str]) -> None:
        given = dict(reward) if hasattr(reward, "keys") else {}
        if not given or not all(_is_number(x) and math.isfinite(x) for x in given.values()):
            raise InputError(
                f"Rewarded was given the reward {quote(reward)}. It needs a finite number for each "
                'term, as in {"own": 1, "speed": 0.5}.'
            )
        if not (terms is None or callable(terms)):
            raise InputError(
                f"Rewarded was given terms={quote(terms)}. It should be a function of "
                "(observation, action, next observation, info) that gives a mapping by term."
            )
        self.weights, self.terms = {term: float(x) for term, x in given.items()}, terms
        self.awaited = set(given) - ({rare} if isinstance(rare, str) else set(rare))
        self.met: set[str] = set()
        self.steps = 0

    def zeros(self) -> dict[str, float]:
        return dict.fromkeys([*self.weights, OWN], 0.0)

    def pay(self, step: tuple[Any, ...], own: Any, ended: bool, totals: dict[str, float]) -> float:
        """`step` has the arguments of `terms`. Each term's amount is added to `totals`."""
        amounts = offered(self.terms, step, own)
        if self.awaited:
            self._await(amounts, ended)
        paid = 0.0
        for term in totals.keys() & amounts.keys():
            totals[term] += amount_of(term, amounts[term])
        for term, weight in self.weights.items():
            if weight and term in amounts:
                paid += weight * amount_of(term, amounts[term])
        return paid

    def _await(self, amounts: Mapping[Any, Any], ended: bool) -> None:
        self.steps += 1
        self.awaited -= amounts.keys()
        new = amounts.keys() - self.met
        self.met |= {n for n in new if isinstance(amounts[n], int | float | np.number | np.bool_)}
        if self.awaited and (ended or self.steps >= PATIENCE):
            term, met = min(self.awaited), sorted(map(str, self.met))
            guess = f" Did you mean {close!r}?" if (close := nearest(str(term), met)) else ""
            raise InputError(
                f"The term {term!r} never appeared in {'an episode of ' if ended else ''}"
                f"{self.steps:,} steps. Those that did are: {', '.join(met)}.{guess} If it appears "
                f"only in some episodes, pass rare=[{term!r}] to Rewarded."
            )


def amount_of(term: str, value: Any) -> float:
    if isinstance(value, float | int):
        return float(value)
    if not _is_number(value):
        raise InputError(f"The term {term!r} is {quote(value)} on a step, which is not a number.")
    return float(np.asarray(value).item())


class Rewarded(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """An environment, or a vector of them, that pays the weighted sum of some terms.

    Each step's `info["terms"]` has every term's total over the episode so far, unweighted.

    Args:
        env: a Gymnasium environment or vector environment.
        reward: the weight of each term. A term is a key of `info`, a key that `terms` gives, or
            "own" for the environment's own reward. On a step that lacks it, it counts as 0.
        terms: a function of (observation, action, next observation, info) that gives a mapping
            by term. In a vector environment it is called for each member.
        rare: the terms that may not appear in the first episode. For others that is an error.
    """

    def __new__(cls, env: Any = None, *arguments: Any, **options: Any) -> "Rewarded":
        if isinstance(env, VectorEnv):
            return cast("Rewarded", _RewardedVector(env, *arguments, **options))
        return super().__new__(cls)

    def __init__(
        self,
        env: Any,
        reward: Mapping[str, float],
        terms: Terms | None = None,
        *,
        rare: Collection[str] = (),
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(
                f"Rewarded needs a Gymnasium environment, not {quote(env)}. With Stable-"
                "Baselines3, wrap each environment before they are joined in a VecEnv."
            )
        self._payer = _Payer(reward, terms, rare)
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, reward=reward, terms=terms, rare=rare, _disable_deepcopy=True
        )
        gymnasium.Wrapper.__init__(self, env)
        self._totals, self._observation = self._payer.zeros(), None

    def _keep(self, observation: Any) -> None:
        """An environment may write its next observation into the same array."""
        self._observation = copy.deepcopy(observation) if self._payer.terms else None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode, and its totals."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._totals = self._payer.zeros()
        self._keep(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The environment's step, with the weighted sum as its reward."""
        observation, own, terminated, truncated, info = self.env.step(action)
        step = self._observation, action, observation, info
        paid = self._payer.pay(step, own, terminated or truncated, self._totals)
        self._keep(observation)
        return observation, paid, terminated, truncated, {**info, TOTALS: dict(self._totals)}


class _RewardedVector(VectorWrapper):
    def __init__(
        self,
        env: Any,
        reward: Mapping[str, float],
        terms: Terms | None = None,
        *,
        rare: Collection[str] = (),
    ) -> None:
        super().__init__(env)
        self._payer = _Payer(reward, terms, rare)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._totals = [self._payer.zeros() for _ in range(self.num_envs)]
        self._ended = np.zeros(self.num_envs, np.bool_)
        self._observations: list[Any] = []

    def _members(self, observations: Any) -> list[Any]:
        return list(iterate(self.observation_space, copy.deepcopy(observations)))

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        restarted = (options or {}).get("reset_mask", np.ones(self.num_envs, np.bool_))
        observations, info = self.env.reset(seed=seed, options=options)
        for member in np.flatnonzero(restarted):
            self._totals[member], self._ended[member] = self._payer.zeros(), False
        self._observations = self._members(observations)
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, own, terminated, truncated, info = self.env.step(actions)
        ended, paid = terminated | truncated, np.zeros(self.num_envs)
        after = self._members(observations)
        for member, action in enumerate(iterate(self.action_space, actions)):
            if self._ended[member]:
                self._totals[member] = self._payer.zeros()
                if self._mode == AutoresetMode.NEXT_STEP:
                    continue  # This step only started its next episode.
            reached, told = after[member], _info_of(info, member)
            if ended[member] and self._mode == AutoresetMode.SAME_STEP:
                reached, told = told["final_obs"], told.get("final_info", {})
            step = self._observations[member], action, reached, told
            paid[member] = self._payer.pay(step, own[member], ended[member], self._totals[member])
        self._observations, self._ended = after, ended
        totals = {term: np.array([each[term] for each in self._totals]) for term in self._totals[0]}
        everyone = np.ones(self.num_envs, np.bool_)
        totals |= {f"_{term}": everyone for term in totals}
        info = {**info, TOTALS: totals, f"_{TOTALS}": everyone}
        return observations, paid, terminated, truncated, info


def _info_of(info: Mapping[str, Any], member: int) -> dict[str, Any]:
    """In a vector's info, `_key` says which members have `key`."""
    masks = {f"_{key}" for key in info}
    return {
        key: _info_of(values, member) if isinstance(values, Mapping) else values[member]
        for key, values in info.items()
        if key not in masks and (f"_{key}" not in info or info[f"_{key}"][member])
    }
