"""The tables of an analysis that follow single individuals: lines of descent and family trees."""

import re

import numpy as np
import pandas as pd

from optreward.analysis.ancestry import check_parents
from optreward.analysis.lineage import descent_of, one_of
from optreward.analysis.logs import Log
from optreward.analysis.statistics import stacked
from optreward.analysis.summaries import Tables
from optreward.analysis.trees import pruned
from optreward.core.errors import InputError, quote

TREES = 4  # that a report draws
TIPS = 150  # in each

Individual = tuple[int, int | str]
"""A log's number, and an id in it. That of a phylogeny's file may be any text."""

_NAMED = {
    "champions": ("id", "name"),
    "common_ancestors": ("ancestor", "ancestor_name"),
    "founders": ("founder", "founder_name"),
    "trees": ("id", "name"),
}
"""By table, its column of ids, and the one that may be added for their names."""


def inherited_genes(log: Log) -> list[str]:
    return list(log.heredity.mutation_sds) if log.heredity else log.genes


def individual(logs: list[Log], given: int | str) -> Individual:
    """The individual that a user names, as an id or as "LOG:ID"."""
    match = re.fullmatch(r"(?:([0-9]{1,18}):)?(.*)", str(given).strip(), re.DOTALL)
    assert match
    number = None if match[1] is None else int(match[1])
    name = match[2]
    is_number = re.fullmatch("[0-9]{1,18}", name)
    if not (is_number or any("name" in log.columns for log in logs)):
        raise InputError(f"--descent {quote(given)} is neither an id nor LOG:ID, such as 0:1234.")
    log = one_of(logs, number)
    check_parents(log)
    if is_number and "name" not in log.columns:
        return number or 0, int(name)
    return number or 0, name


def descents(logs: list[Log], individuals: list[Individual]) -> pd.DataFrame:
    lines = {}
    for number, agent in individuals:
        line = descent_of(logs[number], agent)
        lines[number, int(line["id"].iloc[-1])] = line
    return stacked(lines, ["log", "of"])


def family_trees(logs: list[Log]) -> Tables:
    """The trees of the first logs with survivors, one of each treatment before a second of any."""
    able = [
        number for number, log in enumerate(logs) if "parent" in log.columns and not log.died_out
    ]
    treatments = np.array([logs[number].treatment for number in able])
    turns = pd.Series(able).groupby(treatments).cumcount().to_numpy()
    trees = {}
    for number in sorted(able[place] for place in turns.argsort(kind="stable")[:TREES]):
        tree = pruned(logs[number], inherited_genes(logs[number]), TIPS)
        if len(tree):
            trees[number] = tree
    return {"trees": stacked(trees, ["log"])} if trees else {}


def add_names(tables: Tables, logs: list[Log]) -> None:
    """Where individuals were numbered anew, have the tables say what their files call them."""
    if not any(log.is_renumbered for log in logs):
        return
    for name, (id_column, name_column) in _NAMED.items():
        table = tables.get(name)
        if table is None or not len(table):
            continue
        names = pd.Series(None, table.index, object)
        for number in table["log"].unique():
            rows = ((table["log"] == number) & table[id_column].notna()).to_numpy()
            names[rows] = logs[number].names_of(table[id_column][rows].tolist())
        table.insert(list(table).index(id_column) + 1, name_column, names)
