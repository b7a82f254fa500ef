"""Stable-Baselines3 on Gymnasium's own environments, from the same settings as our learners."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize, sync_envs_normalization

from optreward.core.arrays import Floats


def model(env: str | Callable[[], Any], arguments: Mapping[str, Any], seed: int) -> Any:
    """`arguments` are what `optreward.as_stable_baselines` gives."""
    torch.set_num_threads(1)
    envs = make_vec_env(env, n_envs=arguments["n_envs"], seed=1000 * seed)
    if arguments["normalize"]:
        envs = VecNormalize(envs, **arguments["normalize"])
    algorithm = getattr(stable_baselines3, arguments["algorithm"])
    untrained = algorithm(env=envs, seed=seed, device="cpu", **arguments["kwargs"])
    envs.seed(1000 * seed)
    return untrained


def tested(trained: Any, env: str, arguments: Mapping[str, Any], seed: int) -> float:
    tests = make_vec_env(lambda: gymnasium.make(env), seed=1000 * seed + 999)
    if arguments["normalize"]:
        tests = VecNormalize(tests, training=False, **arguments["normalize"])
        sync_envs_normalization(trained.get_env(), tests)
    return float(evaluate_policy(trained, tests, n_eval_episodes=10)[0])


def curve(env: str, arguments: Mapping[str, Any], bins: int, seed: int) -> Floats:
    """The mean return of the episodes that end in each time bin, and then that of ten tests."""
    steps = arguments["total_timesteps"]
    trained = model(env, arguments, seed).learn(steps)
    monitors = trained.get_env().envs
    ends_in_copies = np.concatenate([np.cumsum(copy.get_episode_lengths()) for copy in monitors])
    time_bins = (ends_in_copies * len(monitors) - 1) * bins // steps
    returns = np.concatenate([copy.get_episode_rewards() for copy in monitors])
    means = [returns[time_bins == time_bin].mean() for time_bin in range(bins)]
    return np.array([*means, tested(trained, env, arguments, seed)])
