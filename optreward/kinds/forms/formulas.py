"""Rewards that are written as formulas, whose constants are the terms, or that evolve."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.core.errors import refuse_past
from optreward.formulas import trees
from optreward.formulas.instructions import tallied_parts
from optreward.formulas.printer import text_of
from optreward.formulas.trees import AGENT, DOMAIN, Tree
from optreward.kinds.capabilities import Earnings
from optreward.kinds.forms import formula_controls
from optreward.kinds.forms.interface import Form, RewardExperiment, TaskMachines
from optreward.kinds.interface import ControlSearch, Experiment
from optreward.machines.machine import Machine
from optreward.rewards.formula_rows import FormulaRows
from optreward.rewards.formula_space import FORMULA, Alphabet, Formulas, FormulaSpace
from optreward.rewards.reward import TASK, Whose
from optreward.rewards.settings import SHIFT, RewardSettings
from optreward.searches.program import ProgramSearch

MAX_REMOVED = 16  # parts of a winner, and inputs, whose worth is measured


def formula_space(experiment: Experiment) -> FormulaSpace:
    assert isinstance(experiment.space, FormulaSpace)
    return experiment.space


@dataclass(frozen=True)
class FormulaForm(Form):
    short: RewardExperiment
    """The same domain with its rewards in their short form, which the controls come from."""

    has_formulas = True

    def rows(self, experiment: RewardExperiment) -> FormulaRows:
        return formula_space(experiment).layout

    def baseline(self, experiment: RewardExperiment) -> Floats:
        return np.zeros(len(experiment.space.terms))

    def as_formula(self, experiment: RewardExperiment, values: Floats) -> Tree:
        constants = dict(zip(experiment.space.terms, values.tolist(), strict=True))
        return trees.tidied(formula_space(experiment).formulas.searched.bound(constants))

    def task_machines(self, experiment: RewardExperiment) -> TaskMachines | None:
        return self.short.task_machines

    def machines_of(self, experiment: RewardExperiment, candidate: Floats) -> Sequence[Machine]:
        if (machines := self.short.task_machines) is None:
            return ()
        rows = self.rows(experiment)
        has_tasks = rows.reward(rows.tree(candidate)).machines is Whose.TASKS
        return machines.tasks if has_tasks else machines.given

    def identity(self, experiment: RewardExperiment) -> dict[str, Any]:
        """A row names its formula only by its text, whose meaning the inputs' names decide."""
        vocabulary = formula_space(experiment).formulas.vocabulary
        return {"formulas' inputs": " ".join(vocabulary.domain)}

    def shifts(self, experiment: RewardExperiment) -> Floats:
        return self.short.shifts

    def for_search(self, experiment: RewardExperiment) -> RewardExperiment:
        search = experiment.search
        space = formula_space(experiment)
        times = 5 if search.needs_formulas else 2  # For two more controls, and to breed.
        spec = experiment.limited(times)
        if isinstance(search, ProgramSearch):
            formulas = space.formulas
            inputs = search.leaves(replace(formulas.vocabulary, constants=()))
            if formulas.has_machines and not search.inputs:  # It would only repeat `machine`.
                inputs.remove(TASK)
            founders = {"the baseline": formulas.baseline, "reward.formula": formulas.searched}
            for name, tree in founders.items():
                mend = "Raise search.max_size."
                refuse_past(search.max_size, tree.size, f"The size of {name}", mend)
            steps = spec.sections["lifetime"].steps
            alphabet = Alphabet(inputs, search.max_size, experiment.samples(), steps)
            space = space.with_formulas(alphabet=alphabet)
        return experiment.with_rewards(spec, space)

    def control_searches(
        self, experiment: RewardExperiment, purpose: str
    ) -> dict[str, ControlSearch]:
        return formula_controls.searches(experiment, self.short, purpose)

    def control_spaces(self, experiment: RewardExperiment) -> dict[str, FormulaSpace]:
        return formula_controls.spaces(experiment, self.short)

    def as_starts(self, experiment: RewardExperiment, picks: Mapping[str, Floats]) -> Floats:
        """Only a search of formulas can take the controls' forms."""
        space = formula_space(experiment)
        spaces = self.control_spaces(experiment)
        rows = []
        for name, row in picks.items():
            tree = trees.tidied(spaces[name].layout.bound(row))
            if tree.size <= space.layout.room:
                rows.append(space.row(tree, spaces[name].settings(row)))
        return np.unique(rows, axis=0) if rows else space.starts[:0]

    def lined_up(
        self, experiment: RewardExperiment, best: Floats, picks: Mapping[str, Floats]
    ) -> tuple[Experiment, Floats, Floats]:
        """Controls and evolved formulas have their numbers written in."""
        space = formula_space(experiment)
        spaces = self.control_spaces(experiment)
        has_evolved = space.formulas.alphabet is not None
        chosen = [(spaces[name], row) for name, row in picks.items()]
        if has_evolved:
            chosen = [(space, row) for row in best] + chosen
        listed = [trees.tidied(home.layout.bound(row)) for home, row in chosen]
        settings = [home.settings(row) for home, row in chosen]
        if has_evolved:
            formulas = Formulas(
                vocabulary=replace(space.formulas.vocabulary, constants=()),
                baseline=space.formulas.baseline,
                searched=listed[0],
                has_machines=space.formulas.has_machines,
            )
            space = FormulaSpace(formulas, RewardSettings.parse("", {}), space.learner)
        space = space.with_formulas(others=listed)
        rows = np.array(list(map(space.row, listed, settings)))
        first_control = len(rows) - len(picks)
        if has_evolved:
            best = rows[:first_control]
        return experiment.with_rewards(experiment.spec, space), best, rows[first_control:]

    def given_baseline(self, experiment: RewardExperiment) -> Any:
        space = formula_space(experiment)
        if space.terms:
            logging.getLogger(__name__).warning(
                "No values were given for the constants, so each is 0. Give them as in --reward "
                "%s=0.5.",
                space.terms[0],
            )
        return {FORMULA: text_of(space.formulas.searched), **dict.fromkeys(space.terms, 0)}

    def as_baseline(self, experiment: RewardExperiment, candidate: Floats) -> Floats:
        space = formula_space(experiment)
        row = space.row(space.formulas.baseline, space.settings(candidate))
        return space.changed(row, {SHIFT: 0, "shaping": False})

    def earnings(
        self, experiment: RewardExperiment, candidate: Floats, row: int, detail: Arrays
    ) -> Earnings:
        """By part, in place of by term."""
        space = formula_space(experiment)
        parts = tallied_parts(space.layout.tree(candidate))
        by_part: dict[str, Any] = {}
        for part, paid in zip(parts, detail["earned"][row].T, strict=False):
            by_part[text_of(part)] = paid + by_part.get(text_of(part), 0)
        if shift := float(space.decode(candidate[None]).get(SHIFT, [0])[0]):
            by_part[SHIFT] = detail["amounts"][row, :, -1] * shift
        known = {name: None if np.isnan(paid).any() else paid for name, paid in by_part.items()}
        return Earnings(known, None)


