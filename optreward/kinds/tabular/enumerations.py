"""A domain's tables, worked out once for all the experiments that differ only in their rewards."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from optreward.core.arrays import Floats
from optreward.domains import Domain
from optreward.domains.enumeration import enumerate_domain, variables_in, variables_of
from optreward.domains.tables import Tables
from optreward.machines.edges import Function
from optreward.usercode import loader

Functions = tuple[Function, ...] | None
"""Those on the edges of machines, or None for a domain without tasks."""


@dataclass(frozen=True)
class _BuiltIn:
    """One of our own domains that reads no file, so that its settings alone decide its tables."""

    kind: type[Domain]
    settings: str
    domain: Domain = field(compare=False)


def _as_built_in(domain: Domain) -> _BuiltIn | None:
    is_ours = type(domain).__module__.startswith("optreward.domains.")
    if not is_ours or any(getattr(domain, key) for key in domain.paths):
        return None
    return _BuiltIn(type(domain), domain.model_dump_json(), domain)


@lru_cache(4)
def _built_in_tables(
    built_in: _BuiltIn, on_departure: bool, functions: Functions, variables: tuple[str, ...]
) -> Tables:
    """Sweeps and papers make many runs in one domain."""
    return enumerate_domain(built_in.domain, on_departure, functions, variables)


@dataclass
class Enumerations:
    domain: Domain
    neighbours: loader.Neighbours | None
    """What a user's domain may import."""
    on_departure: bool
    _tables: dict[tuple[Functions, bool], Tables] = field(default_factory=dict)
    _variables_in: dict[Functions, Floats] = field(default_factory=dict)

    @cached_property
    def variables(self) -> Sequence[str]:
        with loader.importable(self.neighbours):
            return variables_of(self.domain)

    def tables(self, functions: Functions, with_variables: bool) -> Tables:
        """Variables make many more kinds of outcome, so only formulas get them."""
        key = functions, with_variables
        if key not in self._tables:
            variables = tuple(self.variables) if with_variables else ()
            self._tables[key] = self._enumerated(functions, variables)
        return self._tables[key]

    def _enumerated(self, functions: Functions, variables: tuple[str, ...]) -> Tables:
        built_in = None if functions else _as_built_in(self.domain)
        if built_in:
            return _built_in_tables(built_in, self.on_departure, functions, variables)
        with loader.importable(self.neighbours):
            return enumerate_domain(self.domain, self.on_departure, functions, variables)

    def variables_by_state(self, functions: Functions) -> Floats:
        """[state, variable]"""
        if functions not in self._variables_in:
            states = self.tables(functions, with_variables=True).keys
            with loader.importable(self.neighbours):
                self._variables_in[functions] = variables_in(self.domain, states)
        return self._variables_in[functions]
