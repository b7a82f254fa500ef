"""Where a carnivore heads, unless it learns."""

import numpy as np

from optreward.ecology.land import flags_at, look, toward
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
    Key,
    Land,
)
from optreward.ecology.records import Body, WorldSettings
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import below
from optreward.numerics.vectors import where

PREY = AGENT | AGENT_CORPSE
COVER = WALL | TREE


def _open_ways(walls: int) -> list[int]:
    """The directions without wall, from a bit for each side. One that is walled in tries north."""
    ways = [way for way in range(4) if not walls & (1 << way)]
    return ways or [NORTH]


OPEN_COUNTS = np.array([len(_open_ways(walls)) for walls in range(16)], np.uint8)
OPEN_WAYS = np.array([np.resize(_open_ways(walls), 4) for walls in range(16)], np.uint8)


@inlined
def _appeal(settings: WorldSettings, land: Land, cell: int, direction: int, sight: int) -> float:
    """The appeal of the best prey on one line of sight, or 0.

    Without alarms only the order of appeals matters, so it needs no division.
    """
    distance = look(land, cell, direction, sight, COVER | PREY)
    thing = flags_at(land, cell + distance * toward(land, direction))
    sees_prey = (distance <= sight) & (thing & PREY != 0)
    if not settings.alarm_calls:
        return float(where(sees_prey, sight + 1 - distance, 0))
    appeal: float = where(sees_prey, 1 - (distance - 1) / settings.alarm_fade, 0.0)
    distance = look(land, cell, direction, sight, COVER | CALLER)
    if distance <= sight and flags_at(land, cell + distance * toward(land, direction)) & CALLER:
        appeal = max(appeal, (1 - (distance - 1) / settings.alarm_fade) * settings.alarm_lure)
    return appeal


@inlined
def hunt(settings: WorldSettings, land: Land, body: Body, sight: int, bits: Key) -> int:
    """The direction of the most appealing prey, or else a random one that is not wall."""
    cell = np.int64(body.cell)
    north = _appeal(settings, land, cell, NORTH, sight)
    south = _appeal(settings, land, cell, SOUTH, sight)
    east = _appeal(settings, land, cell, EAST, sight)
    west = _appeal(settings, land, cell, WEST, sight)
    best = max(north, south, east, west)
    chasing = where(
        north == best, NORTH, where(south == best, SOUTH, where(east == best, EAST, WEST))
    )
    walls = 0
    for direction in range(4):
        walls |= (flags_at(land, cell + toward(land, direction)) & WALL) << direction
    wandering = np.int64(OPEN_WAYS[walls, np.uintp(below(bits, OPEN_COUNTS[walls]))])
    return int(where(best > 0, chasing, wandering))
