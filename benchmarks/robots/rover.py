"""A weak rover must rock out of a valley, and park on a ledge that ends in a drop."""

import math
from typing import Any

from optreward import Simulator

WALL = -1.2
LEDGE = 0.35
DROP = 0.75
TOP_SPEED = 0.08
THROTTLES = (-1.0, -0.4, 0.0, 0.4, 1.0)
LONGEST = 150  # steps of an episode


class Rover(Simulator):
    """Fitness is 1 for parking at once, and falls to 0 for parking at the last moment."""

    engine: float = 0.0018
    gusts: float = 0.0004
    parked_below: float = 0.012

    state = {"position": float, "velocity": float, "throttle": float, "steps": int}
    actions = ("reverse", "ease back", "coast", "ease on", "forward")
    observations = {"position": (WALL, DROP), "velocity": (-TOP_SPEED, TOP_SPEED)}
    terms = (
        *("parked", "fell", "time", "height", "speed", "distance", "on_ledge", "ledge_speed"),
        *("torque", "action_rate", "acceleration", "bump", "idle", "reversing", "shake", "heat"),
    )
    events = ("success", "energy", "falls")
    fitness = {"success": 1}
    fitness_reward = {"parked": 1}
    defaults = {
        "lifetime": {"episode": LONGEST, "steps": 40_000, "tests": 20},
        "learner": {"name": "tile-q", "tilings": 4, "alpha": 0.2, "epsilon": 0.05},
    }

    def reset(self, state: Any, random: Any) -> None:
        state.position = random.uniform(-0.9, -0.1)
        state.velocity = 0
        state.throttle = 0
        state.steps = 0

    def step(self, state: Any, action: int, terms: Any, events: Any, random: Any) -> bool:
        throttle = THROTTLES[action]
        slope = 0.0
        if state.position < LEDGE:
            slope = 0.0025 * math.cos(3 * state.position)
        pull = self.engine * throttle - slope + random.uniform(-self.gusts, self.gusts)
        state.velocity = min(max(state.velocity + pull, -TOP_SPEED), TOP_SPEED)
        state.position += state.velocity
        state.steps += 1
        if state.position < WALL:
            terms.bump = 1
            state.position = WALL
            state.velocity = 0

        speed = abs(state.velocity)
        fell: bool = state.position > DROP
        on_ledge = state.position >= LEDGE and not fell
        parked: bool = on_ledge and speed < self.parked_below
        terms.parked = parked
        terms.fell = fell
        terms.time = 1
        terms.height = 1 + math.sin(3 * min(state.position, LEDGE))
        terms.speed = 100 * speed
        terms.distance = (10 * (state.position - LEDGE)) ** 2
        terms.on_ledge = on_ledge
        terms.ledge_speed = on_ledge * 100 * speed
        terms.torque = (80 * throttle) ** 2
        terms.action_rate = (throttle - state.throttle) ** 2
        terms.acceleration = (1e5 * pull) ** 2
        terms.idle = speed < 0.003
        terms.reversing = state.velocity < 0
        terms.shake = abs(math.sin(40 * state.position))
        terms.heat = random.random()
        state.throttle = throttle

        events.success = parked * (1 - state.steps / LONGEST)
        events.energy = throttle * throttle
        events.falls = fell
        return parked or fell

    def observe(self, state: Any) -> Any:
        return state.position, state.velocity
