"""What the finalists' agents have learned, placed on their domain's grid."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Arrays, Integers
from optreward.domains import Cell, Domain
from optreward.domains.drawing import draw_policy
from optreward.domains.lifetime import Lifetime
from optreward.domains.product import Product
from optreward.domains.tables import TERMINAL, Tables
from optreward.estimation.deals import typical


class Finalist(NamedTuple):
    name: Any
    tables: Tables
    """Those that its agents lived in."""
    epsilon: float


def observations(base: Tables, tables: Tables, environment: int) -> Sequence[Hashable]:
    """What agents can see. With machines, the task and their machine's state follow the rest."""
    if not isinstance(tables, Product):
        return base.observations[environment]
    wiring = tables.wiring
    states = list(zip((wiring.task + 1).tolist(), wiring.number.tolist(), strict=True))
    return [(seen, *state) for seen in base.observations[environment] for state in states]


def drawn(
    domain: Domain,
    base: Tables,
    lifetime: Lifetime,
    finalists: Sequence[Finalist],
    environments: Integers,
    detail: Arrays,
) -> list[dict[str, Any]]:
    """Each finalist's policy, in one lifetime that is typical of them all."""
    number = typical(detail["fitness"], environments)
    environment = int(environments[number])
    drawings = []
    for row, (name, tables, epsilon) in enumerate(finalists):
        fitness = detail["fitness"][row, number]
        policy = detail["policy"][row, number]
        origin = TERMINAL if lifetime.episode else detail["last_state"][row, number]
        seen = observations(base, tables, environment)
        place = partial(_placed, domain, seen, isinstance(tables, Product))
        tables = replace(tables, environments=base.environments)
        drawing = draw_policy(domain, tables, environment, policy, epsilon, origin, place)
        if drawing and not np.isnan(fitness):
            drawings.append({"candidate": name, "lifetime": number, "fitness": fitness, **drawing})
    return drawings


def _placed(
    domain: Domain, observations: Sequence[Any], has_machines: bool, number: int
) -> tuple[Cell, str] | None:
    """An observation's cell, and the title of the panel that it belongs in."""
    if not has_machines:
        return domain.place(observations[number])
    seen, task, state = observations[number]
    if not (placed := domain.place(seen)):
        return None
    cell, panel = placed
    title = f"task {task}, state {state}"
    return cell, f"{title}, {panel}" if panel else title
