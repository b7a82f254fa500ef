"""`Rewarded` around a vector environment, which pays each member as if it were wrapped alone."""

import copy
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorWrapper
from gymnasium.vector.utils import iterate

from optreward.core.errors import InputError
from optreward.interop.payer import Account, Payer
from optreward.interop.term_reader import TOTALS
from optreward.interop.terms import is_sequence


class RewardedVector(VectorWrapper):
    def __init__(self, env: Any, payer: Payer) -> None:
        super().__init__(env)
        self._payer = payer
        self._accounts = [Account(payer) for _ in range(self.num_envs)]
        # Metadata can be shared with other vectors, so what this one says of itself comes first.
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))
        env.unwrapped._add_info = functools.partial(_add_info_exactly, env.unwrapped)

    def _members(self, space: Any, batch: Any) -> list[Any]:
        if not self._payer.needs_observations:
            return [None] * self.num_envs
        return list(iterate(space, copy.deepcopy(batch)))

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        restarted = (options or {}).get("reset_mask", np.ones(self.num_envs, np.bool_))
        observations, info = self.env.reset(seed=seed, options=options)
        starts = self._members(self.observation_space, observations)
        for member, account in enumerate(self._accounts):
            if restarted[member]:
                account.start_episode(starts[member])
            account.observation = starts[member]
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Any]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended = np.logical_or(terminated, truncated)
        age = self._payer.tick()
        paid = np.zeros(self.num_envs)
        next_observations = self._members(self.observation_space, observations)
        taken = self._members(self.action_space, actions)
        for member, account in enumerate(self._accounts):
            reached = next_observations[member]
            if account.has_ended and self._mode == AutoresetMode.NEXT_STEP:
                account.start_episode(reached)  # That is all that this step did.
                continue
            member_info = self._info_of(info, member)
            if ended[member] and self._mode == AutoresetMode.SAME_STEP:
                reached, member_info = _final_step(member_info)
            outcome = reached, rewards[member], terminated[member], truncated[member], member_info
            paid[member] = account.pay(taken[member], outcome, age)
            account.observation = next_observations[member]
        return observations, paid, terminated, truncated, self._with_totals(info)

    def _info_of(self, info: Any, member: int) -> dict[str, Any]:
        """In a vector's info, `_key` says which members have `key`."""
        if isinstance(info, list):  # as DictInfoToList gives it
            return dict(info[member])
        masks = {f"_{key}" for key in info}
        found = {}
        for key, values in info.items():
            if key in masks or (f"_{key}" in info and not info[f"_{key}"][member]):
                continue
            if isinstance(values, Mapping):
                found[key] = self._info_of(values, member)
            elif is_sequence(values):
                found[key] = values[member] if len(values) == self.num_envs else values
            else:
                found[key] = values
        return found

    def _with_totals(self, info: Any) -> Any:
        members = [account.totals() for account in self._accounts]
        if isinstance(info, list):
            return [{**each, TOTALS: totals} for each, totals in zip(info, members, strict=True)]
        totals = {term: np.array([each[term] for each in members]) for term in members[0]}
        everyone = np.ones(self.num_envs, np.bool_)
        totals |= {f"_{term}": everyone for term in totals}
        return {**info, TOTALS: totals, f"_{TOTALS}": everyone}


def _final_step(info: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The observation and info with which an episode ended, on a step that also began the next."""
    if "final_obs" not in info:
        raise InputError(
            "This vector environment resets on the step that ends an episode, but its info has no "
            "'final_obs', so Rewarded cannot see that step. Wrap each member in Rewarded instead."
        )
    return info["final_obs"], info.get("final_info", {})


def _add_info_exactly(env: Any, batch: dict[str, Any], info: Mapping[str, Any], member: int) -> Any:
    """Add a member's info to a vector's, in arrays that are wide enough to hold it.

    Gymnasium gives each array the type of its first value, so after a 0 it would store 0.7 as 0.
    """
    for key, value in info.items():
        held = batch.get(key)
        is_numeric = isinstance(value, int | float | np.generic | np.ndarray)
        if is_numeric and isinstance(held, np.ndarray) and held.dtype.kind in "biuf":
            dtype = np.asarray(value).dtype
            if dtype.kind in "biuf":
                batch[key] = held.astype(np.promote_types(held.dtype, dtype), copy=False)
    return type(env)._add_info(env, batch, info, member)
