"""`Rewarded`: a Gymnasium environment that pays a formula of named terms."""

import copy
from collections.abc import Collection
from typing import Any, cast

import gymnasium
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import Autoreset

from optreward.core.errors import InputError, quote
from optreward.interop.hindsight import GOAL_FREE, Hindsight
from optreward.interop.payer import Account, Payer
from optreward.interop.rewarded_vector import RewardedVector
from optreward.interop.term_reader import TOTALS
from optreward.interop.terms import Terms
from optreward.interop.wrappers import wrappers_of


class Rewarded(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """An environment, or a vector of them, that pays a weighted sum or a formula of some terms.

    Each step's `info["terms"]` has every term's total over the episode so far, unweighted.

    Args:
        env: a Gymnasium environment or vector environment.
        reward: `life.reward`, the weight of each term, a formula's text, a run or one of its
            candidates. A term is a key of `info`, a key that `terms` gives, or "own" for the
            environment's own reward. Dots lead deeper, as in "parts.pace" or "own.0". On a step
            that lacks a term, it counts as 0.
        terms: a function of (observation, action, next observation, info) that gives a mapping
            by term. In a vector environment it is called for each member.
        rare: the terms that may not appear in the first episode. For others that is an error.
        goal_free: the terms that are the same whatever the goal, which hindsight replay may
            therefore pay as they were.
        steps: the steps of all the training's environments, over which a formula's `progress`
            runs from 0 to 1. `life.reward` and a run know them.
        copies: how many separately wrapped environments share those steps, for `progress` and
            `age`. `life.reward` finds those that step together.
    """

    def __new__(cls, env: Any = None, *arguments: Any, **options: Any) -> "Rewarded":
        if isinstance(env, VectorEnv):
            return cast("Rewarded", RewardedVector(env, Payer(env, *arguments, **options)))
        return super().__new__(cls)

    def __init__(
        self,
        env: Any,
        reward: Any,
        terms: Terms | None = None,
        *,
        rare: Collection[str] = (),
        goal_free: Collection[str] = (),
        steps: int | None = None,
        copies: int | None = None,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(
                f"Rewarded needs a Gymnasium environment, not {quote(env)}. With Stable-"
                "Baselines3, wrap each environment before they are joined in a VecEnv."
            )
        options: dict[str, Any] = {
            "rare": rare,
            "goal_free": goal_free,
            "steps": steps,
            "copies": copies,
        }
        self._payer = Payer(env, reward, terms, **options)
        self._account = Account(self._payer)
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, reward=reward, terms=terms, **options, _disable_deepcopy=True
        )
        gymnasium.Wrapper.__init__(self, env)
        self._autoresets = [each for each in wrappers_of(env) if isinstance(each, Autoreset)]
        self._hindsight = None
        if env.has_wrapper_attr("compute_reward"):  # Libraries know a goal environment by it.
            self._hindsight = Hindsight(self._payer.formula, self._payer.goal_free)
            self.compute_reward = self._compute_reward

    def _kept(self, observation: Any) -> Any:
        """An environment may write its next observation into the same array."""
        return copy.deepcopy(observation) if self._payer.needs_observations else None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode, and its totals."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._account.start_episode(self._kept(observation))
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The environment's step, with what the formula pays as its reward."""
        account = self._account
        only_resets = False
        for wrapper in self._autoresets:
            only_resets |= wrapper.autoreset
        outcome = self.env.step(action)
        observation, _, terminated, truncated, info = outcome
        age = self._payer.tick()
        if only_resets:
            account.start_episode(self._kept(observation))
            paid = 0.0
        else:
            paid = account.pay(action, outcome, age)
            account.observation = self._kept(observation)
        info = {**info, TOTALS: account.totals()}
        if self._hindsight and (kept := self._hindsight.to_keep(account.amounts, account.formula)):
            info[GOAL_FREE] = kept
        return observation, paid, terminated, truncated, info

    def _compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        """What one step or a batch would have paid, had its goal been `desired_goal`."""
        assert self._hindsight
        reward = self.env.get_wrapper_attr("compute_reward")(achieved_goal, desired_goal, info)
        return self._hindsight.pay(reward, info, self._payer.reader.own_is_replaced)
