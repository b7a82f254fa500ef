"""What experiments have in common whose rewards are formulas, in whatever domain."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.core.errors import InputError, quote, refuse_past
from optreward.engine.learner import Learner
from optreward.formulas import trees
from optreward.formulas.instructions import tallied_parts
from optreward.formulas.parser import read
from optreward.formulas.printer import text_of
from optreward.formulas.trees import AGENT, CONSTANT, DOMAIN, Tree
from optreward.formulas.vocabulary import OF_AGENT, OF_LEARNER, Vocabulary, identifier
from optreward.kinds import formula_controls, learning
from optreward.kinds.capabilities import Earnings, TakesFormulas
from optreward.kinds.interface import Contest, Experiment
from optreward.rewards.formula_space import FORMULA, SIZE, Alphabet, Formulas, FormulaSpace
from optreward.rewards.given import NAME
from optreward.rewards.settings import RewardSettings
from optreward.searches.program import ProgramSearch
from optreward.spec.drafts import Draft
from optreward.spec.spec import Spec

MAX_CONSTANTS = 250
MAX_REMOVED = 16  # parts of a winner, and inputs, whose worth is measured
OF_TERMS = ("values", "bounds", "tie", "order")
"""The keys of `[reward]` that are about the constants, if there is a formula."""


def resolve_either(draft: Draft, resolve_sum: Callable[[Draft], Experiment]) -> Experiment:
    """`resolve_sum` checks a spec whose reward is a weighted sum."""
    if not learning.wants_formulas(draft):
        return resolve_sum(draft)
    given = draft.given["reward"]
    written = {key: given[key] for key in (FORMULA, "constants") if key in given}
    if (named := RewardSettings.parse("reward", written)).formula is None and named.constants:
        raise InputError("reward.constants belong to a formula. Add reward.formula.")
    of_constants = {key: given.pop(key) for key in OF_TERMS if key in given and named.formula}
    plain = resolve_sum(replace(draft, by_term={}) if named.formula else draft)
    if plain.spec.sections["reward"].features:
        raise InputError("A formula reads features of history by name. Remove reward.features.")
    sums = as_formulas(plain)
    if named.formula is None:
        return sums if plain.search.needs_formulas else plain

    vocabulary = replace(sums.vocabulary(), constants=named.constants or [])
    own = _read_with_constants(named.formula, vocabulary, plain.spec.sections["learner"])
    kept = {key: v for key, v in draft.given["reward"].items() if key not in OF_TERMS}
    draft.given["reward"], kind = kept | of_constants, type(plain.spec.sections["reward"])
    reward = draft.reward(vocabulary.constants, kind.usual, kind)
    formulas = Formulas(vocabulary, sums.space.formulas.baseline, own)
    space = FormulaSpace(formulas, reward, plain.space.learner)
    return sums.paid_by(plain.spec.changed(reward=reward), space)


def _read_with_constants(text: str, vocabulary: Vocabulary, learner: Learner) -> Tree:
    refuse_past(MAX_CONSTANTS, len(vocabulary.constants), "reward.constants", "List fewer.")
    taken = {
        **dict.fromkeys((*learning.RESERVED, FORMULA, SIZE, NAME), "a column of the results"),
        **dict.fromkeys(type(learner).model_fields, "a learner setting"),
        **dict.fromkeys(replace(vocabulary, constants=()).leaves(), "an input of formulas"),
    }
    for name in vocabulary.constants:
        if name != identifier(name):
            raise InputError(f'reward.constants: {quote(name)} is no name. Write ["a", "b"].')
        if name in taken:
            raise InputError(f"reward.constants: {name!r} is the name of {taken[name]}. Rename it.")
    tree = read(text, vocabulary, "reward.formula")
    if unused := set(vocabulary.constants) - set(tree.leaves(CONSTANT)):
        raise InputError(f"reward.constants: {min(unused)!r} is not in reward.formula. Remove it.")
    return tree


def as_formulas(experiment: Experiment) -> "PaidByFormula":
    """The same, if its rewards are weighted sums, with formulas that have no constants."""
    if isinstance(experiment, PaidByFormula):
        return experiment
    if not isinstance(experiment, TakesFormulas):
        raise InputError(
            "Formulas are for simulators, and for tabular domains without tasks. Here a reward is "
            "a value for each term."
        )
    spec, vocabulary = experiment.spec, experiment.vocabulary()
    if spec.sections["learner"].adapts_reward:
        raise InputError(
            f"learner.name = {experiment.space.learner.name!r} adapts the weights of a sum, so it "
            "cannot learn from a formula. Use another learner, such as 'q-learning'."
        )
    if FORMULA in experiment.space.terms:
        raise InputError(
            f"The term {FORMULA!r} has the name of a column in the results. Rename it."
        )
    baseline = sum_of_terms(experiment, vocabulary, experiment.baseline)
    space = FormulaSpace(
        Formulas(vocabulary, baseline, baseline),
        RewardSettings.parse("", {}),
        experiment.space.learner,
    )
    reward = spec.sections["reward"].model_copy(update={"features": []})
    found = experiment.paid_by(spec.changed(reward=reward), space)
    assert isinstance(found, PaidByFormula)
    return found


def sum_of_terms(experiment: Experiment, vocabulary: Vocabulary, values: Floats) -> Tree:
    """A candidate of an experiment whose rewards are weighted sums, as a formula."""
    inputs = [Tree(DOMAIN, (), name) for name in vocabulary.domain[: vocabulary.terms]]
    inputs += [Tree(AGENT, (), name) for name in experiment.space.terms[len(inputs) :]]
    return trees.weighted_sum(dict(zip(inputs, values.tolist(), strict=True)))


class PaidByFormula(Experiment):
    """It stands before a kind's own class among the bases."""

    space: FormulaSpace
    sums: Experiment
    """The same domain, with weighted sums for rewards."""

    @property
    def shifts(self) -> Floats:
        return self.sums.shifts

    def units(self) -> None:
        """A formula's constants have no amounts."""

    def paid_by(self, spec: Spec, space: FormulaSpace) -> Self:
        raise NotImplementedError

    def samples(self) -> Floats:
        """The domain's inputs [input, step], in some steps that can happen."""
        raise NotImplementedError

    def pays_constants(self) -> bool:
        """Whether a weighted sum of the terms can add a constant to every step."""
        return False

    def vocabulary(self) -> Vocabulary:
        return self.space.formulas.vocabulary

    def about(self) -> dict[str, Any]:
        """With the domain's `inputs` that hide one of the agent's."""
        return super().about() | {"inputs": [n for n in self.vocabulary().domain if n in OF_AGENT]}

    def identity(self) -> dict[str, Any]:
        """A row names its formula only by its text, whose meaning the inputs' names decide."""
        return super().identity() | {"formulas' inputs": " ".join(self.vocabulary().domain)}

    def listing(self, others: Sequence[Tree]) -> Self:
        """The same, in which candidates may also have these formulas."""
        listed = [*self.space.formulas.others, *others]
        return self.paid_by(self.spec, self.space.with_formulas(others=listed))

    def with_shift(self) -> Self:
        spec, space = learning.shiftable(self.spec, self.space)
        assert isinstance(space, FormulaSpace)
        return self.paid_by(spec, space)

    def for_search(self) -> Self:
        times = 5 if self.search.needs_formulas else 2  # For two more controls, and to breed.
        spec, space = learning.limited(self.spec, times), self.space
        if isinstance(self.search, ProgramSearch):
            inputs = self.search.leaves(replace(self.vocabulary(), constants=()))
            founding = {
                "the baseline": space.formulas.baseline,
                "reward.formula": space.formulas.own,
            }
            for name, tree in founding.items():
                mend = "Raise search.max_size."
                refuse_past(self.search.max_size, tree.size, f"The size of {name}", mend)
            steps = spec.sections["lifetime"].steps
            alphabet = Alphabet(inputs, self.search.max_size, self.samples(), steps)
            space = space.with_formulas(alphabet=alphabet)
        return self.paid_by(spec, space)

    def contests(self, purpose: str) -> dict[str, Contest]:
        return formula_controls.contests(self, purpose)

    def as_starts(self, picks: Mapping[str, Floats]) -> Floats:
        """Only a search of formulas can take their forms."""
        space, spaces = self.space, formula_controls.spaces(self)
        rows = []
        for name, row in picks.items():
            tree = trees.tidied(spaces[name].layout.bound(row))
            if tree.size <= space.layout.room:
                rows.append(space.row(tree, spaces[name].settings(row)))
        return np.unique(rows, axis=0) if rows else space.starts[:0]

    def lined_up(self, best: Floats, picks: Mapping[str, Floats]) -> tuple[Self, Floats, Floats]:
        """Controls and evolved formulas have their numbers written in."""
        space, spaces = self.space, formula_controls.spaces(self)
        chosen = [(spaces[name], row) for name, row in picks.items()]
        if evolved := space.formulas.alphabet is not None:
            chosen = [(space, row) for row in best] + chosen
        listed = [trees.tidied(own.layout.bound(row)) for own, row in chosen]
        if evolved:
            vocabulary = replace(self.vocabulary(), constants=())
            formulas = Formulas(vocabulary, space.formulas.baseline, listed[0])
            space = FormulaSpace(formulas, RewardSettings.parse("", {}), space.learner)
        space = space.with_formulas(others=listed)
        settings = [own.settings(row) for own, row in chosen]
        rows = np.array(list(map(space.row, listed, settings)))
        split = len(rows) - len(picks)
        return self.paid_by(self.spec, space), rows[:split] if evolved else best, rows[split:]

    def given_baseline(self) -> Any:
        if self.space.terms:
            logging.getLogger(__name__).warning(
                "No values were given for the constants, so each is 0. Give them as in --reward "
                "%s=0.5.",
                self.space.terms[0],
            )
        return {FORMULA: text_of(self.space.formulas.own), **dict.fromkeys(self.space.terms, 0)}

    def as_baseline(self, candidate: Floats) -> Floats:
        row = self.space.row(self.space.formulas.baseline, self.space.settings(candidate))
        return self.space.changed(row, {learning.SHIFT: 0})

    def without_parts(self, candidate: Floats) -> tuple[Self, list[dict[str, Any]], Floats]:
        """Each part left out, and each input 0 throughout unless that leaves out just one part."""
        tree = self.space.layout.bound(candidate)
        parts = trees.parts_of(tree)
        cuts = [
            ({"part": text_of(part)}, trees.sum_of(parts[:at] + parts[at + 1 :]))
            for at, part in enumerate(parts[:MAX_REMOVED])
        ]
        made = {trees.tidied(cut) for _, cut in cuts}
        for leaf in dict.fromkeys(n for n in tree.nodes() if n.operation in (DOMAIN, AGENT)):
            if len(cuts) == MAX_REMOVED:
                break
            if (cut := trees.tidied(tree.replacing({leaf: trees.ZERO}))) not in made:
                cuts.append(({"input": leaf.leaf}, cut))
        named, listed = zip(*cuts, strict=True)
        other, settings = self.listing(listed), self.space.settings(candidate)
        return other, list(named), np.array([other.space.row(cut, settings) for cut in listed])

    def shift_of(self, candidate: Floats) -> float:
        return float(self.space.decode(candidate[None]).get(learning.SHIFT, [0])[0])

    def earnings(self, candidate: Floats, row: int, detail: Arrays) -> Earnings:
        """By part, in place of by term."""
        *paid, steps = detail["amounts"][row].T
        by_part: dict[str, Any] = {}
        for part, own in zip(tallied_parts(self.space.layout.tree(candidate)), paid, strict=False):
            by_part[text_of(part)] = own + by_part.get(text_of(part), 0)
        if shift := self.shift_of(candidate):
            by_part[learning.SHIFT] = steps * shift
        known = {name: None if np.isnan(own).any() else own for name, own in by_part.items()}
        return Earnings(known, None)

    def for_any_learner(self, candidate: Floats) -> Tree:
        """Its formula with its numbers, unless that reads the learner."""
        tree = trees.tidied(self.space.layout.bound(candidate))
        if read := [name for name in tree.leaves(AGENT) if name in OF_LEARNER]:
            raise InputError(
                f"The formula reads {read[0]!r}, which is the learner's own, so an environment "
                "cannot pay it. Use a formula without it."
            )
        return tree
