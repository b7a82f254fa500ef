"""A checked spec, in which every key has its value."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from optreward.core.devices import CPU
from optreward.core.settings import Settings, listed
from optreward.machines.machine import Machine
from optreward.spec.reader import dotted
from optreward.usercode.loader import IN_PYTHON

EXTENSIBLE = (
    "search.budget",
    "search.total_lifetimes",
    "evolution.steps",
    "evolution.replicates",
    "same_results",
    "trainer.same_results",
    "trainer.retry_failed",
    "fitness.range",
    "domain.meanings",
)
"""The keys in which a run may differ from the one that its folder holds."""


@dataclass(frozen=True)
class Spec:
    title: str
    sections: Mapping[str, Any]
    """The `Settings` of each, by name. The keys at the top of a file have the name ""."""
    home: Path
    """The folder at which its paths started."""
    unset: Sequence[str]
    """The keys that were given as None, which a file has no value for."""
    automatic: Set[str] = frozenset()
    """The keys that the user did not write, and that may follow the domain or the results."""
    on_grid: bool = False
    """Whether terms take only their `reward.values`, even in a search between bounds."""
    file: Path | None = None
    same_results: bool = False
    """Whether the user vouches for changes to their code. A run's own spec never says so."""
    device: str = CPU
    """The one that was asked for. A run's own spec names it only if results depend on it."""

    @property
    def seed(self) -> int:
        return int(self.sections[""].seed)

    def changed(self, **sections: Settings) -> Self:
        return replace(self, sections={**self.sections, **sections})

    def resolved(self) -> dict[str, Any]:
        """Every key with its value, in the shape of a spec file."""
        dumps = {name: each.as_json() for name, each in self.sections.items()}
        return {**dumps.pop(""), **dumps}

    def identity(self) -> dict[str, Any]:
        keys = dotted(self.resolved())
        if keys["device"] == CPU:  # As in a run from before there was a choice.
            del keys["device"]
        return {key: value for key, value in keys.items() if key not in EXTENSIBLE}

    def functions(self) -> dict[str, Any]:
        """By key, the functions and classes that were given in Python, which no file can hold."""
        given: dict[str, Any] = {}
        domain = self.sections.get("domain")
        if domain and domain.name.endswith(IN_PYTHON):
            given["domain.name"] = type(domain)
        for name, section in self.sections.items():
            for key, value in section:
                for item in listed(value):
                    if callable(item):
                        given[f"{name}.{key}"] = item
                    elif isinstance(item, Machine) and item.functions:
                        given[f"{name}.{key}"] = value
        return given
