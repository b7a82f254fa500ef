"""A `[learner]` as Stable-Baselines3 and RL Zoo write it, turned into the keys that specs store."""

from collections.abc import Collection, Mapping
from typing import Any

from optreward.core.errors import InputError, quote
from optreward.core.settings import distinct, listed, plain
from optreward.engine.network_options import SCHEDULES
from optreward.engine.network_settings import Neural
from optreward.kinds import literals
from optreward.learners.catalogue import learners
from optreward.spec.drafts import Draft

STEPS = "lifetime.steps"
POLICY_KEYS = "net_arch", "activation_fn", "log_std_init", "ortho_init"
"""Our settings that Stable-Baselines3 takes in `policy_kwargs`."""
ACTIVATIONS = {"tanh": "Tanh", "relu": "ReLU"}
"""Each with the name of its class in `torch.nn`."""

_USE_A_TRAINER = "Remove it, or run Stable-Baselines3 as a trainer: see docs/guides/trainer.md."
_NO_SDE = "have no state-dependent exploration (gSDE)"
_NO_WRAPPERS = "add no wrappers to an environment, though you may register one that has them"
_FLAT = "see flat observations through fully connected layers"
_ADAM = "learn by Adam, with Stable-Baselines3's usual settings"
_BUILT_IN_BUFFERS = "have their own buffers"
_NO_LOGS = "keep their records in the run's folder"

_FIXED: dict[str, tuple[list[Any], str]] = {
    "policy": (["MlpPolicy", "MultiInputPolicy"], _FLAT),
    "use_sde": ([False], _NO_SDE),
    "env_wrapper": ([None], _NO_WRAPPERS),
    "vec_env_wrapper": ([None], _NO_WRAPPERS),
    "frame_stack": ([None, 1], _NO_WRAPPERS),
    "callback": ([None], "call no callbacks"),
    "optimize_memory_usage": ([False], _BUILT_IN_BUFFERS),
    "replay_buffer_class": ([None], _BUILT_IN_BUFFERS),
    "replay_buffer_kwargs": ([None, {}], _BUILT_IN_BUFFERS),
    "rollout_buffer_class": ([None], _BUILT_IN_BUFFERS),
    "rollout_buffer_kwargs": ([None, {}], _BUILT_IN_BUFFERS),
    "verbose": ([0], _NO_LOGS),
    "tensorboard_log": ([None], _NO_LOGS),
    "device": (["auto", "cpu"], "run on the CPU"),
}
"""Keys of theirs: the values that describe our networks, and why no others do."""
_FIXED_IN_POLICY: dict[str, tuple[list[Any], str]] = {
    "squash_output": ([False], _NO_SDE),
    "use_expln": ([False], _NO_SDE),
    "full_std": ([True], _NO_SDE),
    "features_extractor_class": (["FlattenExtractor"], _FLAT),
    "features_extractor_kwargs": ([None, {}], _FLAT),
    "share_features_extractor": ([True, False], _FLAT),  # Flattening has no weights to share.
    "normalize_images": ([True, False], _FLAT),
    "optimizer_class": (["Adam"], _ADAM),
    "optimizer_kwargs": ([None], _ADAM),
}


def translate(draft: Draft, usual: Mapping[str, Any], default_learner: str) -> None:
    """Rewrite the draft's `[learner]`, if that has networks. It may also set `lifetime.steps`.

    It must come before the domain's `usual` settings are filled in. Where two keys set one thing, a
    change to the spec wins over the spec itself.
    """
    name = {"name": default_learner, **usual.get("learner", {}), **draft.given["learner"]}["name"]
    if not _has_networks(name):
        return
    given = {f"learner.{key}": value for key, value in draft.given["learner"].items()}
    if "steps" in draft.given["lifetime"]:
        given[STEPS] = draft.given["lifetime"]["steps"]
    written = {key: value for key, value in given.items() if (key, value) in draft.written.items()}
    changes = {key: value for key, value in given.items() if key not in written}
    draft.given["learner"] = {}
    for key, value in (_translated(written) | _translated(changes)).items():
        section, _, setting = key.partition(".")
        draft.given[section][setting] = value


def _has_networks(name: Any) -> bool:
    return isinstance(name, str) and name in learners() and issubclass(learners()[name], Neural)


def translated_defaults(defaults: Mapping[str, Any], given: Collection[str]) -> dict[str, Any]:
    """The same for the learner's settings that a domain declares, but for those `given`."""
    kept = {key: value for key, value in plain(defaults).items() if key not in given}
    found = _translated({f"learner.{key}": value for key, value in kept.items()})
    if STEPS in found:
        raise InputError(
            'A domain\'s defaults take n_timesteps as "steps" under "lifetime". Move it there.'
        )
    return {key.removeprefix("learner."): value for key, value in found.items()}


def with_implied(keys: Collection[str]) -> set[str]:
    """Some dotted keys, and the others that those may set."""
    implied = {name for key, name in SCHEDULES.items() if f"learner.{key}" in keys}
    if any(key.startswith("learner.policy_kwargs") for key in keys):
        implied.update(POLICY_KEYS)
    return {*keys, *(f"learner.{key}" for key in implied)}


