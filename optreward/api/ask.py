"""`ask`: the next trainings of a search whose trainer the user runs by hand."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

from optreward.api.search import searched
from optreward.core.errors import InputError, quote
from optreward.kinds.capabilities import TrainedByHand
from optreward.kinds.interface import Experiment
from optreward.kinds.registry import resolve
from optreward.kinds.search_defaults import for_search
from optreward.kinds.trainer.by_hand import Waiting
from optreward.rewards.formula_space import FORMULA
from optreward.runs.folder import holds_other_things
from optreward.runs.records import read_record
from optreward.runs.requests import ID, Request, in_turn
from optreward.runs.trainings import stored
from optreward.spec.reader import Source
from optreward.workflows.dry_run import is_dry
from optreward.workflows.lifecycle import Options

MAX_ASKED = 100_000


def ask(
    spec: Source,
    n: int | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
) -> pd.DataFrame:
    """Give trainings to do: a row for each, with its `id`, its `seed` and the candidate's values.

    Their results go to `tell`, in any order. If the search needs some that are still missing, it
    gives those again. Once all is told it gives no rows, and the run is finished.
    `attrs["run"]` is the run's folder.

    Args:
        spec: a trainer's spec with `trainer.external = true`, or the folder of its run.
        n: the most trainings to give; by default `search.batch`.
        settings, out: as for `search`. Give the same each time.
    """
    if n is not None and not (isinstance(n, Integral) and 1 <= n <= MAX_ASKED):
        raise InputError(f"n = {quote(n)} must be a whole number from 1 to {MAX_ASKED:,}.")
    if isinstance(spec, str | Path) and (Path(spec).expanduser() / "run.json").is_file():
        out = out or spec
        spec = Path(spec).expanduser() / "spec.toml"
    elif isinstance(spec, str | Path) and not Path(spec).expanduser().exists():
        raise InputError(f"There is no spec or run {quote(str(spec))}.")
    experiment = for_search(resolve(spec, settings))
    if not isinstance(experiment, TrainedByHand):
        raise InputError("`ask` is for a trainer's spec that has trainer.external = true.")
    experiment.hand_out(n)
    experiment.check()
    if ID in experiment.space.columns:
        raise InputError(f"`ask` has a column {ID!r} of its own. Rename that term or setting.")

    with ExitStack() as stack:
        if out is not None and not holds_other_things(Path(out).expanduser()):
            if not is_dry():
                stack.enter_context(in_turn(Path(out).expanduser()))
            _refuse_a_lower_total(Path(out).expanduser(), experiment)
        try:
            folder = searched(experiment, Options(out, None, None, progress=False)).folder
            requests: Sequence[Request] = []
        except Waiting as waiting:
            folder = waiting.run.absolute()
            requests = waiting.requests
            if waiting.are_repeats:
                logging.getLogger(__name__).warning(
                    "The search cannot go on without results that were asked for before, so these "
                    "trainings are given again. Leave out any that are still running. Tell a "
                    "training that failed with an empty fitness."
                )
        table = _table(experiment, requests)
        table.attrs = {"run": folder, "told": len({record["key"] for record in stored(folder)})}
    return table


def _refuse_a_lower_total(run: Path, experiment: Experiment) -> None:
    """The spec's file would otherwise undo a total that was raised with --set."""
    if not (run / "run.json").is_file():
        return
    before = read_record(run)["spec"].get("search", {}).get("total_lifetimes")
    now = experiment.search.total_lifetimes
    if before and now and now < before:
        raise InputError(
            f"{run} has search.total_lifetimes = {before:,}, and this spec has only {now:,}. Give "
            f"the run's folder in place of the spec, or add --set search.total_lifetimes={before}."
        )


def _table(experiment: Experiment, requests: Sequence[Request]) -> pd.DataFrame:
    """A constant that a row's formula does not have is empty."""
    space = experiment.space
    columns = [ID, "seed", *space.terms, *space.choices]
    if experiment.has_formulas:
        columns.insert(2, FORMULA)
    rows = [
        {ID: request.id, "seed": request.seed, FORMULA: request.candidate.get(FORMULA)}
        | request.candidate["reward"]
        | request.candidate["learner"]
        for request in requests
    ]
    return pd.DataFrame(rows, columns=columns)
