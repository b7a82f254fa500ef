"""What a script or a notebook has changed in the user's modules since it imported them.

A worker imports those modules afresh, so a line such as `config.GRAVITY = 3` would be lost there.
"""

import importlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any

from optreward.usercode import fingerprints

Place = tuple[str, ...]
"""A module's name, perhaps a class in it, and a variable."""


def variables_of(modules: Iterable[ModuleType]) -> dict[Place, Any]:
    found: dict[Place, Any] = {}
    for module in modules:
        for name, value in _public(module).items():
            found[module.__name__, name] = value
            if isinstance(value, type) and value.__module__ == module.__name__:
                for member, inner in _public(value).items():
                    found[module.__name__, name, member] = inner
    return found


def _public(owner: Any) -> dict[str, Any]:
    """A package gains its submodules as they are imported, which changes nothing."""
    return {
        name: value
        for name, value in vars(owner).items()
        if not (name.startswith(("__", "_abc_")) or isinstance(value, ModuleType))
    }


def hashes_of(variables: Mapping[Place, Any]) -> dict[Place, str]:
    hashes = {}
    for place, value in variables.items():
        with suppress(Exception):  # Describing an object runs its own code.
            hashes[place] = fingerprints.of_function(value, "")
    return hashes


def hashes_on_import(names: Iterable[str]) -> dict[str, dict[Place, str]]:
    """By module, for those that can be imported here."""
    modules = []
    for name in names:
        with suppress(Exception):  # The function may well not need it.
            modules.append(importlib.import_module(name))
    return {module.__name__: hashes_of(variables_of([module])) for module in modules}


def differing(
    here: Mapping[Place, str], on_import: Mapping[str, Mapping[Place, str]]
) -> list[Place]:
    return [
        place
        for place, hashed in here.items()
        if place[0] in on_import and on_import[place[0]].get(place) != hashed
    ]


def restore(changes: Mapping[Place, Any]) -> None:
    for (module, *owners, name), value in changes.items():
        owner = importlib.import_module(module)
        for inner in owners:
            owner = getattr(owner, inner)
        setattr(owner, name, value)
