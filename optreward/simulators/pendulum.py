"""A pendulum with a weak motor, with the numbers of Gymnasium's Pendulum-v1. Angle 0 is upright."""

import math
from typing import Any

from optreward.simulators.interface import Simulator

# Its mass and its length are 1.
GRAVITY = 10.0
TICK = 0.05
TOP_SPIN = 8.0
MOST_TORQUE = 2.0
NEARLY = 0.95  # the cosine of about 18 degrees


class Pendulum(Simulator):
    """Swing a pendulum up and hold it there, with a continuous torque."""

    name: str = "pendulum"

    state = {"angle": float, "spin": float}
    actions = {"torque": (-MOST_TORQUE, MOST_TORQUE)}
    observations = {"cosine": (-1, 1), "sine": (-1, 1), "spin": (-TOP_SPIN, TOP_SPIN)}
    terms = ("own", "height", "speed", "effort")
    meanings = {
        "own": "the usual score, which fines tilt, speed and torque",
        "height": "the tip's height from 0 to 1",
        "speed": "its speed as a share of the most",
        "effort": "the square of the torque as a share of the most",
        "angle": "its angle from upright",
        "spin": "the rate at which it turns",
        "cosine": "the cosine of its angle",
        "sine": "the sine of its angle",
    }
    label_meanings = {"u": "nearly upright", "d": "hanging nearly straight down"}
    defaults = {
        "lifetime": {"episode": 200},
        "learner": {"learning_rate": 1e-3, "gamma": 0.9, "n_epochs": 10},
    }

    def reset(self, state: Any, random: Any) -> None:
        state.angle = random.uniform(-math.pi, math.pi)
        state.spin = random.uniform(-1, 1)

    def step(self, state: Any, action: Any, terms: Any, events: Any, random: Any) -> None:
        torque = action[0]
        tilt = (state.angle + math.pi) % (2 * math.pi) - math.pi
        terms.own = -(tilt**2 + 0.1 * state.spin**2 + 0.001 * torque**2)
        spin = state.spin + TICK * (1.5 * GRAVITY * math.sin(state.angle) + 3 * torque)
        state.spin = min(max(spin, -TOP_SPIN), TOP_SPIN)
        state.angle += TICK * state.spin
        terms.height = (1 + math.cos(state.angle)) / 2
        terms.speed = abs(state.spin) / TOP_SPIN
        terms.effort = (torque / MOST_TORQUE) ** 2

    def observe(self, state: Any) -> Any:
        return math.cos(state.angle), math.sin(state.angle), state.spin

    def labels(self, state: Any) -> str:
        if math.cos(state.angle) > NEARLY:
            return "u"
        if math.cos(state.angle) < -NEARLY:
            return "d"
        return ""

    def draw(self, state: Any, sketch: Any) -> None:
        sketch.view(-1.2, -1.2, 1.2, 1.2)
        sketch.line([(0, 0), (-math.sin(state.angle), math.cos(state.angle))], "orange", 12)
        sketch.disc(0, 0, 0.04)
