"""Checking a trainer's spec, whose rewards may be weighted sums or formulas."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError, quote
from optreward.core.settings import listed, plain
from optreward.estimation.settings import FitnessSettings
from optreward.formulas.parser import other_names
from optreward.formulas.vocabulary import dotted_identifier
from optreward.kinds.forms.formulas import formula_space
from optreward.kinds.forms.interface import RewardExperiment
from optreward.kinds.forms.resolver import as_formulas, read_with_constants
from optreward.kinds.interface import method_of
from optreward.kinds.trainer import names, ranges
from optreward.kinds.trainer.experiment import TrainerExperiment
from optreward.kinds.trainer.settings import EFFORT, SAY_SO, Trainer, TrainerLifetime, TrainerReward
from optreward.kinds.trainer.space import TrainerFormulaSpace, TrainerSpace, learner_of
from optreward.rewards.settings import RewardSettings
from optreward.searches.interface import Method
from optreward.spec.drafts import Draft
from optreward.spec.spec import Spec
from optreward.trainers.placeholders import has_placeholder
from optreward.usercode import loader

MOST_FOR_BAYES = 6  # terms, beyond which a hundred trainings cannot cover the bounds
TABLES = ("bounds", "values")
USUAL_BOUNDS = RewardSettings.model_fields["bounds"].default


def resolve(draft: Draft) -> RewardExperiment:
    trainer = _trainer(draft)
    spec = _spec(draft, trainer)
    reward: TrainerReward = spec.sections["reward"]
    if reward.formula is not None:
        return _with_formula(draft, spec, trainer)
    baseline = trainer.baseline or {}
    learner = spec.sections["learner"]
    weights = ranges.weights_without_ranges(baseline, reward, learner.choices())
    ranged = ranges.with_ranges(reward, weights, order=baseline)
    if not ranged.names():
        raise InputError(
            "A trainer's spec names its terms in trainer.baseline, as in { own = 1, speed = 0.5 }, "
            "or under [reward], as in bounds = { own = [0, 1], speed = [0, 2] }. Add one of those, "
            "reward.values or a reward.formula."
        )
    if spec.sections["search"].needs_formulas:
        names.require_formula_placeholder(trainer)
    space = TrainerSpace(ranged, learner, trainer.scales)
    space.by_ratio = set(weights)
    names.refuse_misspelt(draft, trainer, space)
    space.untold = names.untold(draft, trainer, space)
    sums = TrainerExperiment(spec, space, trainer, baseline)
    return as_formulas(sums) if sums.search.needs_formulas else sums


def _trainer(draft: Draft) -> Trainer:
    given = draft.given["trainer"]
    given["function"] = loader.located(given.get("function"), draft.home)
    folder = given.get("folder", ".")
    if isinstance(folder, str | Path):
        given["folder"] = str((draft.home / Path(folder).expanduser()).resolve())
    return draft.parse(Trainer, "trainer")


def _spec(draft: Draft, trainer: Trainer) -> Spec:
    learner = learner_of(draft.given["learner"])
    search = _method(draft, trainer, learner.choices())
    reward = _reward(draft, trainer)
    fitness = draft.parse(FitnessSettings, "fitness")
    _check_results(trainer, fitness)
    if search.needs_machines:
        raise InputError(
            f"search.method = {search.method!r} evolves reward machines, which need labels that a "
            "trainer does not give."
        )
    spec = draft.spec(
        "trainer",
        trainer=trainer.model_copy(update=dict.fromkeys(SAY_SO, False)),
        lifetime=TrainerLifetime.parse("lifetime", draft.given["lifetime"]),
        learner=learner,
        reward=reward,
        fitness=fitness,
        search=search,
    )
    return replace(spec, same_results=True) if trainer.same_results else spec


def _method(draft: Draft, trainer: Trainer, settings: Collection[str]) -> Method:
    """By default it starts from the baseline if that gives a range, or if there are many terms."""
    given = draft.given["reward"]
    weights = {
        name: weight for name, weight in (trainer.baseline or {}).items() if name not in settings
    }
    tables = [given.get(key) or {} for key in TABLES]
    ranged = {key.split(".", 2)[2] for key in draft.by_term}
    for table in tables:
        ranged.update(table if isinstance(table, dict) else weights)
    if given.get("formula"):  # The baseline may be a sum of terms, where constants are searched.
        weights = {
            name: weights[name] for name in weights if name in listed(given.get("constants"))
        }
    nonzero = {name for name, weight in weights.items() if weight}
    is_local = bool(nonzero - ranged) or (bool(nonzero) and len(ranged) > MOST_FOR_BAYES)
    method = draft.given["search"].get("method", "refine" if is_local else EFFORT["method"])
    if method != "refine":
        return method_of(draft, EFFORT)
    return method_of(draft, EFFORT | {"method": method, "scale": "log", "lag": 1})


def _check_results(trainer: Trainer, fitness: FitnessSettings) -> None:
    tags = trainer.tensorboard or {}
    if tags and trainer.command and not has_placeholder(trainer.command, "folder"):
        raise InputError(
            "trainer.tensorboard reads the files in a training's own folder, but trainer.command "
            'has no {folder}. Have it log there, as in "log_dir={folder}".'
        )
    if "fitness" in tags and trainer.command:
        fitness.refuse_unknown_measures(tags.keys() - {"fitness"}, "trainer.tensorboard has")
    if trainer.stop_early and fitness.trade_off:
        raise InputError(
            "trainer.stop_early would end the trainings of low fitness, which fitness.trade_off "
            "needs for its front. Remove one of them."
        )


def _reward(draft: Draft, trainer: Trainer) -> TrainerReward:
    """One list may serve all the constants of a formula.

    One that has none gets a range around its value in the baseline, or else the usual.
    """
    given = draft.given["reward"]
    written = TrainerReward.parse(
        "reward", {key: given[key] for key in ("formula", "constants") if key in given}
    )
    constants = written.constants or []
    if constants and written.formula is None:
        raise InputError("reward.constants belong to a formula. Add reward.formula.")
    for key in TABLES:
        if isinstance(given.get(key) or {}, dict):
            continue
        if not constants:
            raise InputError(
                f"reward.{key} = {quote(given[key])} is not allowed: for a trainer it names the "
                f"terms, as in {key} = {{ own = [0, 1], speed = [0, 2] }}."
            )
        given[key] = dict.fromkeys(constants, given[key])
    for key, value in draft.by_term.items():
        _, table, term = key.split(".", 2)
        given[table] = {**(given.get(table) or {}), term: plain(value)}
    reward = TrainerReward.parse("reward", given)
    unbounded = {}
    for name in constants:
        if name not in reward.names():
            value = ranges.checked_weight(name, (trainer.baseline or {}).get(name, 0))
            grid = ranges.around(value, reward.spread) if value else USUAL_BOUNDS
            unbounded[name] = [grid[0], grid[-1]]
    if unbounded:
        return reward.model_copy(update={"bounds": (reward.bounds or {}) | unbounded})
    return reward


def _with_formula(draft: Draft, spec: Spec, trainer: Trainer) -> RewardExperiment:
    """The terms are those that the baseline weighs, those that are listed, and the formula's."""
    reward: TrainerReward = spec.sections["reward"]
    learner = spec.sections["learner"]
    assert reward.formula is not None
    constants = reward.constants or []
    for name in reward.names():
        if name not in constants:
            raise InputError(
                f"Beside reward.formula, reward.bounds and reward.values are about its constants, "
                f"and {name!r} is none. Add it to reward.constants, or remove it from them."
            )
    baseline = trainer.baseline or {}
    weighed = [name for name in baseline if name not in (*constants, *learner.choices())]
    _refuse_mixed_baseline(baseline, weighed, constants)
    terms = list(dict.fromkeys([*weighed, *trainer.terms]))
    known = [*map(dotted_identifier, terms), *constants]
    terms += other_names(reward.formula, known, "reward.formula")

    unsearched = TrainerReward.parse("reward", {"values": dict.fromkeys(terms, 0)})
    sums_space = TrainerSpace(unsearched, learner, trainer.scales)
    sums_space.listed = {*sums_space.listed, *reward.without_bounds()}
    of_sums = {name: value for name, value in baseline.items() if name not in constants}
    experiment = as_formulas(TrainerExperiment(spec, sums_space, trainer, of_sums))
    assert isinstance(experiment, TrainerExperiment)
    formulas = formula_space(experiment).formulas
    vocabulary = replace(formulas.vocabulary, constants=constants)
    tree = read_with_constants(reward.formula, vocabulary, learner)
    formulas = replace(formulas, vocabulary=vocabulary, searched=tree)
    space = TrainerFormulaSpace(sums_space, formulas, reward.as_settings())
    names.refuse_misspelt(draft, trainer, space)
    space.untold = sums_space.untold = names.untold(draft, trainer, space)
    return experiment.with_constants(space)


def _refuse_mixed_baseline(
    baseline: dict[str, Any], weighed: list[str], constants: list[str]
) -> None:
    valued = [name for name in baseline if name in constants]
    if weighed and valued:
        raise InputError(
            f"trainer.baseline has the constant {valued[0]!r}, and {weighed[0]!r}, which is none. "
            "Give either the formula's constants, or the weights of a sum of terms."
        )
