"""What the kernel works on: named arrays and records.

A cell is numbered `y << shift | x`. A creature lives in a *slot* of its species' arrays, and no
result depends on which.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.ecology.keys import EVENTS
from optreward.ecology.learners import LEARNERS
from optreward.ecology.network import Percepts
from optreward.ecology.settings import Ecology, Strategy

WALL, TREE, PLANT, AGENT_CORPSE, CARNIVORE_CORPSE, AGENT, CARNIVORE, CALLER = (
    1 << bit for bit in range(8)
)
CORPSE, CREATURE, ANYTHING = AGENT_CORPSE | CARNIVORE_CORPSE, AGENT | CARNIVORE, 255

FOOD_FLAGS = (PLANT, *(WALL | PLANT | other for other in (0, 2, 8, 10, 16, 18, 24, 26)))
"""How a frame shows a cell that has only a food. No cell has these flags otherwise."""

AGENTS, CARNIVORES = range(2)
NORTH, SOUTH, EAST, WEST = range(4)

CAUSES = ("starved", "wall", "agent", "carnivore", "tree")
STARVED, BY_WALL, BY_AGENT, BY_CARNIVORE, BY_TREE, BY_RULE, BY_FOOD = range(len(CAUSES) + 2)
"""The last is followed by one for each other food."""
ALIVE = NOBODY = NOTHING = -1
STAYED = -2

BIRTH, MEAL, WOUND, NEARNESS, MOVE, AGENT_NEARNESS, CARNIVORE_NEARNESS = range(len(EVENTS))
FIRST_FOOD = len(EVENTS)

SENSE, ON_ACT, WANTS_CHILD, ON_DEATH, ON_BIRTH, EACH_STEP = range(6)
"""The methods of a user's rules."""

# Slots of a world's random stream. ORDER and CREATURES are followed by the same for carnivores.
SITES, PLANT_GROWTH, TREE_DEATH, TREE_GROWTH, PLANT_TOP_UP, TREE_TOP_UP, ARRIVAL = range(7)
ORDER, CREATURES, OWN_RULES, CONTENDERS = 7, 9, 11, 12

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
DEEDS = np.dtype(
    [
        ("founder", "i4"),  # the id of the one from whom it descends through parents
        ("parent", "u4"),  # its slot, in the step of the birth
        ("outcome", "i4"),  # of its last move: the food eaten, NOTHING or STAYED
        *((name, "u1") for name in ("wants_child", "doomed", "mourned")),
    ],
    align=True,
)
"""What contests and a user's rules know of a creature, besides its body and its life."""
MEETING = np.dtype(
    [
        ("gain", "f8"),  # of energy, if the food is the plant
        ("cost", "f8"),  # of the turn, unless it is rare
        ("moves", "i8"),  # all bits if the agent enters, and else none
        ("outcome", "i4"),  # STAYED, NOTHING or the plant
        ("carried", "u1"),  # the flags that go with the agent
        ("eaten", "u1"),  # PLANT or 0
        ("is_rare", "u1"),  # a wall, or a creature or a corpse that is not in a tree
    ],
    align=True,
)
"""What comes of an agent's heading for a cell with certain flags."""
PAYMENT = np.dtype([("fixed", "f4"), ("gene", "i4")])
"""An event's reward is the fixed amount, plus the gene unless that is NOTHING."""
HOOKS = np.dtype([(name, "i8") for name in ("address", "arrays", "methods", "doomed", "failed")])
"""How to call a user's rules. `methods` has a bit for each that they define."""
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


TRAITS = np.dtype(
    [
        *_numbers("agent_").items(),
        *((name, "f8") for name in ("health_share", "energy_share")),  # 1 over the most
        *((name, "i8") for name in ("flag", "corpse", "kind", "adaptive", "evaluation")),
        *((name, "i8") for name in ("is_paid", "paid_for_sights")),
    ],
    align=True,
)
SETTINGS = np.dtype(
    [
        *_numbers("").items(),
        *((name, "i8") for name in (*Strategy._fields, "learner", "open_cells")),
        *(
            (name, "i8")
            for name in ("shift", "call_gene", "looks", "first_look", "carnivores_until")
        ),
        ("mutation_df", "f8"),  # or 0
        ("key", "u8"),
        *((key, "f4") for kind in LEARNERS.values() for key in kind.model_fields if key != "name"),
    ],
    align=True,
)
GROWTH = np.dtype(
    [*((name, "f8") for name in ("growth", "cover", "seasonality", "peak")), ("least", "i8")]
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


class Foods(NamedTuple):
    """Arrays by food."""

    energy: NDArray[np.float64]
    harm: NDArray[np.float64]
    look: NDArray[np.int32]  # 0 for the plant's usual one
    stock: NDArray[np.int64]  # the cells that have it
    growth: NDArray[Any]  # of GROWTH


class Land(NamedTuple):
    shift: int
    moves: NDArray[np.int64]  # [direction] in `rows`, and then the same in `columns`
    meetings: NDArray[Any]  # [flags]
    rows: NDArray[np.uint8]  # [cell] flags
    columns: NDArray[np.uint8]  # the same transposed, so that one load sees along a column too
    occupant: NDArray[np.uint32]  # [cell] the slot of the creature there, if there is one
    corpse_at: NDArray[np.uint32]  # [cell] its place in `corpses`, if there is one
    corpses: NDArray[Any]
    food_at: NDArray[np.uint8]  # [cell] which food it is, where the flags have PLANT
    foods: Foods
    tally: Any  # Its `plants` are all foods together.
    state: NDArray[np.uint8]  # the bytes of the world's, under a user's rules


class Extras(NamedTuple):
    """By slot. The last three have columns only under a user's rules."""

    deeds: NDArray[Any]
    amounts: NDArray[np.float64]  # [slot, event] wounds and their own events, not yet paid for
    senses: NDArray[np.float32]  # [slot, channel]
    state: NDArray[np.uint8]  # [slot, byte]


class Species(NamedTuple):
    traits: Any
    census: Any  # `listed` counts the living, and the dead not yet cleared away
    bodies: NDArray[Any]  # [slot]
    minds: NDArray[np.float32]  # [slot, number], flat; the last is the spare
    slots: NDArray[np.uint32]  # those listed, oldest first, then the unused, then the spare
    signals: NDArray[np.float32]  # [distance]
    genomes: NDArray[np.float32]  # [slot, gene]
    payments: NDArray[Any]  # [event]
    extras: Extras


class Scratch(NamedTuple):
    """Nothing in it outlasts a step."""

    order: NDArray[np.uint32]  # [turn] slots, with room for a vector after them
    cells: NDArray[np.uint32]  # [turn], likewise
    xs: NDArray[np.int16]  # [turn], with room for a vector on either side
    ys: NDArray[np.int16]
    gaps: NDArray[np.int16]  # [turn] back to the last creature that may change what it meets
    groups: NDArray[Any]
    percepts: Percepts
    hooks: Any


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
    stocks: NDArray[np.int64]  # [sample, food]
    states: NDArray[np.uint8]  # [sample, byte] the start of the world's state
    frames: NDArray[np.uint8]  # [frame, y, x]
