"""The types of the records in the kernel's arrays. `layout.py` has the arrays and the constants."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from optreward.ecology.learners import LEARNERS
from optreward.ecology.settings import Ecology, Strategy
from optreward.numerics.vectors import QUAD, WIDTH

Record: TypeAlias = Any
"""One item of a structured array. A kernel reads its fields as attributes."""
Records: TypeAlias = NDArray[Any]

WorldSettings: TypeAlias = Record  # a SETTINGS
Body: TypeAlias = Record  # a BODY
Group: TypeAlias = Record  # a GROUP
Hooks: TypeAlias = Record  # a HOOKS


def record_of(dtype: np.dtype[Any], values: Mapping[str, Any]) -> Record:
    """A record of the values that it has fields for. Its other fields are 0."""
    fields = tuple(values.get(name, 0) for name in dtype.names or ())
    return np.array([fields], dtype)[0]


def _fields(kind: str, *names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names]


def _numeric_settings(prefix: str) -> list[tuple[str, str]]:
    """Fields for the ecology's numeric settings that start with `prefix`, which is left off."""
    kinds: dict[Any, str] = {float: "f8", int: "i8", bool: "i8"}
    return [
        (key.removeprefix(prefix), kinds[field.annotation])
        for key, field in Ecology.model_fields.items()
        if key.startswith(prefix) and field.annotation in kinds
    ]


def _learners_settings() -> list[tuple[str, str]]:
    names = [key for learner in LEARNERS.values() for key in learner.model_fields if key != "name"]
    return _fields("f4", *names)


BODY = np.dtype(
    [
        ("energy", "f8"),
        ("health", "f8"),
        ("key", "u8"),  # of its random stream
        ("cell", "u4"),
        ("owed", "f4"),  # event rewards since its last turn
        ("calls_until", "i4"),
        ("action", "i2"),  # its last
        ("cause", "i2"),  # of death, or ALIVE
    ]
)

LIFE = np.dtype(
    _fields("i8", "id", "parent", "mate")
    + _fields("i4", "generation", "born", "died", "cause", "as_parent", "as_mate")
)
"""A creature's row of lineage. The last two fields count its children."""

DEEDS = np.dtype(
    [
        ("founder", "i4"),  # the id of the one from whom it descends through parents
        ("parent", "u4"),  # its slot, in the step of the birth
        ("outcome", "i4"),  # of its last move: the food eaten, NOTHING or STAYED
        ("wants_child", "u1"),
        ("doomed", "u1"),  # whether a rule has taken all its energy or health
        ("mourned", "u1"),  # whether `on_death` has run for it
    ],
    align=True,
)
"""What contests and a user's rules know of a creature, besides its body and its life."""

GROUP = np.dtype(
    [
        ("starts", "i8", WIDTH),  # of their minds
        ("keys", "u8", WIDTH),
        ("slots", "u4", WIDTH),
        ("cells", "u4", WIDTH),
        ("columns", "u4", WIDTH),  # their cells, transposed
        ("actions", "i4", WIDTH),  # their last, and then their next
        ("in_tree", "f4", WIDTH),
        ("energy", "f4", WIDTH),  # as a share of the most
        ("amounts", "f4", QUAD * WIDTH),  # [output, member] the sizes of their updates
        ("met", "i4", WIDTH),  # the flags of the cell that each heads for
        ("outcomes", "i4", WIDTH),  # the food eaten, NOTHING or STAYED
    ]
)
"""Creatures that think together, by member. Lanes past the group's size hold the spare."""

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

HOOKS = np.dtype(_fields("i8", "address", "arrays", "methods", "doomed", "failed"))
"""How to call a user's rules. `methods` has a bit for each that they define."""

CORPSES = np.dtype([("energy", "f8"), ("cell", "i8")])

GROWTH = np.dtype(_fields("f8", "growth", "cover", "seasonality", "peak") + _fields("i8", "least"))

TALLY = np.dtype(_fields("i8", "step", "plants", "trees", "corpses", "full_steps"))
"""A world's counts. Its `plants` are all foods together."""

CENSUS = np.dtype(
    _fields("i8", "alive", "ids", "births", "steps", "limit_steps", "diverged", "listed")
)
"""A species' counts. `listed` are the living, and the dead not yet cleared away."""

SAMPLE = np.dtype(_fields("i8", "step", "agents", "carnivores", "plants", "trees", "births"))

RECORDING = np.dtype(
    _fields("i8", "series_every", "samples", "next_frame", "frames_every", "frames_end", "frames")
)
"""When to record, and how many `samples` and `frames` the buffers hold."""

TRAITS = np.dtype(
    _numeric_settings("agent_")
    + _fields("f8", "health_share", "energy_share")  # 1 over the most
    + _fields("i8", "flag", "corpse", "kind", "adaptive", "evaluation")
    + _fields("i8", "is_paid", "paid_for_sights"),
    align=True,
)
"""The settings of one species."""

SETTINGS = np.dtype(
    _numeric_settings("")
    + _fields("i8", *Strategy._fields)
    + _fields("i8", "learner", "open_cells", "shift", "call_gene", "looks", "first_look")
    + _fields("i8", "carnivores_until")
    + _fields("f8", "mutation_df")  # or 0
    + _fields("u8", "key")
    + _learners_settings(),
    align=True,
)
"""The settings of a world, with those of its strategy and of every learner."""