def _translated(given: Mapping[str, Any]) -> dict[str, Any]:
    """Our settings for these of theirs or ours. Both are by dotted key."""
    found: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for source, value in given.items():
        for key, meant in _meaning(source, value).items():
            if key in found and listed(found[key]) != listed(meant):
                raise InputError(
                    f"{sources[key]} and {source} disagree: they set {key} to "
                    f"{quote(found[key])} and to {quote(meant)}. Remove one."
                )
            found[key] = meant
            sources[key] = source
    return found


def _meaning(key: str, value: Any) -> dict[str, Any]:
    """The keys of ours that one key sets."""
    name = key.removeprefix("learner.")
    if name in _FIXED:
        _check_fixed(key, value, *_FIXED[name])
        return {}
    if name in SCHEDULES:
        return _scheduled(key, value)
    match name:
        case "sde_sample_freq":  # It does nothing without `use_sde`, which is refused.
            return {}
        case "n_timesteps":
            return {STEPS: value}
        case "policy_kwargs":
            return _of_policy(key, value)
        case "activation_fn":
            return {key: [_activation(key, choice) for choice in listed(value)]}
        case "normalize":
            return {key: [_read(key, choice) for choice in listed(value)]}
        case "train_freq":
            return {key: _in_steps(key, value)}
    return {key: value}


def _is_none(value: Any) -> bool:
    """TOML has no None, so it may be written as a text."""
    return str(value).lower() == "none"


def _read(key: str, value: Any) -> Any:
    return literals.read(key, value) if isinstance(value, str) else value


def _plain_name(value: Any) -> Any:
    """A class of PyTorch's or of Stable-Baselines3's, or its dotted name, as its last name."""
    package = getattr(value, "__module__", "").partition(".")[0]
    if isinstance(value, type) and package in ("torch", "stable_baselines3"):
        return value.__name__
    if isinstance(value, str) and value.startswith(("nn.", "th.", "torch.", "stable_baselines3.")):
        return value.rpartition(".")[2]
    return value


def _check_fixed(key: str, value: Any, allowed: list[Any], reason: str) -> None:
    meant = None if _is_none(value) else _plain_name(value)
    if meant not in allowed:
        raise InputError(
            f"{key} = {quote(value)} is not allowed: our networks {reason}. {_USE_A_TRAINER}"
        )


def _activation(key: str, value: Any) -> str:
    name = _plain_name(value)
    if not (isinstance(name, str) and name.lower() in ACTIVATIONS):
        raise InputError(
            f'{key} = {quote(value)} is not allowed: it should be "tanh" or "relu", or the class '
            "nn.Tanh or nn.ReLU. Our networks have no others."
        )
    return name.lower()


def _of_policy(key: str, value: Any) -> dict[str, Any]:
    """The keys of ours that `policy_kwargs` sets."""
    table = {} if _is_none(value) else _read(key, value)
    if not isinstance(table, dict):
        raise InputError(
            f"{key} = {quote(value)} is not allowed: it should be one table, or the text of a "
            'dict, such as "dict(net_arch=[64, 64])". To search one of its keys, give that a list.'
        )
    found: dict[str, Any] = {}
    for name, item in table.items():
        if name in _FIXED_IN_POLICY:
            _check_fixed(f"{key}.{name}", item, *_FIXED_IN_POLICY[name])
        elif name not in POLICY_KEYS:
            raise InputError(
                f"{key} has the key {quote(name)}, but our networks take only "
                f"{', '.join(POLICY_KEYS)} there. {_USE_A_TRAINER}"
            )
        elif item is not None:
            found |= _meaning(f"learner.{name}", item)
    return found


def _scheduled(key: str, value: Any) -> dict[str, Any]:
    """RL Zoo's "lin_3e-4" is a first value and a schedule."""
    pairs = [_with_schedule(key, choice) for choice in listed(value)]
    if not any(schedule == "linear" for _, schedule in pairs):
        return {key: value}
    schedule_key = f"learner.{SCHEDULES[key.removeprefix('learner.')]}"
    starts = [start for start, _ in pairs]
    schedules = distinct([schedule for _, schedule in pairs])
    if any((start, schedule) not in pairs for start in starts for schedule in schedules):
        raise InputError(
            f"{key} = {quote(value)} is not allowed: each value is tried under each schedule. List "
            f'plain numbers, and set {schedule_key} = ["constant", "linear"].'
        )
    return {key: starts, schedule_key: schedules}


def _with_schedule(key: str, choice: Any) -> tuple[Any, str]:
    refusal = InputError(
        f"{key} = {quote(choice)} is not allowed: it should be a number, or a text such as "
        '"lin_3e-4" for one that falls in a line to 0. Our networks have no other schedules.'
    )
    if callable(choice):
        raise refusal
    if not (isinstance(choice, str) and "_" in choice):
        return choice, "constant"
    shape, _, start = choice.partition("_")
    if shape != "lin":
        raise refusal
    try:
        return float(start), "linear"
    except ValueError:
        raise refusal from None


def _in_steps(key: str, value: Any) -> Any:
    """Stable-Baselines3's `train_freq` may have a unit, as in [4, "step"]."""
    match value:
        case [count, "step"]:
            return count
        case [_, "episode"]:
            raise InputError(
                f"{key} = {quote(value)} is not allowed: our networks count steps between updates, "
                "and not episodes. Give a number of steps."
            )
    return value
