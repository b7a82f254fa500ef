"""The `agent` and the `world` that a user's rules get. docs/reference/rules.md describes them.

They keep the kernel's arrays consistent, whatever a rule does. Foods and causes count from 1 here,
so that 0 can mean none.
"""

import math
from typing import Any, NoReturn, Self

import numpy as np

from optreward.compiler.python_copy import Fields, Numbered
from optreward.core.errors import suggest
from optreward.ecology.layout import (
    AGENT,
    ALIVE,
    CALLER,
    CARNIVORE,
    CORPSE,
    PLANT,
    STAYED,
    TREE,
    WALL,
)
from optreward.ecology.records import Record, Records
from optreward.ecology.rules.handles import WorldArrays, compilable, compiled_as, guarded

WOUNDS = "_wounds"
"""The field before an agent's events, which counts its losses of health to a rule."""

_FOOD = "compare it with world.foods.plant or the like"


class _Constants(Fields):
    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"`{name}` cannot be changed")


@compiled_as(lambda what, rows, at: rows[at])
def _state(what: str, rows: Records, at: int) -> Any:
    return Fields(what, rows[at : at + 1])


@compiled_as(lambda what, rows, at: guarded(rows[at], True))
def _amounts(what: str, rows: Records, at: int) -> Any:
    return Fields(what, rows[at : at + 1])


@compiled_as(lambda what, rows, at: guarded(rows[at], False))
def _constants(what: str, rows: Records, at: int) -> Any:
    return _Constants(what, rows[at : at + 1])


@compiled_as(lambda number, name, meaning: np.int64(number))
def _numbered(number: Any, name: str, meaning: str) -> Any:
    return Numbered(number, name, meaning)


@compiled_as(lambda number: np.int64(number))
def _whole(number: Any) -> int:
    return int(number)


class _View:
    __slots__ = "_arrays", "_slot"
    _arrays: WorldArrays
    _slot: int

    def __new__(cls, arrays: WorldArrays, slot: int) -> Self:
        """There is one for each slot, so that `is` means what it does in compiled code."""
        key = cls, int(slot)
        if key not in arrays.views:
            view = super().__new__(cls)
            view._arrays = arrays
            view._slot = int(slot)
            arrays.views[key] = view
        return arrays.views[key]  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> NoReturn:
        known = [member for member in vars(type(self)) if not member.startswith("_")]
        called = type(self).__name__.removesuffix("View").lower()
        raise AttributeError(f"`{called}` has no `{name}`. {suggest(name, known)}")

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and not getattr(vars(type(self)).get(name), "fset", None):
            getattr(self, name)  # A name that does not exist gets that error instead.
            raise AttributeError(f"`{name}` cannot be changed")
        super().__setattr__(name, value)


@compilable
class AgentView(_View):
    """The `agent` that a method gets."""

    __slots__ = ()

    @property
    def _body(self) -> Record:
        return self._arrays.bodies[self._slot]

    @property
    def _life(self) -> Record:
        return self._arrays.lives[self._slot]

    @property
    def _deeds(self) -> Record:
        return self._arrays.deeds[self._slot]

    @property
    def id(self) -> int:
        return int(self._life["id"])

    @property
    def parent(self) -> int:
        return int(self._life["parent"])

    @property
    def mate(self) -> int:
        return int(self._life["mate"])

    @property
    def founder(self) -> int:
        return _whole(self._deeds["founder"])

    @property
    def generation(self) -> int:
        return _whole(self._life["generation"])

    @property
    def children(self) -> int:
        return _whole(self._life["as_parent"])

    @property
    def age(self) -> int:
        return int(self._arrays.tally[0]["step"] - self._life["born"])

    @property
    def x(self) -> int:
        return int(self._body["cell"] & ((1 << self._arrays.settings[0]["shift"]) - 1))

    @property
    def y(self) -> int:
        return int(self._body["cell"] >> self._arrays.settings[0]["shift"])

    @property
    def action(self) -> Any:
        return _numbered(self._body["action"], "action", "0, 1, 2 and 3 are N, S, E and W")

    @property
    def moved(self) -> bool:
        return bool(self._deeds["outcome"] != STAYED)

    @property
    def ate(self) -> Any:
        return _numbered(max(self._deeds["outcome"] + 1, 0), "ate", _FOOD)

    @property
    def cause(self) -> Any:
        return _numbered(self._body["cause"] + 1, "cause", "compare it with world.causes.starved")

    @property
    def alive(self) -> bool:
        body = self._body
        dying = self._deeds["doomed"] and min(body["energy"], body["health"]) <= 0
        return bool(body["cause"] == ALIVE and not dying)

    @property
    def genes(self) -> Any:
        return _constants("genes", self._arrays.genes, self._slot)

    @property
    def state(self) -> Any:
        return _state("state", self._arrays.state, self._slot)

    @property
    def events(self) -> Any:
        return _amounts("events", self._arrays.events, self._slot)

    @property
    def energy(self) -> float:
        return float(self._body["energy"])

    @energy.setter
    def energy(self, value: float) -> None:
        self._body["energy"] = self._kept(value, self._arrays.settings[0]["agent_most_energy"])

    @property
    def health(self) -> float:
        return float(self._body["health"])

    @health.setter
    def health(self, value: float) -> None:
        if value < self.health:
            self._arrays.events[self._slot][WOUNDS] += 1
        self._body["health"] = self._kept(value, self._arrays.settings[0]["agent_health"])

    def _kept(self, value: float, most: float) -> float:
        """What is kept of a new energy or health. With none left, the kernel will end its life."""
        if not math.isfinite(value):
            raise ValueError("energy and health must be finite numbers")
        if value <= 0:
            self._deeds["doomed"] = 1
            self._arrays.hooks[0]["doomed"] = 1
        return min(value, most)

    def die(self) -> None:
        self._body["health"] = self._kept(0.0, 0.0)

    def move_to(self, x: int, y: int) -> bool:
        """Move if the cell is free or has only a tree, and say whether it did."""
        world = WorldView(self._arrays, 0)
        if not self.alive or world._flags(x, y) & ~TREE:
            return False
        here = world._flags(self.x, self.y)
        cell = world._cell(x, y)
        world._put(self.x, self.y, here & ~(AGENT | CALLER))
        world._put(x, y, world._flags(x, y) | (here & (AGENT | CALLER)))
        self._body["cell"] = cell
        self._arrays.occupant[cell] = self._slot
        return True


