"""Stable-Baselines3's PPO on MountainCar, as a trainer."""

from typing import Any

import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import optreward


def terms(before: Any, action: int, after: Any, info: dict[str, Any]) -> dict[str, float]:
    return {"speed": abs(after[1]), "right": after[0]}


def make(reward: dict[str, float]) -> Any:  # Its position and speed each range from -1 to 1.
    one = np.ones(2, np.float32)
    env = gymnasium.wrappers.RescaleObservation(gymnasium.make("MountainCar-v0"), -one, one)
    return optreward.Rewarded(env, reward, terms)


def train(life: optreward.Life) -> Any:
    envs = make_vec_env(lambda: make(life.reward), n_envs=16, seed=life.seed)
    tests = make_vec_env(lambda: make({"own": 1}), n_envs=20, seed=life.seed + 16)
    model = PPO("MlpPolicy", envs, seed=life.seed, device="cpu", **life.learner)
    while model.num_timesteps < life.steps:
        model.learn(life.steps // 5, reset_num_timesteps=False)
        fitness, _ = evaluate_policy(model, tests, n_eval_episodes=20)
        life.report(model.num_timesteps, fitness)
    return fitness
