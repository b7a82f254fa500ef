"""Hungry-Thirsty (Singh, Lewis and Barto 2009): only food counts, but the thirsty cannot eat."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import Field

from optreward.domains.four_rooms import Corners, FourRooms
from optreward.domains.grid import MOVES, Cell
from optreward.domains.interface import Outcome, Preset
from optreward.machines.machine import Machine

THIRST = 0.1  # the chance of turning thirsty on a step without a drink


class State(NamedTuple):
    cell: Cell
    fed: bool
    quenched: bool


def _thirst_after(quenched: bool, drinks: bool) -> list[tuple[float, bool]]:
    """Whether the agent is quenched after a step, with the chances."""
    if drinks:
        return [(1, True)]
    if quenched:
        return [(1 - THIRST, True), (THIRST, False)]
    return [(1, False)]


class HungryThirsty(FourRooms):
    """An agent lives in four rooms, with food in one corner and water in another. It cannot eat
    while it is thirsty."""

    fitness_unit = "meals"
    landmarks = ("food", "water")
    actions = (*MOVES, "eat", "drink")
    terms = ("hungry_thirsty", "hungry_quenched", "fed_thirsty", "fed_quenched")
    events = ("meal", "quench")
    meanings = {
        "hungry_thirsty": "being hungry and thirsty",
        "hungry_quenched": "being hungry but not thirsty",
        "fed_thirsty": "having just eaten and being thirsty",
        "fed_quenched": "having just eaten and not being thirsty",
        "meal": "eating",
        "quench": "drinking when thirsty",
        "fed": "1 if the agent has just eaten",
        "quenched": "1 if the agent is not thirsty",
        "x": "the agent's column, from 0 at the left",
        "y": "the agent's row, from 0 at the top",
    }
    label_meanings = {"m": "a meal", "q": "a drink when thirsty", "t": "thirst"}
    fitness = {"meal": 1.0}
    fitness_reward = {"fed_thirsty": 1.0, "fed_quenched": 1.0}
    built_in_tasks = {"eat": Machine([(0, 0, "m", 1), (0, 0, "!m", 0)])}
    presets = {"hungry-thirsty": Preset("Only food counts, but a thirsty agent cannot eat.")}

    name: str = "hungry-thirsty"
    start: Literal["hungry", "fed"] = Field(
        "hungry", description='Whether the agent is born "hungry" or "fed".'
    )
    swap: int | None = Field(
        None,
        ge=1,
        description="The step of life at which the food and the water trade places.",
        examples=[37_500],
    )

    def phases(self) -> list[int]:
        return [0, self.swap] if self.swap else [0]

    def starts(self, environment: Corners) -> list[State]:
        return [State(cell, self.start == "fed", quenched=True) for cell in self.grid.cells]

    def step(
        self, environment: Corners, state: State, action: str, phase: int
    ) -> Iterator[Outcome]:
        food, water = environment
        if phase > 0:
            food, water = water, food
        fed = action == "eat" and state.cell == food and state.quenched
        for chance, cell in self.grid.moves(state.cell, action, self.slip):
            drinks = action == "drink" and cell == water
            quenches = drinks and not state.quenched
            events = []
            if fed:
                events.append("meal")
            if quenches:
                events.append("quench")
            for share, quenched in _thirst_after(state.quenched, drinks):
                truths = {"m": fed, "q": quenches, "t": not quenched}
                labels = [letter for letter, holds in truths.items() if holds]
                yield Outcome(chance * share, State(cell, fed, quenched), events, labels=labels)

    def term(self, state: State) -> str:
        hunger = "fed" if state.fed else "hungry"
        thirst = "quenched" if state.quenched else "thirsty"
        return f"{hunger}_{thirst}"

    def variables(self, state: State) -> dict[str, float]:
        (x, y), fed, quenched = state
        return {"fed": fed, "quenched": quenched, "x": x, "y": y}

    def place(self, observation: State) -> tuple[Cell, str]:
        return observation.cell, "not thirsty" if observation.quenched else "thirsty"
