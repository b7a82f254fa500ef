"""The survivors' family tree through parents, without the ancestors at which it does not branch.

An ancestor stands at the step of its birth, and a survivor at the log's last step. The log is read
from its end, and only the tree is held, which has fewer than three nodes for each survivor.
"""

import heapq
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.alife_logs import PhylogenyLog
from optreward.analysis.ancestry import Rows, check_parents, last_step, places_in, youngest_first
from optreward.analysis.logs import NOBODY, Log


def pruned(log: Log, genes: Sequence[str] = (), most: int | None = None) -> pd.DataFrame:
    """A row for each node, children first: `id`, `step`, `is_tip`, its `parent`'s row, and genes.

    The tips are the survivors, or at `most` so many of them, spread evenly over their ids.
    """
    check_parents(log)
    nodes: list[dict[str, Any]] = []
    below: dict[int, list[int]] = {}  # the nodes without a parent, by the id that they have reached
    tips: set[int] = set()
    last = last_step(log)

    def choose_tips(rows: Rows) -> None:
        living = np.sort(rows["id"][rows["died"] == NOBODY])
        if most and len(living) > most:
            living = living[np.linspace(0, len(living) - 1, most).astype(int)]
        tips.update(living.tolist())

    def add(rows: Rows, place: int, is_tip: bool, children: list[int]) -> int:
        for child in children:
            nodes[child]["parent"] = len(nodes)
        step = last if is_tip else rows["born"].item(place)
        node = {"id": rows["id"].item(place), "step": int(step), "is_tip": is_tip, "parent": NOBODY}
        nodes.append(node | {f"gene {gene}": rows[gene].item(place) for gene in genes})
        return len(nodes) - 1

    for rows in youngest_first(log, ["parent", *genes], choose_tips):
        if not len(rows["id"]):
            continue
        first = rows["id"].item(0)
        place_of = places_in(rows["id"])
        queue = sorted(-agent for agent in tips.union(below) if agent >= first)
        while queue:
            agent = -heapq.heappop(queue)
            place = place_of(agent)
            branches = below.pop(agent, [])
            if agent in tips:
                tips.remove(agent)
                branches.append(add(rows, place, is_tip=True, children=[]))
            parent = rows["parent"].item(place)
            if len(branches) > 1 or parent == NOBODY:
                branches = [add(rows, place, is_tip=False, children=branches)]
            if parent != NOBODY:
                if parent >= first and parent not in below and parent not in tips:
                    heapq.heappush(queue, -parent)
                below.setdefault(parent, []).extend(branches)
    return pd.DataFrame(nodes)


def as_in_its_file(tree: pd.DataFrame, log: PhylogenyLog) -> pd.DataFrame:
    """A tree with its file's ids, and with any fractions of its times."""
    table = log.table(["id", "name", "origin_time", "destruction_time"]).to_pandas()
    times = table[["origin_time", "destruction_time"]].to_numpy()
    nodes = table.set_index("id").loc[tree["id"]]
    steps = np.where(tree["is_tip"], times[np.isfinite(times)].max(), nodes["origin_time"])
    return tree.assign(id=nodes["name"].to_numpy(), step=steps)


def newick(tree: pd.DataFrame) -> Iterator[bytes]:
    """A tip is named by its id, and an ancestor by `a` and its id. Lengths are in steps.

    Several founders hang from one root without a name.
    """
    ids, steps, is_tip, parents = (
        tree[name].tolist() for name in ("id", "step", "is_tip", "parent")
    )
    children: dict[int, list[int]] = {}
    for node, parent in enumerate(parents):
        children.setdefault(parent, []).append(node)
    roots = children[NOBODY]
    steps.append(min(steps[root] for root in roots))  # that of NOBODY
    waiting: list[int | str] = [";\n"]
    waiting += _listed(roots) if len(roots) > 1 else roots
    while waiting:  # A tree may be deeper than Python's stack.
        item = waiting.pop()
        if isinstance(item, str):
            yield item.encode()
        else:
            label = str(ids[item]) if is_tip[item] else f"a{ids[item]}"
            waiting.append(f"{_quoted(label)}:{steps[item] - steps[parents[item]]:.15g}")
            if not is_tip[item]:
                waiting += _listed(children[item])


def _quoted(label: str) -> str:
    """Outside quotes, Newick reads an underscore as a space."""
    return label if re.fullmatch("[A-Za-z0-9.]+", label) else "'" + label.replace("'", "''") + "'"


def _listed(nodes: list[int]) -> list[int | str]:
    """Nodes in brackets with commas between, backwards, as they go on a stack."""
    items: list[int | str] = [item for node in nodes for item in (",", node)]
    return [")", *items[1:], "("]
