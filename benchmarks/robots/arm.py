"""An arm with a weak motor must swing up and balance, and breaks if it spins too fast."""

import math
from typing import Any

from optreward import Simulator

TICK = 0.05
TOP_SPIN = 9.0
UPRIGHT = 0.25  # radians
LEVELS = (-1.0, -0.35, 0.0, 0.35, 1.0)
LONGEST = 120  # steps of an episode


class Arm(Simulator):
    """Fitness is the share of an episode for which it stands upright. Angle 0 is upright."""

    motor: float = 7.0
    wind: float = 1.0
    breaks_at: float = 8.5

    state = {"angle": float, "spin": float, "level": float}
    actions = ("hard left", "left", "rest", "right", "hard right")
    observations = {"angle": (-math.pi, math.pi), "spin": (-TOP_SPIN, TOP_SPIN)}
    terms = (
        *("upright", "height", "tilt", "tracking", "spin", "top_spin", "broken", "alive"),
        *("torque", "power", "action_rate", "acceleration", "saturated", "swing", "hanging"),
        *("level", "cable", "left_side", "vibration", "heat", "pushing", "near_limit"),
    )
    events = ("success", "energy", "falls")
    fitness = {"success": 1}
    fitness_reward = {"upright": 1}
    defaults = {
        "lifetime": {"episode": LONGEST, "steps": 40_000, "tests": 20},
        "learner": {"name": "tile-q", "tiles": 10, "alpha": 0.3, "gamma": 0.95, "lam": 0.6},
    }

    def reset(self, state: Any, random: Any) -> None:
        state.angle = random.uniform(-math.pi, math.pi)
        state.spin = random.uniform(-1, 1)
        state.level = 0

    def step(self, state: Any, action: int, terms: Any, events: Any, random: Any) -> bool:
        level = LEVELS[action]
        torque = self.motor * level
        acceleration = 15 * math.sin(state.angle) + torque + random.uniform(-self.wind, self.wind)
        state.spin += TICK * acceleration
        state.angle = (state.angle + TICK * state.spin + math.pi) % (2 * math.pi) - math.pi

        tilt = abs(state.angle)
        spin = abs(state.spin)
        height = (1 + math.cos(state.angle)) / 2
        broken: bool = spin > self.breaks_at
        terms.upright = tilt < UPRIGHT
        terms.height = height
        terms.tilt = tilt * tilt
        terms.tracking = 1 / (1 + 16 * tilt * tilt)
        terms.spin = spin * spin
        terms.top_spin = (tilt < 1) * spin
        terms.broken = broken
        terms.alive = 1
        terms.torque = (10 * torque) ** 2
        terms.power = abs(torque) * spin
        terms.action_rate = (level - state.level) ** 2
        terms.acceleration = (20 * acceleration) ** 2
        terms.saturated = abs(level) == 1
        terms.swing = (tilt > 2) * spin
        terms.hanging = tilt > 2.7 and spin < 1
        terms.level = 4 * height * (1 - height)
        terms.cable = tilt > 3
        terms.left_side = state.angle < 0
        terms.vibration = (7 * spin) % 1
        terms.heat = random.random()
        terms.pushing = torque * state.spin > 0
        terms.near_limit = spin > 0.85 * self.breaks_at
        state.level = level

        events.success = (tilt < UPRIGHT) / LONGEST
        events.energy = level * level
        events.falls = broken
        return broken

    def observe(self, state: Any) -> Any:
        return state.angle, state.spin
