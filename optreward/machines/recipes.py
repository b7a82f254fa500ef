"""Machines for tasks that are lists of places to visit."""

from collections.abc import Sequence

from optreward.machines.edges import Edge
from optreward.machines.machine import Machine


def visiting(chains: Sequence[str], then: str = "", failed_by: str = "") -> Machine:
    """Pays 1 once every chain of labels is done, interleaved freely, and `then` those in turn."""
    states, edges = [(*chains, then)], []
    for source, left in enumerate(states):
        open_chains = [at for at, chain in enumerate(left[:-1]) if chain]
        barred = list(failed_by)
        for at in open_chains or ([len(chains)] if left[-1] else []):
            after = (*left[:at], left[at][1:], *left[at + 1 :])
            if after not in states:
                states.append(after)
            formula = "&!".join([left[at][0], *sorted(barred)])
            edges.append(Edge(source, states.index(after), formula, float(not any(after))))
            barred.append(left[at][0])
        if any(left):
            edges.append(Edge(source, source, "&".join(f"!{label}" for label in sorted(barred))))
    return Machine(edges, terminal=[len(states) - 1])
