"""The kernel's arrays as a user's rules see them: flat, and with a name for each column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.ecology import tables
from optreward.ecology.layout import Land, Lives, Scratch, Species
from optreward.ecology.records import Records, WorldSettings
from optreward.ecology.rules.views import WOUNDS
from optreward.ecology.setup import WorldSetup


def arrays_for_rules(
    setup: WorldSetup,
    settings: WorldSettings,
    land: Land,
    agents: Species,
    lives: Lives,
    scratch: Scratch,
) -> dict[str, NDArray[Any]]:
    """They share the kernel's memory. A single record is an array of one."""
    assert setup.rules
    genes = setup.genes.names_before_actions
    genome: Any = {
        "names": genes,
        "formats": ["f4"] * len(genes),
        "itemsize": 4 * len(setup.genes.names),
    }
    events = [(name, "f8") for name in (WOUNDS, *setup.rules.additions.events)]
    return {
        "settings": settings.base,
        "tally": land.tally.base,
        "census": agents.census.base,
        "hooks": scratch.hooks.base,
        "rows": land.rows,
        "columns": land.columns,
        "occupant": land.occupant,
        "food_at": land.food_at,
        "stock": land.foods.stock,
        "world_state": land.state.view(setup.rules.world_state),
        "foods": _numbered(list(setup.ecology.all_foods)),
        "causes": _numbered(tables.causes_in(setup.ecology)),
        "slots": agents.slots,
        "order": scratch.order,
        "bodies": agents.bodies,
        "lives": lives.rows,
        "deeds": agents.extras.deeds,
        "genes": agents.genomes.ravel().view(np.dtype(genome)),
        "events": agents.extras.amounts.ravel().view(events),
        "senses": agents.extras.senses.ravel(),
        "state": agents.extras.state.ravel().view(setup.rules.state),
        "stream": np.zeros(1, np.uint64),
    }


def _numbered(names: Sequence[str]) -> Records:
    """One record, whose fields have these names and count from 1."""
    return np.array([tuple(range(1, len(names) + 1))], [(name, "i8") for name in names])
