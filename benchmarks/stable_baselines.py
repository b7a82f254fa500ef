"""Stable-Baselines3 on Gymnasium's own environments, from the same settings as our learners."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from optreward.core.estimates import Floats

_OF_POLICY = "net_arch", "activation_fn", "log_std_init", "ortho_init"


def model(env: str | Callable[[], Any], learner: Mapping[str, Any], seed: int) -> Any:
    torch.set_num_threads(1)
    settings = dict(learner)
    algorithm = {"deep-ppo": PPO, "dqn": DQN}[settings.pop("name")]
    envs = make_vec_env(env, n_envs=settings.pop("n_envs", 1), seed=1000 * seed)
    policy = {key: settings.pop(key) for key in _OF_POLICY if key in settings}
    if "activation_fn" in policy:
        kinds = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}
        policy["activation_fn"] = kinds[policy["activation_fn"]]
    own = algorithm("MlpPolicy", envs, policy_kwargs=policy, seed=seed, device="cpu", **settings)
    envs.seed(1000 * seed)
    return own


def tested(trained: Any, env: str, seed: int) -> float:
    tests = make_vec_env(lambda: gymnasium.make(env), seed=1000 * seed + 999)
    return float(evaluate_policy(trained, tests, n_eval_episodes=10)[0])


def curve(env: str, learner: Mapping[str, Any], steps: int, bins: int, seed: int) -> Floats:
    """The mean return of the episodes that end in each time bin, and then that of ten tests."""
    trained = model(env, learner, seed).learn(steps)
    monitors = trained.get_env().envs
    ends = np.concatenate([np.cumsum(own.get_episode_lengths()) for own in monitors]) * len(
        monitors
    )
    returns = np.concatenate([own.get_episode_rewards() for own in monitors])
    means = [returns[(ends - 1) * bins // steps == at].mean() for at in range(bins)]
    return np.array([*means, tested(trained, env, seed)])
