"""Sutton's two links with a motor between them, with the numbers of Gymnasium's Acrobot-v1.

Each link has a mass, a length and a moment of inertia of 1, and its centre half-way along. The
shoulder's angle is 0 when it hangs down, and the elbow's when the links are in line.
"""

import math
from typing import Any

from optreward.simulators.interface import Simulator

GRAVITY = 9.8
TICK = 0.2
SHOULDER_SPIN = 4 * math.pi  # the most
ELBOW_SPIN = 9 * math.pi

Pose = tuple[float, float, float, float]  # two angles, and their rates


def rates(pose: Pose, torque: float) -> Pose:
    shoulder, elbow, shoulder_spin, elbow_spin = pose
    bend = math.sin(elbow) / 2
    reach = math.cos(elbow)
    inertia = 3.5 + reach
    coupling = 1.25 + reach / 2
    lower = GRAVITY / 2 * math.sin(shoulder + elbow)
    upper = lower + 1.5 * GRAVITY * math.sin(shoulder)
    upper -= bend * elbow_spin * (elbow_spin + 2 * shoulder_spin)
    bending = torque + coupling / inertia * upper - bend * shoulder_spin**2 - lower
    bending /= 1.25 - coupling**2 / inertia
    return shoulder_spin, elbow_spin, -(coupling * bending + upper) / inertia, bending


def moved(pose: Pose, rate: Pose, time: float) -> Pose:
    a, b, c, d = pose
    return a + time * rate[0], b + time * rate[1], c + time * rate[2], d + time * rate[3]


def wrapped(angle: float) -> float:
    return angle - 2 * math.pi * round(angle / (2 * math.pi))


def height_of_tip(shoulder: float, elbow: float) -> float:
    """Above the shoulder."""
    return -math.cos(shoulder) - math.cos(shoulder + elbow)


class Acrobot(Simulator):
    """Swing the tip of two hanging links above a line."""

    name: str = "acrobot"

    state = dict.fromkeys(("shoulder", "elbow", "shoulder_spin", "elbow_spin"), float)
    actions = ("back", "none", "forth")
    observations = {
        "shoulder_cosine": (-1, 1),
        "shoulder_sine": (-1, 1),
        "elbow_cosine": (-1, 1),
        "elbow_sine": (-1, 1),
        "shoulder_spin": (-SHOULDER_SPIN, SHOULDER_SPIN),
        "elbow_spin": (-ELBOW_SPIN, ELBOW_SPIN),
    }
    terms = ("own", "height", "speed", "effort")
    events = ("goal",)
    meanings = {
        "own": "the usual score of -1 for each step before the goal",
        "height": "the tip's height from 0 to 1",
        "speed": "the shoulder's speed from 0 to 1",
        "effort": "using the motor",
        "goal": "swinging the tip above the line",
        "shoulder": "the upper link's angle from hanging down",
        "elbow": "the angle between the links",
        "shoulder_spin": "the rate at which the shoulder turns",
        "elbow_spin": "the rate at which the elbow turns",
        "shoulder_cosine": "the cosine of the shoulder's angle",
        "shoulder_sine": "the sine of the shoulder's angle",
        "elbow_cosine": "the cosine of the elbow's angle",
        "elbow_sine": "the sine of the elbow's angle",
    }
    label_meanings = {"h": "the tip between the shoulder's height and the line", "g": "the goal"}
    defaults = {"lifetime": {"episode": 500}}

    def reset(self, state: Any, random: Any) -> None:
        state.shoulder = random.uniform(-0.1, 0.1)
        state.elbow = random.uniform(-0.1, 0.1)
        state.shoulder_spin = random.uniform(-0.1, 0.1)
        state.elbow_spin = random.uniform(-0.1, 0.1)

    def step(self, state: Any, action: int, terms: Any, events: Any, random: Any) -> bool:
        pose = state.shoulder, state.elbow, state.shoulder_spin, state.elbow_spin
        torque = action - 1
        first = rates(pose, torque)  # One step of the classic Runge-Kutta method.
        second = rates(moved(pose, first, TICK / 2), torque)
        third = rates(moved(pose, second, TICK / 2), torque)
        fourth = rates(moved(pose, third, TICK), torque)
        pose = moved(pose, moved(moved(moved(first, second, 2), third, 2), fourth, 1), TICK / 6)
        state.shoulder, state.elbow = wrapped(pose[0]), wrapped(pose[1])
        state.shoulder_spin = min(max(pose[2], -SHOULDER_SPIN), SHOULDER_SPIN)
        state.elbow_spin = min(max(pose[3], -ELBOW_SPIN), ELBOW_SPIN)

        tip = height_of_tip(state.shoulder, state.elbow)
        events.goal = tip > 1
        terms.own = 0 if tip > 1 else -1
        terms.height = (2 + tip) / 4
        terms.effort = abs(torque)
        terms.speed = abs(state.shoulder_spin) / SHOULDER_SPIN
        return tip > 1

    def observe(self, state: Any) -> Any:
        upper = math.cos(state.shoulder), math.sin(state.shoulder)
        lower = math.cos(state.elbow), math.sin(state.elbow)
        return (*upper, *lower, state.shoulder_spin, state.elbow_spin)

    def labels(self, state: Any) -> str:
        tip = height_of_tip(state.shoulder, state.elbow)
        if tip > 1:
            return "g"
        return "h" if tip > 0 else ""

    def draw(self, state: Any, sketch: Any) -> None:
        sketch.view(-2.2, -2.2, 2.2, 2.2)
        sketch.line([(-2.2, 1), (2.2, 1)], "green")
        x, y = math.sin(state.shoulder), -math.cos(state.shoulder)
        lower = state.shoulder + state.elbow
        sketch.line([(0, 0), (x, y), (x + math.sin(lower), y - math.cos(lower))], "orange", 8)
        sketch.disc(0, 0, 0.07)
        sketch.disc(x, y, 0.07)
