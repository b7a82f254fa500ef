"""Checking a spec whose rewards may be formulas, and turning a short form into formulas."""

from collections.abc import Callable
from dataclasses import replace

from optreward.core.errors import InputError, quote, refuse_past
from optreward.formulas.parser import read
from optreward.formulas.trees import CONSTANT, Tree
from optreward.formulas.vocabulary import Vocabulary, identifier
from optreward.kinds import learner_specs
from optreward.kinds.forms.formulas import FormulaForm, formula_space
from optreward.kinds.forms.interface import RewardExperiment
from optreward.kinds.interface import Experiment
from optreward.machines.wiring import TASK_EVENTS
from optreward.rewards.formula_space import FORMULA, SIZE, Formulas, FormulaSpace
from optreward.rewards.given import NAME
from optreward.rewards.reward import TASK
from optreward.rewards.settings import LearnerSettings, RewardSettings
from optreward.spec.drafts import Draft

MAX_CONSTANTS = 250
OF_TERMS = ("values", "bounds", "tie", "order")
"""The keys of `[reward]` that are about the constants, if there is a formula."""
UNREAD_OF_TASKS = {
    **dict.fromkeys(
        TASK_EVENTS,
        "a formula does not see the state of a task. Read `task` for what the task pays, or "
        "`label_X` for the label X on which it ends, or pay for that end on an edge in "
        "reward.machines",
    ),
    "task_pay": "formulas know what a task pays as `task`",
}
"""The events that tasks add, each with the reason why a formula cannot read it."""


def resolve_any_form(
    draft: Draft, resolve_short: Callable[[Draft], RewardExperiment]
) -> RewardExperiment:
    """`resolve_short` is a kind's check of a spec, which takes no notice of `reward.formula`."""
    if not learner_specs.wants_formulas(draft):
        return resolve_short(draft)
    given = draft.given["reward"]
    written = RewardSettings.parse(
        "reward", {key: given[key] for key in (FORMULA, "constants") if key in given}
    )
    if written.formula is None:
        if written.constants:
            raise InputError("reward.constants belong to a formula. Add reward.formula.")
        short = _without_features(resolve_short(draft))
        return as_formulas(short) if short.search.needs_formulas else short

    of_constants = {key: given.pop(key) for key in OF_TERMS if key in given}
    short = _without_features(resolve_short(replace(draft, by_term={})))
    if short.search.needs_machines:
        raise InputError(
            f"search.method = {short.search.method!r} evolves what machines pay, and beside "
            "reward.formula they pay what is written on them. Remove the formula, or use another "
            "method."
        )
    experiment = as_formulas(short)
    formulas = formula_space(experiment).formulas
    vocabulary = replace(formulas.vocabulary, constants=written.constants or [])
    tree = read_with_constants(written.formula, vocabulary, short.spec.sections["learner"])
    others = {key: value for key, value in draft.given["reward"].items() if key not in OF_TERMS}
    draft.given["reward"] = others | of_constants
    settings = type(short.spec.sections["reward"])
    reward = draft.reward(vocabulary.constants, settings.usual, settings)
    formulas = replace(formulas, vocabulary=vocabulary, searched=tree)
    space = FormulaSpace(formulas, reward, short.space.learner)
    return experiment.with_rewards(short.spec.changed(reward=reward), space)


def _without_features(short: RewardExperiment) -> RewardExperiment:
    if short.spec.sections["reward"].features:
        raise InputError("A formula reads features of history by name. Remove reward.features.")
    return short


def read_with_constants(text: str, vocabulary: Vocabulary, learner: LearnerSettings) -> Tree:
    refuse_past(MAX_CONSTANTS, len(vocabulary.constants), "reward.constants", "List fewer.")
    taken = {
        **dict.fromkeys((*learner_specs.RESERVED, FORMULA, SIZE, NAME), "a column of the results"),
        **dict.fromkeys([*type(learner).model_fields, *learner.choices()], "a learner setting"),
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


def as_formulas(experiment: Experiment) -> RewardExperiment:
    """The same, if its rewards have a short form, with formulas that have no constants."""
    if not isinstance(experiment, RewardExperiment):
        raise InputError("This kind of spec takes no formulas. A reward is a value for each term.")
    if experiment.has_formulas:
        return experiment
    spec = experiment.spec
    learner = experiment.space.learner
    if getattr(learner, "adapts_reward", False):
        raise InputError(
            f"learner.name = {learner.name!r} adapts the weights of a sum, so it cannot learn from "
            "a formula. Use another learner, such as 'q-learning'."
        )
    if FORMULA in experiment.space.terms:
        raise InputError(
            f"The term {FORMULA!r} has the name of a column in the results. Rename it."
        )
    has_machines = experiment.task_machines is not None
    baseline = TASK if has_machines else experiment.form.as_formula(experiment, experiment.baseline)
    vocabulary = experiment.inputs()
    if has_machines:
        vocabulary = replace(vocabulary, lacking={**vocabulary.lacking, **UNREAD_OF_TASKS})
    formulas = Formulas(vocabulary, baseline, baseline, has_machines=has_machines)
    space = FormulaSpace(formulas, RewardSettings.parse("", {}), learner)
    reward = spec.sections["reward"].model_copy(update={"features": []})
    return experiment.with_rewards(spec.changed(reward=reward), space, FormulaForm(experiment))
