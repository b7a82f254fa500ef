"""Stable-Baselines3's PPO on MountainCar, as a trainer."""

from typing import Any

import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import optreward


def terms(before: Any, action: int, after: Any, info: dict[str, Any]) -> dict[str, float]:
    return {"speed": abs(after[1]), "right": after[0]}


def make(reward: dict[str, float]) -> Any:  # Its position and speed each range from -1 to 1.
    one = np.ones(2, np.float32)
    env = gymnasium.wrappers.RescaleObservation(gymnasium.make("MountainCar-v0"), -one, one)
    return optreward.Rewarded(env, reward, terms)


class Testing(BaseCallback):  # type: ignore[misc]
    """Reports the fitness after each fifth of a life."""

    def __init__(self, life: optreward.Life) -> None:
        super().__init__()
        self.life = life
        self.envs = make_vec_env(lambda: make({"own": 1}), n_envs=20, seed=life.seed + 16)
        self.fifths = 0

    def test(self) -> Any:
        fitness, _ = evaluate_policy(self.model, self.envs, n_eval_episodes=20)
        self.life.report(self.model.num_timesteps, fitness)
        return fitness

    def _on_rollout_start(self) -> None:  # The last rollout has been learned from.
        fifths = 5 * self.model.num_timesteps // self.life.steps
        if fifths > self.fifths:
            self.fifths = fifths
            self.test()

    def _on_step(self) -> bool:
        return True


def train(life: optreward.Life) -> Any:
    envs = make_vec_env(lambda: make(life.reward), n_envs=16, seed=life.seed)
    model = PPO("MlpPolicy", envs, seed=life.seed, device="cpu", **life.learner)
    testing = Testing(life)
    model.learn(life.steps, callback=testing)  # Only once, since schedules span a call of learn.
    return testing.test()
