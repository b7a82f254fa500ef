"""A corridor with a coin to farm and a pit to fall in, where each reward's fault is known."""

from optreward import Domain, Grid, Outcome, Picture

COIN, PIT = 1, -1


class Corridor(Domain):
    """An agent walks to the far end of a corridor.

    This paragraph is not for reports.
    """

    length: int = 12

    actions = ("left", "right")
    terms = ("goal", "coin", "time", "forward", "pit")
    events = ("arrivals", "coins", "falls")
    fitness = {"arrivals": 1}
    fitness_reward = {"goal": 1}
    fitness_unit = "arrivals"
    defaults = {"lifetime": {"steps": 3000, "episode": 40}, "search": {"lifetimes": 30}}

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        moved = state + (1 if action == "right" else -1)
        for chance, cell in ((0.9, moved), (0.1, state)):
            goal, coin, pit = cell == self.length, cell == COIN != state, cell == PIT
            paid = {"goal": goal, "coin": coin, "time": 1, "forward": cell - state, "pit": pit}
            events = ["arrivals"] * goal + ["coins"] * coin + ["falls"] * pit
            yield Outcome(chance, cell, events, paid, terminal=goal or pit)

    def picture(self, environment):
        return Picture(Grid(self.length + 1, 1), {(COIN, 0): "coin", (self.length, 0): "goal"})

    def place(self, observation):
        return (observation, 0), ""


REWARDS = {
    "farmer": {"goal": 1, "coin": 0.5},
    "hasty": {"goal": 1, "time": -0.5},
    "sparse": {"goal": 1},
    "guided": {"goal": 1, "forward": 0.1, "time": -0.01},
}
