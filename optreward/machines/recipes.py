"""Machines for tasks that are lists of places to visit."""

from collections.abc import Sequence

from optreward.machines.edges import Edge
from optreward.machines.machine import Machine


def visiting(chains: Sequence[str], then: str = "", failed_by: str = "") -> Machine:
    """Pays 1 once every chain of labels is done, interleaved freely, and `then` those in turn."""
    # A state is what is left of each chain, and last what is left of `then`.
    states = [(*chains, then)]
    edges = []
    for source, left in enumerate(states):
        if not any(left):
            continue
        open_chains = [at for at, chain in enumerate(left[:-1]) if chain]
        if not open_chains:
            open_chains = [len(chains)]
        barred = list(failed_by)
        for at in open_chains:
            label = left[at][0]
            after = (*left[:at], left[at][1:], *left[at + 1 :])
            if after not in states:
                states.append(after)
            formula = "&!".join([label, *sorted(barred)])
            reward = 0.0 if any(after) else 1.0
            edges.append(Edge(source, states.index(after), formula, reward))
            barred.append(label)
        edges.append(Edge(source, source, "&".join(f"!{label}" for label in sorted(barred))))
    return Machine(edges, terminal=[len(states) - 1])
