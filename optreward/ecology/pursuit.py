"""Where a carnivore heads, unless it learns."""

from typing import Any

import numpy as np

from optreward.ecology.land import at, look, toward
from optreward.ecology.layout import (
    AGENT,
    AGENT_CORPSE,
    CALLER,
    EAST,
    NORTH,
    SOUTH,
    TREE,
    WALL,
    WEST,
    Land,
)
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import below

PREY, COVER = AGENT | AGENT_CORPSE, WALL | TREE
_OPEN = [[way for way in range(4) if not walls >> way & 1] or [NORTH] for walls in range(16)]
OPEN_COUNTS = np.array([len(ways) for ways in _OPEN], np.uint8)  # by a bit for each side's wall
OPEN_WAYS = np.array([(ways * 4)[:4] for ways in _OPEN], np.uint8)


@inlined
def _appeal(settings: Any, land: Land, cell: int, direction: int, sight: int) -> Any:
    """That of the best prey on one line of sight, or 0. Without alarms only its order matters."""
    distance = look(land, cell, direction, sight, COVER | PREY)
    thing = at(land, cell + distance * toward(land, direction))
    seen = (distance <= sight) & (thing & PREY != 0)
    if not settings.alarm_calls:
        return np.float64((sight + 1 - distance) * seen)
    appeal = (1 - (distance - 1) / settings.alarm_fade) * seen
    distance = look(land, cell, direction, sight, COVER | CALLER)
    if distance <= sight and at(land, cell + distance * toward(land, direction)) & CALLER:
        appeal = max(appeal, (1 - (distance - 1) / settings.alarm_fade) * settings.alarm_lure)
    return appeal


@inlined
def hunt(settings: Any, land: Land, body: Any, sight: int, luck: Any) -> Any:
    """The direction of the most appealing prey, or else a random one that is not wall."""
    cell = np.int64(body.cell)
    north, south = (
        _appeal(settings, land, cell, NORTH, sight),
        _appeal(settings, land, cell, SOUTH, sight),
    )
    east, west = (
        _appeal(settings, land, cell, EAST, sight),
        _appeal(settings, land, cell, WEST, sight),
    )
    best = max(north, south, east, west)
    chosen = (north < best) * (1 + (south < best) * (1 + (east < best)))
    walls = 0
    for direction in range(4):
        walls |= (at(land, cell + toward(land, direction)) & WALL) << direction
    wandering = np.int64(OPEN_WAYS[walls, np.uintp(below(luck, OPEN_COUNTS[walls]))])
    return chosen if best > 0 else wandering
