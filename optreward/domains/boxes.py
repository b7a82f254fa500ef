"""Boxes (Singh, Lewis and Barto 2009): food is found only in a box that has just been opened."""

import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import Field

from optreward.domains.four_rooms import Corners, FourRooms
from optreward.domains.grid import MOVES, Cell
from optreward.domains.interface import Outcome, Preset
from optreward.machines.machine import Machine

CLOSING = 0.1  # the chance a step that an open box closes

Box = Literal["closed", "fresh", "open"]


class State(NamedTuple):
    cell: Cell
    fed: bool
    boxes: tuple[Box, Box]


def _next(box: Box, opened: bool) -> list[tuple[float, Box]]:
    if box == "open":
        return [(1 - CLOSING, "open"), (CLOSING, "closed")]
    if box == "fresh":
        return [(1.0, "open")]
    return [(1.0, "fresh" if opened else "closed")]


class Boxes(FourRooms):
    """An agent lives in four rooms, with a box in each of two corners. It finds food only in a box
    that it has just opened."""

    fitness_unit = "meals"
    landmarks = ("box A", "box B")
    actions = (*MOVES, "open", "eat")
    terms = ("hungry_0_open", "hungry_1_open", "hungry_2_open", "fed_1_open", "fed_2_open")
    events = ("meal", "opening")
    meanings = {
        "hungry_0_open": "being hungry with both boxes closed",
        "hungry_1_open": "being hungry with one box open",
        "hungry_2_open": "being hungry with both boxes open",
        "fed_1_open": "having just eaten with one box open",
        "fed_2_open": "having just eaten with both boxes open",
        "meal": "eating",
        "opening": "opening a box",
    }
    label_meanings = {"m": "a meal", "a": "the opening of box A", "b": "the opening of box B"}
    fitness = {"meal": 1.0}
    fitness_reward = {"fed_1_open": 1.0, "fed_2_open": 1.0}
    built_in_tasks = {"eat": Machine([(0, 0, "m", 1), (0, 0, "!m", 0)])}
    defaults = {"lifetime": {"steps": 10_000}}
    presets = {
        "boxes-constant": Preset("A box that has just been opened always holds food."),
        "boxes-step": Preset(
            "The boxes are empty for the first half of life.", {"food_from": 5000}
        ),
    }

    name: str = "boxes"
    food_from: int = Field(
        0, ge=0, le=10**18, description="The first step, counted from 0, at which there is food."
    )

    def phases(self) -> list[int]:
        return sorted({0, self.food_from})

    def starts(self, environment: Corners) -> list[State]:
        return [State(cell, False, ("closed", "closed")) for cell in self.grid.cells]

    def step(
        self, environment: Corners, state: State, action: str, phase: int
    ) -> Iterator[Outcome]:
        here = dict(zip(environment, state.boxes, strict=True)).get(state.cell)
        has_food = phase > 0 or self.food_from == 0
        fed = action == "eat" and here == "fresh" and has_food
        events = []
        if fed:
            events.append("meal")
        if action == "open" and here == "closed":
            events.append("opening")
        futures_of_a, futures_of_b = [
            _next(box, opened=action == "open" and corner == state.cell)
            for corner, box in zip(environment, state.boxes, strict=True)
        ]
        moves = self.grid.moves(state.cell, action, self.slip)
        for move, future_of_a, future_of_b in itertools.product(moves, futures_of_a, futures_of_b):
            chance_of_move, cell = move
            chance_of_a, box_a = future_of_a
            chance_of_b, box_b = future_of_b
            truths = {"m": fed, "a": box_a == "fresh", "b": box_b == "fresh"}
            labels = [letter for letter, holds in truths.items() if holds]
            chance = chance_of_move * chance_of_a * chance_of_b
            yield Outcome(chance, State(cell, fed, (box_a, box_b)), events, labels=labels)

    def term(self, state: State) -> str:
        return f"{'fed' if state.fed else 'hungry'}_{2 - state.boxes.count('closed')}_open"

    def place(self, observation: State) -> tuple[Cell, str]:
        boxes = ("closed" if box == "closed" else "open" for box in observation.boxes)
        return observation.cell, "A {}, B {}".format(*boxes)
