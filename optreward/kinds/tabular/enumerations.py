"""A domain's tables, worked out once for all the experiments that differ only in their rewards."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from optreward.core.arrays import Floats
from optreward.domains import Domain
from optreward.domains.enumeration import enumerate_domain, variables_in, variables_of
from optreward.domains.tables import Tables
from optreward.machines.edges import Function
from optreward.usercode import loader

Functions = tuple[Function, ...] | None
"""Those on the edges of machines, or None for a domain without tasks."""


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
            variables = self.variables if with_variables else ()
            with loader.importable(self.neighbours):
                tables = enumerate_domain(self.domain, self.on_departure, functions, variables)
            self._tables[key] = tables
        return self._tables[key]

    def variables_by_state(self, functions: Functions) -> Floats:
        """[state, variable]"""
        if functions not in self._variables_in:
            states = self.tables(functions, with_variables=True).keys
            with loader.importable(self.neighbours):
                self._variables_in[functions] = variables_in(self.domain, states)
        return self._variables_in[functions]
