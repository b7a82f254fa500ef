"""A tabular domain whose rewards are formulas."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.core.hashes import short_hash
from optreward.domains import Domain
from optreward.domains.tables import Tables
from optreward.engine.formula_problem import FormulaProblem
from optreward.formulas import trees
from optreward.formulas.evaluator import Payer, table_of
from optreward.formulas.printer import text_of
from optreward.kinds import learning
from optreward.kinds.capabilities import Earnings
from optreward.kinds.formulas import PaidByFormula
from optreward.kinds.tabular.shared import Tabular
from optreward.rewards import baselines
from optreward.rewards.formula_space import FormulaSpace
from optreward.spec.spec import Spec

if TYPE_CHECKING:
    from optreward.kinds.tabular.terms import Terms


class TabularFormulas(PaidByFormula, Tabular):
    sums: "Terms"

    def __init__(self, spec: Spec, space: FormulaSpace, sums: "Terms") -> None:
        super().__init__(spec, space, sums.neighbours)
        self.sums, self.baseline = sums, np.zeros(len(space.terms))

    def paid_by(self, spec: Spec, space: FormulaSpace) -> Self:
        return type(self)(spec, space, self.sums)

    def in_domain(self, domain: Domain) -> Self:
        return type(self)(self.spec.changed(domain=domain), self.space, self.sums.in_domain(domain))

    def enumerate(self) -> Tables:
        return self.sums.with_variables

    @cached_property
    def tables(self) -> Tables:
        vocabulary, read = self.vocabulary(), self.space.inputs_read()
        places = [at for at, name in enumerate(vocabulary.domain) if name in read]
        tables = self.base.telling_apart(places)
        if read_before := self.space.inputs_read_before():
            is_read = [name in read_before for name in vocabulary.of_state]
            return tables.telling_origins(np.where(is_read, self.sums.state_variables, 0.0))
        return tables

    @cached_property
    def problem(self) -> FormulaProblem:  # type: ignore[override]
        return FormulaProblem(self.tables, self.rules, self.space.layout)

    def identity(self) -> dict[str, Any]:
        keys = super().identity() | learning.shift_identity(self.learner)
        if self.space.inputs_read_before():  # The tables lack a state that is only ever left.
            keys["variables' hash"] = short_hash(self.sums.state_variables.tobytes())
        return keys

    def samples(self) -> Floats:
        return self.base.inputs()

    def pays_constants(self) -> bool:
        return baselines.shifted(self.sums.baseline, self.base.features) is not None

    def weighted_terms(self) -> list[str]:
        return []

    def _paying(self, candidate: Floats) -> trees.Tree:
        return trees.tidied(self.space.layout.bound(candidate))

    def _table(self, tree: trees.Tree) -> Floats:
        return np.asarray(table_of(tree, self.vocabulary().domain, self.problem.inputs, {}, 1)[0])

    def remembers(self, candidate: Floats) -> bool:
        return not self._paying(candidate).is_table

    def pay(self, candidate: Floats) -> tuple[Tables, Floats]:
        """Of a candidate that `remembers`, only the constant that is added."""
        tree = self._paying(candidate)
        paid = self._table(tree if tree.is_table else trees.ZERO)
        return self.tables, paid + self.shift_of(candidate)

    def pay_by_term(self, candidate: Floats) -> tuple[list[str], Floats]:
        parts = trees.parts_of(self._paying(candidate))
        return list(map(text_of, parts)), np.column_stack(list(map(self._table, parts)))

    def past_pay(self, candidate: Floats) -> Payer | None:
        tree = self.for_any_learner(candidate)
        return None if tree.is_table else Payer(tree, self.vocabulary().domain)

    def earnings(self, candidate: Floats, row: int, detail: Arrays) -> Earnings:
        found = super().earnings(candidate, row, detail)
        if "times" not in detail or self.remembers(candidate):
            return found
        return found._replace(across=(detail["times"] * self.pay(candidate)[1]).sum(axis=-1))
