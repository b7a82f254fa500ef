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


class HungryThirsty(FourRooms):
    """An agent lives in four rooms, with food in one corner and water in another. It cannot eat
    while it is thirsty."""

    fitness_unit = "meals"
    landmarks = ("food", "water")
    actions = (*MOVES, "eat", "drink")
    terms = ("hungry_thirsty", "hungry_quenched", "fed_thirsty", "fed_quenched")
    events = ("meal", "quench")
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
        food, water = environment[::-1] if phase else environment
        fed = action == "eat" and state.cell == food and state.quenched
        for chance, cell in self.grid.moves(state.cell, action, self.slip):
            drinks = action == "drink" and cell == water
            events = ["meal"] * fed + ["quench"] * (drinks and not state.quenched)
            thirst = 0 if drinks else THIRST if state.quenched else 1
            for share, quenched in ((1 - thirst, True), (thirst, False)):
                labels = "m" * fed + "q" * ("quench" in events) + "t" * (not quenched)
                if share:
                    yield Outcome(chance * share, State(cell, fed, quenched), events, labels=labels)

    def term(self, state: State) -> str:
        return self.terms[2 * state.fed + state.quenched]

    def variables(self, state: State) -> dict[str, float]:
        (x, y), fed, quenched = state
        return {"fed": fed, "quenched": quenched, "x": x, "y": y}

    def place(self, observation: State) -> tuple[Cell, str] | None:
        if observation.fed:
            return None
        return observation.cell, "hungry and " + ("quenched" if observation.quenched else "thirsty")
