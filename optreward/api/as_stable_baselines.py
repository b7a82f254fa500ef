"""`as_stable_baselines`: a run's winner, as arguments for Stable-Baselines3."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.engine.network_options import SCHEDULES
from optreward.engine.network_settings import Neural
from optreward.kinds.zoo import ACTIVATIONS, POLICY_KEYS
from optreward.learners.catalogue import learners
from optreward.rewards.settings import SHIFT
from optreward.runs import StoredRun
from optreward.workflows.one_candidate import key_of


def as_stable_baselines(run: StoredRun | str | Path, candidate: Any = None) -> dict[str, Any]:
    """What Stable-Baselines3 needs in order to train as a run's `deep-ppo` or `dqn` did.

    Args:
        run: a search or an evaluation, or its folder.
        candidate: "best", a finalist's name, or an evaluated candidate's number. By default the
            winner of a search, and the first candidate of an evaluation.

    Returns:
        `algorithm`, which is "PPO" or "DQN"; `kwargs`, all that class's arguments but `env`;
        `n_envs`; `normalize`, the arguments of `VecNormalize` or None; `total_timesteps`; `reward`,
        for `Rewarded`, or None if it is no weighted sum; and `reward_shift`, to add to each step's.
    """
    run = run if isinstance(run, StoredRun) else StoredRun(Path(run))
    key = key_of(run, candidate)
    spec = run.record["spec"]
    name = spec.get("learner", {}).get("name")
    kinds = _with_algorithms()
    if "trainer" in spec or name not in kinds:
        learner = "a trainer" if "trainer" in spec else f"the learner {name!r}"
        raise InputError(
            f"{run.folder} has {learner}, and only {' and '.join(map(repr, kinds))} have "
            "Stable-Baselines3's settings. Its summary holds each finalist's reward and learner "
            "settings."
        )
    chosen = run.summary[key] if key in run.summary else run.summary["candidates"][key]
    choices = kinds[name].parse("learner", chosen["learner"]).as_json()
    del choices["name"], choices["shaping"]
    settings = {key: values[0] for key, values in choices.items() if values}
    n_envs = settings.pop("n_envs")
    shift = settings.pop(SHIFT, 0.0)
    normalize = settings.pop("normalize")
    options = normalize if isinstance(normalize, dict) else {}
    return {
        "algorithm": kinds[name].stable_baselines,
        "kwargs": _arguments(settings),
        "n_envs": n_envs,
        "normalize": options | {"gamma": settings["gamma"]} if normalize else None,
        "total_timesteps": spec["lifetime"]["steps"],
        "reward": dict(chosen["reward"]) if _is_weighted_sum(spec, chosen) else None,
        "reward_shift": shift,
    }


def _with_algorithms() -> dict[str, type[Neural]]:
    """The learners that Stable-Baselines3 also has, by name."""
    return {
        name: kind
        for name, kind in learners().items()
        if issubclass(kind, Neural) and kind.stable_baselines
    }


def _arguments(settings: dict[str, Any]) -> dict[str, Any]:
    arguments = dict(settings)
    for key, schedule in SCHEDULES.items():
        if arguments.pop(schedule, None) == "linear" and key in arguments:
            arguments[key] = _linear(arguments[key])
    policy = {key: arguments.pop(key) for key in POLICY_KEYS if key in arguments}
    policy["activation_fn"] = _torch_class(ACTIVATIONS[policy["activation_fn"]])
    return {"policy": "MlpPolicy", **arguments, "policy_kwargs": policy}


def _linear(start: float) -> Callable[[float], float]:
    """A closure is saved whole with a model, which then loads without optreward."""

    def schedule(progress_remaining: float) -> float:
        return start * max(progress_remaining, 0.0)  # A last rollout may run past the end.

    return schedule


def _torch_class(name: str) -> Any:
    try:
        return getattr(importlib.import_module("torch.nn"), name)
    except ModuleNotFoundError:
        raise InputError(
            "Stable-Baselines3 takes classes of PyTorch's, which is not installed. Run: "
            "pip install stable-baselines3"
        ) from None


def _is_weighted_sum(spec: dict[str, Any], chosen: dict[str, Any]) -> bool:
    """Whether it is a sum of the domain's terms, paid on the step that earns them."""
    reward = spec["reward"]
    if "formula" in chosen or spec["domain"].get("tasks"):
        return False
    return not reward["delayed"] and reward["paid_on"] == "arrival"
