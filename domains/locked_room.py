"""A key, a door and a goal, laid out afresh for each episode and seen through a small window."""

from typing import Any

import numpy as np

import optreward

FLOOR, WALL, KEY, DOOR, GOAL = range(5)
STEPS = ((0, -1), (1, 0), (0, 1), (-1, 0))
REACH = 2  # cells that the agent sees each way


def free_cell(cells: Any, left: int, right: int, random: Any) -> tuple[int, int]:
    while True:
        x, y = random.integers(left, right), random.integers(len(cells))
        if cells[x, y] == FLOOR:
            return x, y


class LockedRoom(optreward.Simulator):
    """An agent must fetch a key and pass a door to reach its goal, in a new room each time."""

    size: int = 9
    pillars: int = 3

    actions = ("up", "right", "down", "left")
    terms = ("goal", "key", "door", "bump", "new_cell")
    events = ("key", "door", "goal")
    meanings = {
        "goal": "reaching the goal",
        "key": "picking up the key",
        "door": "opening the door",
        "bump": "walking into a wall or the locked door",
        "new_cell": "entering a cell for the first time in an episode",
    }
    fitness = {"goal": 1}
    fitness_unit = "goals"
    defaults = {
        "lifetime": {"episode": 60, "tests": 100},
        "learner": {"n_envs": 16, "n_steps": 64, "batch_size": 256, "n_epochs": 4},
    }

    @property
    def state(self) -> dict[str, Any]:  # type: ignore[override]
        grid = self.size, self.size
        return {"x": int, "y": int, "key": bool, "cells": (int, *grid), "seen": (int, *grid)}

    def reset(self, state: Any, random: Any) -> None:
        cells = state.cells
        cells[:] = FLOOR
        state.seen[:] = 0
        state.key = False
        wall = random.integers(3, self.size - 2)
        cells[wall, :] = WALL
        cells[wall, random.integers(self.size)] = DOOR
        for _ in range(self.pillars):
            cells[free_cell(cells, 0, wall - 1, random)] = WALL
        cells[free_cell(cells, 0, wall, random)] = KEY
        cells[free_cell(cells, wall + 1, self.size, random)] = GOAL
        state.x, state.y = free_cell(cells, 0, wall, random)

    def at(self, state: Any, x: int, y: int) -> Any:
        return state.cells[x, y] if 0 <= x < self.size and 0 <= y < self.size else WALL

    def step(self, state: Any, action: int, terms: Any, events: Any, random: Any) -> Any:
        x, y = state.x + STEPS[action][0], state.y + STEPS[action][1]
        met = self.at(state, x, y)
        if met == WALL or (met == DOOR and not state.key):
            terms.bump = 1
            return False
        state.x, state.y = x, y
        state.key = state.key or met == KEY
        terms.new_cell = not state.seen[x, y]
        state.cells[x, y] = FLOOR
        state.seen[x, y] = 1
        terms.key = events.key = met == KEY
        terms.door = events.door = met == DOOR
        terms.goal = events.goal = met == GOAL
        return met == GOAL

    def observe(self, state: Any) -> Any:
        window = np.zeros((2 * REACH + 1, 2 * REACH + 1, GOAL))
        for across in range(2 * REACH + 1):
            for down in range(2 * REACH + 1):
                thing = self.at(state, state.x + across - REACH, state.y + down - REACH)
                if thing != FLOOR:
                    window[across, down, thing - 1] = 1
        return window, state.key

    def draw(self, state: Any, sketch: Any) -> None:
        sketch.view(0, self.size, self.size, 0)
        for (x, y), thing in np.ndenumerate(state.cells):
            sketch.box(x, y, 1, 1, ("silver", "black", "yellow", "brown", "green")[thing])
        sketch.disc(state.x + 0.5, state.y + 0.5, 0.3, "orange" if state.key else "blue")
