"""PPO on MuJoCo's Hopper: an ordinary script, configured by Hydra and logging to TensorBoard."""

from typing import Any

import gymnasium
import hydra
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import optreward

COPIES = 8


class Terms(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Puts the amount of each term in `info`."""

    def reset(self, **options: Any) -> Any:
        self.last_action = np.zeros(3)
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        observation, own, terminated, truncated, info = self.env.step(action)
        info |= {
            "forward": info["x_velocity"],
            "alive": 1.0,
            "fall": float(terminated),
            "torque": np.square(action).sum(),
            "action_rate": np.square(action - self.last_action).sum(),
            "joint_speed": np.square(observation[8:]).sum(),
            "tilt": abs(observation[1]),
            "bounce": observation[6] ** 2,
        }
        self.last_action = action
        return observation, own, terminated, truncated, info


class Logging(BaseCallback):  # type: ignore[misc]
    """The metres that an episode covers, and the squared torque of a step."""

    def _on_step(self) -> bool:
        for info, done in zip(self.locals["infos"], self.locals["dones"], strict=True):
            self.logger.record_mean("task/energy", info["torque"])
            if done:
                self.logger.record_mean("task/distance", info["x_position"])
        return True


@hydra.main(config_path=".", config_name="config", version_base=None)
def main(config: Any) -> None:
    reward = config.reward.formula or dict(config.reward.weights)

    def make() -> Any:
        env = Terms(gymnasium.make("Hopper-v5"))
        return optreward.Rewarded(env, reward, steps=config.steps, copies=COPIES)

    model = PPO(
        "MlpPolicy",
        VecNormalize(make_vec_env(make, COPIES, config.seed)),
        n_steps=256,
        batch_size=256,
        learning_rate=1e-3,
        policy_kwargs={"log_std_init": -1},
        tensorboard_log=config.log_dir,
        seed=config.seed,
        device="cpu",
    )
    model.learn(config.steps, callback=Logging())


if __name__ == "__main__":
    main()
