"""Moore's car in a valley, with the numbers of Gymnasium's MountainCar-v0."""

import math
from typing import Any

from optreward.machines.recipes import visiting
from optreward.simulators.interface import Simulator

WALL = -1.2
LEFT_SLOPE = -0.9
GOAL = 0.5
ROAD_END = 0.6
ENGINE = 0.001
GRAVITY = 0.0025
TOP_SPEED = 0.07


def _shown_height(position: float) -> float:
    return 0.55 + 0.45 * math.sin(3 * position)


class MountainCar(Simulator):
    """Rock a weak car out of a valley. Its own reward gives no hint how."""

    name: str = "mountain-car"

    state = {"position": float, "velocity": float}
    actions = ("left", "coast", "right")
    observations = {"position": (WALL, ROAD_END), "velocity": (-TOP_SPEED, TOP_SPEED)}
    terms = ("own", "speed", "height", "goal")
    events = ("goal",)
    meanings = {
        "own": "the usual score of -1 for each step",
        "speed": "the car's speed as a share of the most",
        "height": "the car's height from 0 to 1",
        "goal": "reaching the goal",
        "position": "the car's place along the road",
        "velocity": "the car's velocity to the right",
    }
    label_meanings = {"l": "high on the left slope", "g": "the goal"}
    built_in_tasks = {"summit": visiting(["l"], "g")}
    defaults = {
        "lifetime": {"episode": 200, "steps": 204_800},
        "learner": {
            "learning_rate": [3e-4, 1e-2],
            "n_envs": 16,
            "n_steps": 64,
            "batch_size": 256,
            "n_epochs": 4,
        },
        "reward": {"bounds": {"own": [0, 1], "speed": [0, 2], "height": [-1, 1], "goal": [0, 10]}},
    }

    def reset(self, state: Any, random: Any) -> None:
        state.position = random.uniform(-0.6, -0.4)
        state.velocity = 0

    def step(self, state: Any, action: int, terms: Any, events: Any, random: Any) -> bool:
        pull = (action - 1) * ENGINE - GRAVITY * math.cos(3 * state.position)
        state.velocity = min(max(state.velocity + pull, -TOP_SPEED), TOP_SPEED)
        state.position = min(max(state.position + state.velocity, WALL), ROAD_END)
        if state.position == WALL and state.velocity < 0:
            state.velocity = 0

        arrived: bool = state.position >= GOAL and state.velocity >= 0
        terms.own = -1
        terms.speed = abs(state.velocity) / TOP_SPEED
        terms.height = (1 + math.sin(3 * state.position)) / 2
        terms.goal = events.goal = arrived
        return arrived

    def observe(self, state: Any) -> Any:
        return state.position, state.velocity

    def labels(self, state: Any) -> str:
        if state.position >= GOAL and state.velocity >= 0:
            return "g"
        if state.position <= LEFT_SLOPE:
            return "l"
        return ""

    def draw(self, state: Any, sketch: Any) -> None:
        sketch.view(WALL, 0, ROAD_END, 1.2)
        road = [WALL + (ROAD_END - WALL) * n / 40 for n in range(41)]
        sketch.line([(x, _shown_height(x)) for x in road], "grey")
        sketch.line([(GOAL, _shown_height(GOAL)), (GOAL, 1.15)], "green", 4)
        sketch.disc(state.position, _shown_height(state.position) + 0.04, 0.04, "blue")
