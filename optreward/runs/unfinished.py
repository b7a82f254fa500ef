"""The tables that a run has before it is finished."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optreward.estimation.goals import PREFIX
from optreward.runs import trainings
from optreward.runs.records import has_worlds
from optreward.runs.status import Status

if TYPE_CHECKING:
    import pandas as pd

OF_A_TRAINING = (
    "purpose",
    "lifetime",
    "seed",
    "fitness",
    "failure",
    "traceback",
    "stopped",
    "seconds",
    "log",
)


def tables_of(record: dict[str, Any]) -> list[str]:
    """Besides those that `evolve` keeps for each world."""
    if has_worlds(record):
        return ["replicates"]
    return ["trainings", "curves"] if "trainer" in record.get("spec", {}) else []


def table(folder: Path, record: dict[str, Any], status: Status, name: str) -> "pd.DataFrame | None":
    import pandas as pd

    if name not in tables_of(record):
        return None
    if name == "replicates":
        return pd.DataFrame(status.get("worlds", []))
    records = trainings.seen(folder)
    if name == "curves":
        points = [(at, *point) for at, each in enumerate(records) for point in each["curve"]]
        return pd.DataFrame(points, columns=["training", "step", "fitness"])
    rows = []
    for each in records:
        row = {key: each.get(key) for key in OF_A_TRAINING} | values_of(each)
        numbers = each["numbers"].items()
        rows.append(row | {f"own_{key}" if key in row else key: amount for key, amount in numbers})
    return pd.DataFrame(rows, columns=None if rows else OF_A_TRAINING)


def values_of(candidate: dict[str, Any]) -> dict[str, Any]:
    """The columns of a candidate that is given as a summary holds it."""
    if "machines" in candidate:
        return {"machines": candidate["machines"], **candidate["learner"]}
    formula = {"formula": candidate["formula"]} if "formula" in candidate else {}
    return {**formula, **candidate["reward"], **candidate["learner"]}


def leader_row(candidate: dict[str, Any]) -> dict[str, Any]:
    """With the columns of the table of candidates."""
    values = values_of(candidate)
    lists = {key: json.dumps(value) for key, value in values.items() if isinstance(value, list)}
    row = {**values, **lists, **candidate["fitness"]}
    if merit := candidate.get("merit"):
        row |= {"merit": merit["value"], "merit_low": merit["low"], "merit_high": merit["high"]}
    row |= {PREFIX + name: each["mean"] for name, each in candidate.get("measures", {}).items()}
    return row | {key: candidate[key] for key in ("feasible", "name") if key in candidate}
