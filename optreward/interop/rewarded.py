"""`Rewarded`: a Gymnasium environment that pays a weighted sum of named terms."""

import copy
from collections.abc import Collection, Mapping
from typing import Any, cast

import gymnasium
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import Autoreset

from optreward.core.errors import InputError, quote
from optreward.interop.payer import GOAL_FREE, TOTALS, Payer
from optreward.interop.rewarded_vector import RewardedVector
from optreward.interop.terms import Terms
from optreward.interop.wrappers import wrappers_of


class Rewarded(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """An environment, or a vector of them, that pays the weighted sum of some terms.

    Each step's `info["terms"]` has every term's total over the episode so far, unweighted.

    Args:
        env: a Gymnasium environment or vector environment.
        reward: the weight of each term. A term is a key of `info`, a key that `terms` gives, or
            "own" for the environment's own reward. Dots lead deeper, as in "parts.pace" or
            "own.0". On a step that lacks a term, it counts as 0.
        terms: a function of (observation, action, next observation, info) that gives a mapping
            by term. In a vector environment it is called for each member.
        rare: the terms that may not appear in the first episode. For others that is an error.
        goal_free: the terms that are the same whatever the goal, which hindsight replay may
            therefore pay as they were.
    """

    def __new__(cls, env: Any = None, *arguments: Any, **options: Any) -> "Rewarded":
        if isinstance(env, VectorEnv):
            return cast("Rewarded", RewardedVector(env, *arguments, **options))
        return super().__new__(cls)

    def __init__(
        self,
        env: Any,
        reward: Mapping[str, float],
        terms: Terms | None = None,
        *,
        rare: Collection[str] = (),
        goal_free: Collection[str] = (),
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(
                f"Rewarded needs a Gymnasium environment, not {quote(env)}. With Stable-"
                "Baselines3, wrap each environment before they are joined in a VecEnv."
            )
        self._payer = Payer(reward, terms, rare, goal_free)
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, reward=reward, terms=terms, rare=rare, goal_free=goal_free, _disable_deepcopy=True
        )
        gymnasium.Wrapper.__init__(self, env)
        self._autoresets = [each for each in wrappers_of(env) if isinstance(each, Autoreset)]
        self._start_episode(None)
        if env.has_wrapper_attr("compute_reward"):  # Libraries know a goal environment by it.
            self.compute_reward = self._compute_reward

    def _start_episode(self, observation: Any) -> None:
        self._totals = self._payer.zeros()
        self._keep(observation)

    def _keep(self, observation: Any) -> None:
        """An environment may write its next observation into the same array."""
        self._observation = copy.deepcopy(observation) if self._payer.terms else None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode, and its totals."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._start_episode(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The environment's step, with the weighted sum as its reward."""
        only_resets = any(wrapper.autoreset for wrapper in self._autoresets)
        observation, reward, terminated, truncated, info = self.env.step(action)
        ended = terminated or truncated
        amounts = {}
        if only_resets:
            self._start_episode(observation)
        else:
            step = self._observation, action, observation, info
            amounts = self._payer.amounts(step, reward, ended)
            self._keep(observation)
        for term, amount in amounts.items():
            self._totals[term] += amount
        info = {**info, TOTALS: self._payer.shown(self._totals)}
        if self._payer.goal_free:
            info[GOAL_FREE] = {term: amounts.get(term, 0.0) for term in self._payer.goal_free}
        if ended:  # An environment may start its next episode by itself.
            self._totals = self._payer.zeros()
        return observation, self._payer.pay(amounts), terminated, truncated, info

    def _compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        """What one step or a batch would have paid, had its goal been `desired_goal`."""
        reward = self.env.get_wrapper_attr("compute_reward")(achieved_goal, desired_goal, info)
        return self._payer.pay_in_hindsight(reward, info)