@compilable
class WorldView(_View):
    """The `world` that a method gets."""

    __slots__ = ()

    @property
    def step(self) -> int:
        return int(self._arrays.tally[0]["step"])

    @property
    def width(self) -> int:
        return int(self._arrays.settings[0]["width"])

    @property
    def height(self) -> int:
        return int(self._arrays.settings[0]["height"])

    @property
    def population(self) -> int:
        return int(self._arrays.census[0]["alive"])

    @property
    def state(self) -> Any:
        return _state("world_state", self._arrays.world_state, 0)

    @property
    def foods(self) -> Any:
        return _constants("domain.foods", self._arrays.foods, 0)

    @property
    def causes(self) -> Any:
        return _constants("causes", self._arrays.causes, 0)

    def _cell(self, x: int, y: int) -> int:
        return (y << int(self._arrays.settings[0]["shift"])) | x

    def _flags(self, x: int, y: int) -> Any:
        """All beyond the border is wall."""
        if not (0 <= x < self.width and 0 <= y < self.height):
            return WALL
        return _whole(self._arrays.rows[self._cell(x, y)])

    def _put(self, x: int, y: int, flags: int) -> None:
        self._arrays.rows[self._cell(x, y)] = flags
        self._arrays.columns[self._cell(y, x)] = flags

    def _count(self, food: int, more: int) -> None:
        self._arrays.stock[food - 1] += more
        self._arrays.tally[0]["plants"] += more

    def is_free(self, x: int, y: int) -> bool:
        return not self._flags(x, y)

    def has_wall(self, x: int, y: int) -> bool:
        return bool(self._flags(x, y) & WALL)

    def has_tree(self, x: int, y: int) -> bool:
        return bool(self._flags(x, y) & TREE)

    def has_corpse(self, x: int, y: int) -> bool:
        return bool(self._flags(x, y) & CORPSE)

    def has_carnivore(self, x: int, y: int) -> bool:
        return bool(self._flags(x, y) & CARNIVORE)

    def food_at(self, x: int, y: int) -> Any:
        food = 0
        if self._flags(x, y) & PLANT:
            food = int(self._arrays.food_at[self._cell(x, y)]) + 1
        return _numbered(food, "food_at", _FOOD)

    def put_food(self, x: int, y: int, food: int) -> bool:
        """Put it there if the cell is free, and say whether it was."""
        if not 1 <= food <= len(self._arrays.stock):
            raise ValueError("put_food needs a food, such as world.foods.plant")
        if not self.is_free(x, y):
            return False
        self._put(x, y, PLANT)
        self._arrays.food_at[self._cell(x, y)] = food - 1
        self._count(food, 1)
        return True

    def remove_food(self, x: int, y: int) -> Any:
        """Gives the food that was there."""
        food = self.food_at(x, y)
        if food:
            self._put(x, y, self._flags(x, y) & ~PLANT)
            self._count(food, -1)
        return food

    def agent_at(self, x: int, y: int) -> Any:
        if self._flags(x, y) & AGENT:
            agent = AgentView(self._arrays, self._arrays.occupant[self._cell(x, y)])
            if agent.alive:
                return agent
        return None

    def agents(self) -> list[Any]:
        """The living, oldest first."""
        found = []
        for slot in self._arrays.slots[: self._arrays.census[0]["listed"]]:
            agent = AgentView(self._arrays, slot)
            if agent.alive:
                found.append(agent)
        return found

    def near(self, agent: Any, distance: int) -> list[Any]:
        """The living others within a Chebyshev distance, row by row."""
        found = []
        distance = max(min(distance | 0, self.width + self.height), -1)  # `|` refuses a float.
        rows = self._arrays.rows
        x, y = agent.x, agent.y
        left = max(x - distance, 0)
        right = min(x + distance + 1, self.width)
        for row in range(max(y - distance, 0), min(y + distance + 1, self.height)):
            for cell in range(self._cell(0, row) + left, self._cell(0, row) + right):
                if rows[cell] & AGENT:
                    other = AgentView(self._arrays, self._arrays.occupant[cell])
                    if other._slot != agent._slot and other.alive:
                        found.append(other)
        return found
