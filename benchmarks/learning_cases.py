"""The domains and settings at which our networks' learning is compared. None is a default."""

from typing import Any, NamedTuple


class Case(NamedTuple):
    domain: str
    env: str
    steps: int
    learner: dict[str, Any]


_PPO = {"name": "deep-ppo", "n_envs": 4, "n_steps": 256, "batch_size": 128, "n_epochs": 4}
_DQN = {"name": "dqn", "n_envs": 4, "train_freq": 2, "batch_size": 48, "learning_rate": 1e-3}
_DQN |= {"exploration_fraction": 0.3, "learning_starts": 500, "target_update_interval": 200}

CASES = [
    Case(
        "cart-pole",
        "CartPole-v1",
        20_480,
        _PPO | {"learning_rate": 1e-3, "gamma": 0.98, "ent_coef": 0.01, "net_arch": [32, 32]},
    ),
    Case(
        "acrobot",
        "Acrobot-v1",
        30_720,
        _PPO | {"learning_rate": 1e-3, "activation_fn": "relu", "target_kl": 0.01, "vf_coef": 0.2},
    ),
    Case(
        "pendulum",
        "Pendulum-v1",
        40_960,
        _PPO | {"learning_rate": 3e-3, "gamma": 0.9, "log_std_init": -0.3, "clip_range_vf": 5},
    ),
    Case("cart-pole", "CartPole-v1", 20_000, _DQN | {"net_arch": [64, 32], "buffer_size": 5000}),
    Case("acrobot", "Acrobot-v1", 20_000, _DQN | {"n_steps": 3, "tau": 0.5}),
    Case("gymnasium:LunarLander-v3", "LunarLander-v3", 20_000, _DQN | {"gamma": 0.98}),
]

HOPPER = Case(
    "gymnasium:Hopper-v5",
    "Hopper-v5",
    51_200,
    {
        "name": "deep-ppo",
        "normalize": True,
        "n_envs": 8,
        "n_steps": 256,
        "batch_size": 256,
        "learning_rate": "lin_1e-3",
        "clip_range": "lin_0.3",
        "policy_kwargs": "dict(log_std_init=-1, net_arch=dict(pi=[64, 32], vf=[64, 64]))",
    },
)
