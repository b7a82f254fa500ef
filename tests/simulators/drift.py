"""Small simulators with chance in every method, and episodes that end in both ways."""

import math

import numpy as np

import optreward


class Drift(optreward.Simulator):
    noise: float = 0.1

    state = {"place": (float, 2), "wind": float, "age": int}
    actions = ("west", "stay", "east", "north", "south")
    observations = {"x": (-1, 1), "y": (-1, 1), "age": (0, 1)}
    terms = ("own", "east")
    events = ("fall",)
    defaults = {"lifetime": {"episode": 7, "steps": 300}}

    def draw_environment(self, state, random):
        state.wind = random.uniform(-0.1, 0.1)

    def reset(self, state, random):
        state.place[0], state.place[1], state.age = random.normal(0, 0.3), random.random() - 0.5, 0

    def push(self, action):
        return (action - 1.0) * (action < 3), (action == 3) - 1.0 * (action == 4)

    def step(self, state, action, terms, events, random):
        east, north = self.push(action)
        state.place += np.array(
            [0.3 * east + state.wind, 0.3 * north + random.normal() * self.noise]
        )
        state.age += 1
        terms.own, terms.east = math.cos(3 * state.place[1]), state.place[0]
        if np.abs(state.place).max() > 1:
            events.fall = 1
            return True

    def observe(self, state):
        return state.place, state.age / 7


class Glide(Drift):
    actions = {"east": (-1, 1), "north": (-0.5, 2)}

    def push(self, action):
        return action[0], action[1]
