"""What the kernel works on: named arrays and records.

A cell is numbered `y << shift | x`. A creature lives in a *slot* of its species' arrays, and no
result depends on which.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.ecology.learners import LEARNERS
from optreward.ecology.network import Group
from optreward.ecology.settings import Ecology, Strategy

WALL, TREE, PLANT, AGENT_CORPSE, CARNIVORE_CORPSE, AGENT, CARNIVORE, CALLER = (
    1 << bit for bit in range(8)
)
CORPSE, CREATURE, ANYTHING = AGENT_CORPSE | CARNIVORE_CORPSE, AGENT | CARNIVORE, 255

AGENTS, CARNIVORES = range(2)
NORTH, SOUTH, EAST, WEST = range(4)

CAUSES = ("starved", "wall", "agent", "carnivore", "tree")
STARVED, BY_WALL, BY_AGENT, BY_CARNIVORE, BY_TREE = range(len(CAUSES))
ALIVE = NOBODY = -1

# Slots of a world's random stream. The last two are followed by the same for carnivores.
SITES, PLANT_GROWTH, TREE_DEATH, TREE_GROWTH, PLANT_TOP_UP, TREE_TOP_UP, ARRIVAL = range(7)
ORDER, CREATURES = 7, 9

BODY = np.dtype(
    [
        ("energy", "f8"),
        ("health", "f8"),
        ("key", "u8"),  # of its own random stream
        ("cell", "u4"),
        ("owed", "f4"),  # event rewards since its last turn
        ("calls_until", "i4"),
        ("action", "i2"),  # its last
        ("cause", "i2"),  # of death, or ALIVE
    ]
)
LIFE = np.dtype(
    [
        *((name, "i8") for name in ("id", "parent", "mate")),
        *((name, "i4") for name in ("generation", "born", "died", "cause", "as_parent", "as_mate")),
    ]
)
CORPSES = np.dtype([("energy", "f8"), ("cell", "i8")])

TALLY = np.dtype([(name, "i8") for name in ("step", "plants", "trees", "corpses", "full_steps")])
CENSUS = np.dtype(
    [
        (name, "i8")
        for name in ("alive", "ids", "births", "steps", "limit_steps", "diverged", "listed")
    ]
)
SAMPLE = np.dtype(
    [(name, "i8") for name in ("step", "agents", "carnivores", "plants", "trees", "births")]
)


def _numbers(prefix: str) -> dict[str, str]:
    """The ecology's numeric settings that start with `prefix`, with their types."""
    kinds: dict[Any, str] = {float: "f8", int: "i8", bool: "i8"}
    return {
        key.removeprefix(prefix): kinds[field.annotation]
        for key, field in Ecology.model_fields.items()
        if key.startswith(prefix) and field.annotation in kinds
    }


EVENT_REWARDS = ("birth_reward", "meal_reward", "wound_reward", "nearness_reward")
TRAITS = np.dtype(
    [
        *_numbers("agent_").items(),
        *((name, "f8") for name in ("health_share", "energy_share")),  # 1 over the most
        *((name, "i8") for name in ("flag", "corpse", "kind", "adaptive", "evaluation")),
        *((name, "f4") for name in EVENT_REWARDS),
    ],
    align=True,
)
RULES = np.dtype(
    [
        *_numbers("").items(),
        *((name, "i8") for name in (*Strategy._fields, "learner", "open_cells")),
        ("call_gene", "i8"),
        ("key", "u8"),
        *((key, "f4") for kind in LEARNERS.values() for key in kind.model_fields if key != "name"),
    ],
    align=True,
)
RECORDING = np.dtype(
    [
        (name, "i8")
        for name in (
            "series_every",
            "samples",
            "next_frame",
            "frames_every",
            "frames_end",
            "frames",
        )
    ]
)


class Land(NamedTuple):
    shift: int
    moves: NDArray[np.int64]  # [direction]
    rows: NDArray[np.uint8]  # [cell] flags
    columns: NDArray[np.uint8]  # the same transposed, so that one load sees along a column too
    occupant: NDArray[np.uint32]  # [cell] the slot of the creature there, if there is one
    corpse_at: NDArray[np.uint32]  # [cell] its place in `corpses`, if there is one
    corpses: NDArray[Any]
    tally: Any


class Species(NamedTuple):
    traits: Any
    census: Any  # `listed` counts the living, and the dead not yet cleared away
    bodies: NDArray[Any]  # [slot]
    minds: NDArray[np.float32]  # [slot, number], flat; the last is the spare
    slots: NDArray[np.uint32]  # those listed, oldest first, and then the unused
    signals: NDArray[np.float32]  # [distance]


class Scratch(NamedTuple):
    """Nothing in it outlasts a step."""

    order: NDArray[np.uint32]  # [turn] slots
    xs: NDArray[np.float32]  # [turn], with room for a vector on either side
    ys: NDArray[np.float32]
    group: Group


class Lives(NamedTuple):
    """Rows of lineage: a species' by slot, or the dead's in a log."""

    rows: NDArray[Any]  # of LIFE
    genomes: NDArray[np.float32]  # [row, gene]
    from_mate: NDArray[np.bool_]  # [row, gene]
    written: NDArray[np.int64]  # [1] in a log, the rows so far


class Chronicle(NamedTuple):
    """Buffers that the kernel fills. It returns when one is full, and skips those without rows."""

    recording: Any
    samples: NDArray[Any]
    means: NDArray[np.float64]  # [sample, gene]
    frames: NDArray[np.uint8]  # [frame, y, x]
