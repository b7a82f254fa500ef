"""Barto, Sutton and Anderson's pole on a cart, with the numbers of Gymnasium's CartPole-v1."""

import math
from typing import Any

from pydantic import Field

from optreward.simulators.interface import Simulator

# In SI units.
GRAVITY = 9.8
CART_MASS = 1.0
POLE_MASS = 0.1
FORCE = 10.0
TICK = 0.02
TRACK_END = 2.4
ASIDE = 0.5
MOST_TILT = math.radians(12)


class CartPole(Simulator):
    """Balance a pole by pushing its cart left or right."""

    name: str = "cart-pole"
    length: float = Field(0.5, gt=0, description="Half the length of the pole, in metres.")
    length_spread: float = Field(
        0, ge=0, lt=1, description="Each lifetime draws its length from within this share of that."
    )

    state = dict.fromkeys(("position", "velocity", "angle", "spin", "length"), float)
    actions = ("left", "right")
    observations = {
        "position": (-TRACK_END, TRACK_END),
        "velocity": (-3, 3),
        "angle": (-MOST_TILT, MOST_TILT),
        "spin": (-3.5, 3.5),
    }
    terms = ("own", "angle", "distance", "fall")
    events = ("fall",)
    meanings = {
        "own": "the usual score of 1 for each step",
        "angle": "the pole's tilt as a share of the most",
        "distance": "the cart's distance from the centre as a share of the most",
        "fall": "dropping the pole or leaving the track",
        "position": "the cart's place on the track",
        "velocity": "the cart's velocity to the right",
        "spin": "the rate at which the pole turns",
        "length": "half the length of the pole",
    }
    label_meanings = {"f": "a fall", "l": "well left of the centre", "r": "well right of it"}
    defaults = {"lifetime": {"episode": 500}}

    def draw_environment(self, state: Any, random: Any) -> None:
        state.length = self.length * (1 + self.length_spread * random.uniform(-1, 1))

    def reset(self, state: Any, random: Any) -> None:
        state.position = random.uniform(-0.05, 0.05)
        state.velocity = random.uniform(-0.05, 0.05)
        state.angle = random.uniform(-0.05, 0.05)
        state.spin = random.uniform(-0.05, 0.05)

    def step(self, state: Any, action: int, terms: Any, events: Any, random: Any) -> bool:
        sine, cosine = math.sin(state.angle), math.cos(state.angle)
        mass = CART_MASS + POLE_MASS
        moment = POLE_MASS * state.length
        push = ((FORCE if action == 1 else -FORCE) + moment * state.spin**2 * sine) / mass
        inertia = state.length * (4 / 3 - POLE_MASS * cosine**2 / mass)
        turning = (GRAVITY * sine - cosine * push) / inertia
        state.position += TICK * state.velocity
        state.velocity += TICK * (push - moment * turning * cosine / mass)
        state.angle += TICK * state.spin
        state.spin += TICK * turning

        fallen: bool = abs(state.position) > TRACK_END or abs(state.angle) > MOST_TILT
        terms.own = 1
        terms.angle = abs(state.angle) / MOST_TILT
        terms.distance = abs(state.position) / TRACK_END
        terms.fall = events.fall = fallen
        return fallen

    def observe(self, state: Any) -> Any:
        return state.position, state.velocity, state.angle, state.spin

    def labels(self, state: Any) -> str:
        if abs(state.position) > TRACK_END or abs(state.angle) > MOST_TILT:
            return "f"
        if abs(state.position) > ASIDE:
            return "l" if state.position < 0 else "r"
        return ""

    def draw(self, state: Any, sketch: Any) -> None:
        sketch.view(-3, -0.6, 3, 2)
        sketch.line([(-TRACK_END, 0), (TRACK_END, 0)], "grey")
        sketch.box(state.position - 0.25, -0.15, 0.5, 0.3)
        reach = 2 * state.length
        tip = state.position + reach * math.sin(state.angle), reach * math.cos(state.angle)
        sketch.line([(state.position, 0), tip], "orange", 5)