def listing(experiment: RewardExperiment, others: Sequence[Tree]) -> RewardExperiment:
    """The same, in which candidates may also have these formulas."""
    space = formula_space(experiment)
    listed = [*space.formulas.others, *others]
    return experiment.with_rewards(experiment.spec, space.with_formulas(others=listed))


def without_parts(
    experiment: Experiment, candidate: Floats
) -> tuple[Experiment, list[dict[str, Any]], Floats]:
    """Ways to take something out of a candidate: their experiment, descriptions and rows.

    Each part is left out, and each input is 0 throughout unless that leaves out just one part.
    """
    assert isinstance(experiment, RewardExperiment)
    space = formula_space(experiment)
    tree = space.layout.bound(candidate)
    parts = trees.parts_of(tree)
    descriptions: list[dict[str, Any]] = []
    cuts = []
    for place, part in enumerate(parts[:MAX_REMOVED]):
        descriptions.append({"part": text_of(part)})
        cuts.append(trees.sum_of(parts[:place] + parts[place + 1 :]))
    without_one_part = set(map(trees.tidied, cuts))
    for leaf in dict.fromkeys(node for node in tree.nodes() if node.operation in (DOMAIN, AGENT)):
        cut = trees.tidied(tree.replacing({leaf: trees.ZERO}))
        if len(cuts) < MAX_REMOVED and cut not in without_one_part:
            descriptions.append({"input": leaf.leaf})
            cuts.append(cut)
    wider = listing(experiment, cuts)
    settings = space.settings(candidate)
    return wider, descriptions, np.array([formula_space(wider).row(cut, settings) for cut in cuts])
