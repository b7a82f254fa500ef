"""A reward that an earlier run found, as one to give to today's experiment."""

import glob
import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from optreward.core.errors import InputError
from optreward.engine.network_settings import Neural
from optreward.formulas.parser import read
from optreward.formulas.printer import text_of
from optreward.formulas.trees import tidied
from optreward.kinds import zoo
from optreward.kinds.forms.formulas import FormulaForm, formula_space
from optreward.kinds.forms.resolver import as_formulas
from optreward.kinds.interface import Experiment
from optreward.processes.outputs import command_line
from optreward.rewards.formula_space import FORMULA, FormulaSpace
from optreward.rewards.given import Given, from_values
from optreward.runs import StoredRun
from optreward.spec.reader import dotted

_SHAPING = (
    "lifetime.",
    "trainer.function",
    "trainer.command",
    "fitness.",
    "learner.name",
    "evolution.strategies",
    "reward.paid_on",
    "reward.delayed",
)


def check_terms(experiment: Experiment, run: StoredRun, terms: Collection[Any]) -> None:
    if set(terms) != set(experiment.space.terms):
        raise InputError(
            f"{run.folder} has the terms {', '.join(terms)}, but this domain has "
            f"{', '.join(experiment.space.terms)}."
        )


def differences(experiment: Experiment, run: StoredRun, overridden: Collection[str]) -> list[str]:
    """Where a run's reward is about to be scored in other conditions than it was found in."""
    then = dotted(run.record["spec"])
    now = dotted(experiment.spec.resolved())
    return [
        f"{key} was {then.get(key)!r} there, and is {now[key]!r} here"
        for key in now
        if key.startswith(_SHAPING) and then.get(key) != now[key] and key not in overridden
    ]


def warn_of(run: StoredRun, notes: list[str]) -> None:
    if notes:
        logging.getLogger(__name__).warning("%s: %s.", run.folder.name, "; ".join(notes))


def winner_of(experiment: Experiment, run: StoredRun, overridden: Collection[str]) -> Given:
    """A search's best, with its learner settings but for those that `settings` name."""
    best = run.summary.get("best")
    if best is None:
        raise InputError(f"{run.folder} is not a search, so it has no best reward.")
    if run.has("machines"):
        ours = experiment.machines({}).get("given", [])
        theirs = [
            [edge[:3] for edge in machine["edges"]] for machine in run.document("machines")["best"]
        ]
        if theirs != [[list(edge[:3]) for edge in machine.edges] for machine in ours]:
            raise InputError(
                f"The best of {run.folder} has other machines than this spec. Add --set "
                + command_line([f"reward.machines={glob.escape(str(run.folder))}/best-*.txt"])
            )
    reward = _written_out(experiment, run, best)
    same_learner = (
        run.record["spec"].get("learner", {}).get("name", "") == experiment.space.learner.name
    )
    if isinstance(experiment.space.learner, Neural):
        overridden = zoo.with_implied(overridden)
    kept = {
        key: value
        for key, value in best["learner"].items()
        if (same_learner or key == "reward_shift")
        and key in experiment.space.choices
        and f"learner.{key}" not in overridden
    }
    notes = differences(experiment, run, overridden)
    if unlisted := [
        f"learner.{key} = {value!r}"
        for key, value in kept.items()
        if experiment.space.checked(key, value) not in experiment.space.choices[key]
    ]:
        notes.append(f"its best has {' and '.join(unlisted)}, which is used; --set changes it")
    warn_of(run, notes)
    return from_values({**reward, **kept}, experiment.space.terms)


def _written_out(experiment: Experiment, run: StoredRun, best: Mapping[str, Any]) -> dict[str, Any]:
    """A winner's values, or its formula with its numbers where this spec has other terms."""
    same = set(best["reward"]) == set(experiment.space.terms)
    if FORMULA in best and same and isinstance(experiment.space, FormulaSpace):
        return {FORMULA: best[FORMULA], **best["reward"]}
    if FORMULA in best:
        formulas = formula_space(as_formulas(experiment)).formulas
        vocabulary = replace(formulas.vocabulary, constants=list(best["reward"]))
        tree = read(best[FORMULA], vocabulary, f"The best of {run.folder}")
        return {FORMULA: text_of(tidied(tree.bound(best["reward"])))}
    if experiment.has_formulas and not same:
        form = as_formulas(experiment).form
        assert isinstance(form, FormulaForm)
        short = form.short
        check_terms(short, run, best["reward"])
        values = np.array([best["reward"][term] for term in short.space.terms])
        return {FORMULA: text_of(short.form.as_formula(short, values))}
    check_terms(experiment, run, best["reward"])
    return dict(best["reward"])
