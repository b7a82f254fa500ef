"""A learner in a tabular domain that is paid by formulas."""

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.domains.tables import Tables
from optreward.engine.cpu.tables.backend import HISTORY_EFFORT
from optreward.engine.groups import run_in_groups
from optreward.engine.interface import Payment, Rules
from optreward.engine.problem import TabularProblem
from optreward.formulas.evaluator import as_weighted, table_of
from optreward.formulas.instructions import code_of, tallied_parts
from optreward.formulas.registers import MAX_PARTS
from optreward.formulas.rows import Group, Layout
from optreward.formulas.trees import AGENT, Tree
from optreward.formulas.vocabulary import OF_VISITS
from optreward.problems.interface import Reply, Unit
from optreward.rewards.settings import FEATURES

MAX_KINDS_KEPT = 256


class FormulaProblem(TabularProblem):
    """Its candidates are rows of a `Layout`.

    A formula of the domain alone becomes a table of pay, and any multiples of features of history
    that it adds become their weights. Such candidates share the lanes. Each other formula has the
    lanes to itself, and is worked out in them.

    In a detailed unit, `amounts` are what each of the `tallied_parts` paid, NaN where that is not
    known. If there are few kinds of outcome, it also gives the `times` of each.
    """

    def __init__(self, tables: Tables, rules: Rules, layout: Layout) -> None:
        super().__init__(tables, rules._replace(reads_formulas=True))
        self.layout, self.inputs = layout, tables.inputs()
        self.own_terms = len(layout.vocabulary.constants)
        stepwise = [tree for tree in layout.listed if not tree.is_table]
        if layout.room or (stepwise and len(layout.listed) > 2):  # One of them is the baseline.
            self.lanes = 1
        more = max(map(_effort, stepwise), default=HISTORY_EFFORT // 2 if layout.room else 0)
        self.effort, self.cost = self.effort + more, self.cost + self.steps * more

    def blank(self, unit: Unit) -> Arrays:
        arrays, kinds = super().blank(unit), len(self.gains)
        if unit.detailed:
            shape = arrays["steps"].shape
            arrays["amounts"] = np.zeros((*shape, MAX_PARTS + 1))
            if kinds <= MAX_KINDS_KEPT:
                arrays["times"] = np.zeros((*shape, kinds), np.int64)
        return arrays

    def run(self, unit: Unit, steps: int) -> Reply:
        sharing: dict[Tree | bool, list[int]] = {}
        for rows, tree, _ in self.layout.groups(unit.candidates):
            weighted = as_weighted(tree, FEATURES)
            sharing.setdefault(bool(weighted[1]) if weighted else tree, []).extend(rows)
        if len(sharing) == 1:
            return super().run(unit, steps)
        groups = list(map(np.array, sharing.values()))
        return run_in_groups(super().run, groups, self.blank(unit), unit, steps, self.effort)

    def _table(self, tree: Tree, group: Group) -> Floats:
        names = self.layout.vocabulary.domain
        return table_of(tree, names, self.inputs, group.constants, len(group.rows))

    def payment(self, candidates: Floats, detailed: bool) -> Payment:
        """Of candidates that share the lanes."""
        shifts, count = self.settings(candidates)["reward_shift"], len(candidates)
        paid: Floats = np.zeros((count, len(self.gains))) + shifts[:, None]
        features: dict[str, Floats] = {}
        for group in self.layout.groups(candidates):
            if not (weighted := as_weighted(group.tree, FEATURES)):
                names = self.layout.vocabulary.domain
                return Payment(
                    paid, {}, code_of(group.tree, names, group.constants, count, detailed)
                )
            paid[group.rows] += self._table(weighted[0], group)
            for name, weight in weighted[1].items():
                own = features.setdefault(name, np.zeros(count))
                own[group.rows] = self._table(weight, group)[:, 0]
        return Payment(paid, features)

    def paid(self, candidates: Floats) -> Floats:
        return self.payment(candidates, False).paid

    def amounts(self, times: Floats, candidates: Floats, found: Arrays) -> Floats:
        if "earned" in found:
            return found["earned"]
        amounts = np.zeros((*times.shape[:2], MAX_PARTS))
        for group in self.layout.groups(candidates):
            for at, part in enumerate(tallied_parts(group.tree)):
                paid = self._table(part, group)[:, None] if part.is_table else np.nan
                amounts[group.rows, :, at] = (times[group.rows] * paid).sum(axis=-1)
        return amounts


def _effort(tree: Tree) -> int:
    """What a formula adds to a step."""
    counts = any(name in (*OF_VISITS, *FEATURES) for name in tree.leaves(AGENT))
    return 1 + tree.size // 12 + HISTORY_EFFORT * counts
