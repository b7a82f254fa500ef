"""Making a user's Gymnasium environment again, also in a process that never registered it."""

import dataclasses
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs import registration
from gymnasium.envs.registration import EnvSpec

from optreward.core.errors import InputError
from optreward.interop import imported_domain
from optreward.interop.wrappers import time_limits
from optreward.usercode import fingerprints
from optreward.usercode.dependencies import UserCode
from optreward.usercode.modules import is_library, sources_behind

_LOCK = threading.RLock()


@dataclasses.dataclass
class Definition:
    """All that defines an environment, which pickles with a user's own code."""

    spec: EnvSpec
    """As it was registered, with the domain's options among its `kwargs`."""
    specs: dict[str, EnvSpec]
    """The specs of the environments that it makes in turn, by the names that it asks for."""
    creators: dict[str, Callable[..., Any]]
    """The environments and wrappers that any of these specs name as "module:name"."""


class Maker:
    """Each call makes a new environment, as `gymnasium.make` would."""

    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        self.name = imported_domain.without_folder(name)
        self._located_name = name
        specs: dict[str, EnvSpec] = {}
        creators: dict[str, Callable[..., Any]] = {}
        make: Any = gymnasium.make
        with imported_domain.making(name) as wanted, _remembering(specs, creators):
            env = make(wanted, **options)
            registered = specs.pop(wanted)
            self.spaces = env.observation_space, env.action_space
            self.limit, self.limit_is_sure = _time_limit(env)
            env.close()
            self.sources = list(
                sources_behind(_modules_of([registered, *specs.values()], creators))
            )
            """The user's files behind it."""
        self.definition = Definition(_with_options(registered, options), specs, creators)
        with imported_domain.making(name), self._make() as another:
            is_shared = another.unwrapped is env.unwrapped
        if is_shared:
            raise InputError(
                f"{self.name} gives the same object each time that it is made, but a lifetime "
                "needs several. Let its entry point make a new environment at every call."
            )

    def user_code(self) -> UserCode:
        """An argument may name a file, as MuJoCo's `xml_file` does."""
        definition = self.definition
        specs = [definition.spec, *definition.specs.values()]
        creators = _creators_of(specs, definition.creators)
        packages = {str(getattr(each, "__module__", "")).partition(".")[0] for each in creators}
        are_installed = all(
            name != "__main__" and is_library(sys.modules.get(name)) for name in packages
        )
        texts = [value for spec in specs for value in spec.kwargs.values() if type(value) is str]
        named = [Path(text).absolute() for text in texts if os.path.isfile(text)]  # noqa: PTH113
        described = [
            [(spec.entry_point, spec.kwargs, spec.additional_wrappers) for spec in specs],
            [spec.max_episode_steps for spec in specs],
            definition.creators,
        ]
        return UserCode(
            imported_domain.folder_of(self._located_name),
            [*self.sources, *named],
            {f"the environment {self.name}": fingerprints.of_function(described, "")},
            sorted({"gymnasium", *packages}),
            uses_folder=not are_installed,
        )

    def __call__(self) -> Any:
        with imported_domain.making(self._located_name):
            return self._make()

    def _make(self) -> Any:
        definition = self.definition
        with _remembering(dict(definition.specs), dict(definition.creators)):
            return gymnasium.make(definition.spec)


def _with_options(spec: EnvSpec, options: Mapping[str, Any]) -> EnvSpec:
    """The spec without its checks, or a time limit that no wrapper sees: we set that limit."""
    kwargs = {**spec.kwargs, **options}
    kwargs.pop("disable_env_checker", None)
    limit = kwargs.pop("max_episode_steps", None) or spec.max_episode_steps
    if limit == -1 or not spec.additional_wrappers:
        limit = None
    return dataclasses.replace(
        spec, kwargs=kwargs, max_episode_steps=limit, order_enforce=False, disable_env_checker=True
    )


def _time_limit(env: Any) -> tuple[int | None, bool]:
    """The limit, and whether it is sure that no episode is longer."""
    sure, beneath = time_limits(env)
    if sure:
        return min(sure), True
    limit = beneath[0] if beneath else getattr(env.unwrapped, "max_steps", None)  # as in MiniGrid
    if isinstance(limit, Integral) and int(limit) > 0:
        return int(limit), False
    return None, False


@contextmanager
def _remembering(specs: dict[str, EnvSpec], creators: dict[str, Any]) -> Iterator[None]:
    """Meanwhile `gymnasium.make` looks names up in these first, and adds what it finds elsewhere.

    A worker has neither the user's registrations nor, on another machine, their modules.
    """

    def remembered(look_up: Callable[[str], Any], known: dict[str, Any]) -> Any:
        def look_up_once(name: str) -> Any:
            if name not in known:
                known[name] = look_up(name)
            return known[name]

        return look_up_once

    with _LOCK:
        find_spec = registration._find_spec
        load_env_creator = registration.load_env_creator
        registration._find_spec = remembered(find_spec, specs)
        registration.load_env_creator = remembered(load_env_creator, creators)
        try:
            yield
        finally:
            registration._find_spec = find_spec
            registration.load_env_creator = load_env_creator


def _creators_of(specs: Iterable[EnvSpec], named: Mapping[str, Any]) -> list[Any]:
    return [*named.values(), *(spec.entry_point for spec in specs if callable(spec.entry_point))]


def _modules_of(specs: Iterable[EnvSpec], named: Mapping[str, Any]) -> list[ModuleType]:
    homes = (getattr(creator, "__module__", "") for creator in _creators_of(specs, named))
    return [sys.modules[home] for home in homes if home in sys.modules]
