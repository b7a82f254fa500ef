"""What the kernel works on: named arrays and records.

A cell is numbered `y << shift | x`. A creature lives in a *slot* of its species' arrays, and no
result depends on which. The last slot holds the *spare*, a dead creature that fills empty lanes.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from optreward.ecology.keys import EVENTS
from optreward.ecology.records import Record, Records

# A cell's flags.
WALL = 1
TREE = 2
PLANT = 4  # any food
AGENT_CORPSE = 8
CARNIVORE_CORPSE = 16
AGENT = 32
CARNIVORE = 64
CALLER = 128
CORPSE = AGENT_CORPSE | CARNIVORE_CORPSE
CREATURE = AGENT | CARNIVORE
ANYTHING = 255

FOOD_FLAGS = (PLANT, *(WALL | PLANT | other for other in (0, 2, 8, 10, 16, 18, 24, 26)))
"""How a frame shows a cell that has only a food. No cell has these flags otherwise."""

AGENTS, CARNIVORES = range(2)
NORTH, SOUTH, EAST, WEST = range(4)

CAUSES = ("starved", "wall", "agent", "carnivore", "tree")
STARVED, BY_WALL, BY_AGENT, BY_CARNIVORE, BY_TREE, BY_RULE, BY_FOOD = range(len(CAUSES) + 2)
"""Causes of death. The last is followed by one for each other food."""

ALIVE = -1  # in place of a cause of death
NOBODY = -1  # in place of an id, a slot or the step of a death
NOTHING = -1  # in place of a food or a gene
STAYED = -2  # the outcome of a move that failed

BIRTH, MEAL, WOUND, NEARNESS, MOVE, AGENT_NEARNESS, CARNIVORE_NEARNESS = range(len(EVENTS))
FIRST_FOOD = len(EVENTS)

SENSE, ON_ACT, WANTS_CHILD, ON_DEATH, ON_BIRTH, EACH_STEP = range(6)
"""The methods of a user's rules."""

# Slots of a world's random stream.
SITES, FOOD_GROWTH, TREE_DEATH, TREE_GROWTH, FOOD_TOP_UP, TREE_TOP_UP, ARRIVAL = range(7)
ORDER = 7  # of the agents; the carnivores' follows
CREATURES = 9  # likewise
WORLD_RULES = 11
CONTENDERS = 12

HEREDITY, MUTATION, ACTION, REHEARSAL, CALL, FIRST_METHOD = range(6)
"""Slots of a creature's random stream. Each method of a user's rules has one."""

Key: TypeAlias = Any
"""A uint64, either the key of a random stream or a draw from it."""
Slots: TypeAlias = NDArray[np.uint32]


class Foods(NamedTuple):
    """Arrays by food."""

    energy: NDArray[np.float64]
    harm: NDArray[np.float64]
    look: NDArray[np.int32]  # 0 for the plant's usual one
    stock: NDArray[np.int64]  # the cells that have it
    growth: Records  # of GROWTH


class Land(NamedTuple):
    shift: int
    moves: NDArray[np.int64]  # [direction] in `rows`, and then the same in `columns`
    meetings: Records  # [flags] of MEETING
    rows: NDArray[np.uint8]  # [cell] flags
    columns: NDArray[np.uint8]  # the same transposed, so that one load sees along a column too
    occupant: Slots  # [cell] of the creature there, if there is one
    corpse_at: NDArray[np.uint32]  # [cell] its place in `corpses`, if there is one
    corpses: Records  # of CORPSES
    food_at: NDArray[np.uint8]  # [cell] which food it is, where the flags have PLANT
    foods: Foods
    tally: Record  # a TALLY
    state: NDArray[np.uint8]  # the bytes of the world's, under a user's rules


class Extras(NamedTuple):
    """Arrays by slot. The last three have columns only under a user's rules."""

    deeds: Records  # of DEEDS
    amounts: NDArray[np.float64]  # [slot, event] the rules' wounds and events, not yet paid for
    senses: NDArray[np.float32]  # [slot, channel]
    state: NDArray[np.uint8]  # [slot, byte]


class Lives(NamedTuple):
    """Rows of lineage: a species' by slot, or the dead's in a log."""

    rows: Records  # of LIFE
    genomes: NDArray[np.float32]  # [row, gene]
    from_mate: NDArray[np.bool_]  # [row, gene]
    written: NDArray[np.int64]  # [1] in a log, the rows so far


class Species(NamedTuple):
    traits: Record  # a TRAITS
    census: Record  # a CENSUS
    bodies: Records  # [slot] of BODY
    minds: NDArray[np.float32]  # [slot, number], flat
    slots: Slots  # those listed, oldest first, then the unused, then the spare
    signals: NDArray[np.float32]  # [distance]
    genomes: NDArray[np.float32]  # [slot, gene], the same array as in its `Lives`
    payments: Records  # [event] of PAYMENT
    extras: Extras


class Percepts(NamedTuple):
    """What the members of one group perceive, in flat arrays."""

    inputs: NDArray[np.float32]  # [member, input]
    channels: NDArray[np.float32]  # [input, member]
    signals: NDArray[np.float32]  # [direction, member], as are the next two
    things: NDArray[np.int32]  # the flags of what is seen
    looks: NDArray[np.int32]  # its look, if it is a food


class Scratch(NamedTuple):
    """Working room. Nothing in it outlasts a step."""

    order: Slots  # [turn], with room for a vector after them
    cells: NDArray[np.uint32]  # [turn], likewise
    xs: NDArray[np.int16]  # [turn], with room for a vector on either side
    ys: NDArray[np.int16]
    gaps: NDArray[np.int16]  # [turn] back to the last creature that may change what it meets
    groups: Records  # of GROUP
    percepts: Percepts
    hooks: Record  # a HOOKS


class Chronicle(NamedTuple):
    """Buffers that the kernel fills. It returns when one is full, and skips those without rows."""

    recording: Record  # a RECORDING
    samples: Records  # of SAMPLE
    means: NDArray[np.float64]  # [sample, gene]
    stocks: NDArray[np.int64]  # [sample, food]
    states: NDArray[np.uint8]  # [sample, byte] the start of the world's state
    frames: NDArray[np.uint8]  # [frame, y, x]
