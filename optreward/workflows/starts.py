"""The rewards from which `search.start` has a search set out."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.hashes import short_hash
from optreward.kinds.interface import Experiment
from optreward.rewards.formula_space import FORMULA, FormulaSpace
from optreward.runs import StoredRun
from optreward.workflows.earlier import check_terms
from optreward.workflows.given import Candidates, gather

OF_A_RUN = 8  # its best candidates
MAX_STARTS = 256


def set_starts(experiment: Experiment, out: str | Path | None) -> dict[str, str]:
    """Give them to the experiment's space. Gives what stands for them in the run's identity."""
    space = experiment.space
    sources = getattr(experiment.search, "start", None)
    if not sources:
        return {}
    if experiment.search.needs_machines:
        raise InputError("search.start is not for machines' structure. Use reward.machines.")
    if out is not None and str(Path(out).expanduser().resolve()) in sources:
        raise InputError(f"search.start names {out}, which is also --out. Choose another --out.")
    rows = np.vstack([_rows(experiment, source) for source in sources])
    space.starts = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
    refuse_past(MAX_STARTS, len(space.starts), "The candidates in search.start", "Give fewer.")
    for group, (low, high) in zip(space.groups, space.bounds, strict=True):
        if ((rows[:, group] < low) | (rows[:, group] > high)).any():
            logging.getLogger(__name__).warning(
                "search.start has %s outside reward.bounds, so it starts from the nearest bound.",
                space.terms[group[0]],
            )
    return {
        "search.start": f"{len(space.starts)} with the hash {short_hash(space.starts.tobytes())}"
    }


def _rows(experiment: Experiment, source: Any) -> Floats:
    named = source if isinstance(source, str) else quote(source)
    if isinstance(source, str):
        if not (path := Path(source)).exists():
            raise InputError(f"search.start: there is no run or file {path}.")
        source = _best_of(experiment, StoredRun(path)) if path.is_dir() else path
    unvaried = [
        f"learner.{key}" for key, values in experiment.space.choices.items() if len(values) == 1
    ]
    return _adopted(experiment, gather(experiment, [source], unvaried), named)


def _adopted(experiment: Experiment, found: Candidates, named: str) -> Floats:
    space = experiment.space
    other = found.experiment.space
    if isinstance(other, FormulaSpace) and not experiment.search.needs_formulas:
        trees = set(map(other.layout.tree, found.candidates))
        if not isinstance(space, FormulaSpace) or trees != {space.formulas.searched}:
            raise InputError(
                f"search.start: {named} has another form of reward than this search tunes. Remove "
                "it, or use search.method = 'program', which can start from any."
            )
    return space.adopted(other, found.candidates)


def _best_of(experiment: Experiment, run: StoredRun) -> Any:
    """With those of their learner's numbers that this search varies. `evolve` has no ranking."""
    if not run.has("candidates"):
        return run
    other_terms = "best" in run.summary and run.record["terms"] != experiment.space.terms
    if other_terms and isinstance(experiment.space, FormulaSpace):
        return run  # Its winner can be written out as a formula.
    space = experiment.space
    table = run.candidates
    terms = [term for term in run.record["terms"] if term in table]
    written = [FORMULA] if FORMULA in table.columns.difference(terms) else []
    if not written or terms:
        check_terms(experiment, run, terms)
    table = (
        table.nsmallest(OF_A_RUN, "rank") if "rank" in table else table.nlargest(OF_A_RUN, "mean")
    )
    same = run.record["spec"].get("learner", {}).get("name", "") == space.learner.name
    varied = [
        key for key, values in space.choices.items() if len(values) > 1 and key not in space.words
    ]
    return table[[*written, *terms, *(key for key in varied if same and key in table)]]
