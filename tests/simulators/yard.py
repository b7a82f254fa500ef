"""One small gridworld, written both as a tabular domain and as a simulator."""

import optreward

ROWS = (".k.p", "a..d", "x.k.")
"""The key, a pit, the door, a cell with two labels, and a way out that ends the episode."""
LETTERS = {".": "", "k": "k", "p": "p", "d": "d", "a": "ak", "x": "x"}
LABELS = tuple(LETTERS[cell] for row in ROWS for cell in row)
MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))
ACTIONS = ("up", "right", "down", "left")
START = 5
EXIT = 8


def moved(cell, action):
    x = min(max(cell % 4 + MOVES[action][0], 0), 3)
    y = min(max(cell // 4 + MOVES[action][1], 0), 2)
    return 4 * y + x


class ListedYard(optreward.Domain):
    actions = ACTIONS
    events = ("bump",)

    def starts(self, environment):
        return [START]

    def step(self, environment, state, action, phase):
        cell = moved(state, ACTIONS.index(action))
        events = ["bump"] if cell == state else []
        yield optreward.Outcome(1, cell, events, labels=LABELS[cell], terminal=cell == EXIT)


class SteppedYard(optreward.Simulator):
    state = {"cell": int}
    actions = ACTIONS
    observations = {"x": (0, 3), "y": (0, 2)}
    terms = ("own", "east")
    events = ("bump",)
    label_meanings = {"a": "an alcove", "k": "a key", "p": "a pit", "d": "a door", "x": "the exit"}
    defaults = {"lifetime": {"episode": 20, "steps": 2000}, "learner": {"name": "tile-q"}}

    def reset(self, state, random):
        state.cell = START

    def step(self, state, action, terms, events, random):
        cell = moved(state.cell, action)
        events.bump = cell == state.cell
        terms.east = cell % 4
        state.cell = cell
        return cell == EXIT

    def observe(self, state):
        return state.cell % 4, state.cell // 4

    def labels(self, state):
        return LABELS[state.cell]


ERRAND = optreward.Machine(
    [(0, 0, "!k&!p", 0), (0, 1, "k", 0), (1, 1, "!d&!p", -0.01), (1, 2, "d", 1)], terminal=[2]
)
TOUR = optreward.Machine(
    [(3, 5, "a&k|d", 0.25), (3, 3, "True", 0), (5, 7, "p", 2), (5, 3, "x", 0), (5, 5, "!p", 0)],
    initial=3,
    terminal=[7],
)
TASKS = [ERRAND, TOUR]
HASTY = [
    optreward.Machine([(0, 1, "k", 0.5), (0, 0, "!d", -0.1)], terminal=[1]),
    optreward.Machine([(0, 1, "d", 1), (0, 0, "True", 0), (1, 0, "k", 3), (1, 1, "!p&!d", 0.5)]),
]
"""Machines for the agent, which often end before the tasks do."""
