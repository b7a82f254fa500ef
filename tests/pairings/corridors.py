"""One corridor without chance, written as each kind of domain."""

import gymnasium

from optreward import Domain, Machine, Outcome, Simulator

ACTIONS = ("left", "right", "wait", "leap")
MOVES = (-1, 1, 0, 2)
LAST = 4
START = 2
EPISODE = 10

ERRAND = Machine([(0, 0, "!a", 0), (0, 1, "a", 0.25), (1, 1, "!g", 0), (1, 2, "g", 1)], 0, [2])
"""Go to the left end, and then to the right one."""


def moved(position, action):
    return min(max(position + MOVES[action], 0), LAST)


class Tabular(Domain):
    actions = ACTIONS
    terms = ("goal", "rightward")
    events = ("arrival",)
    fitness = {"arrival": 1}
    fitness_reward = {"goal": 1}

    def starts(self, environment):
        return {START: 1}

    def step(self, environment, state, action, phase):
        reached = moved(state, ACTIONS.index(action))
        terms = {"goal": float(reached == LAST), "rightward": float(reached > state)}
        events = ["arrival"] if reached == LAST else []
        yield Outcome(1, reached, events, terms, labels={0: "a", LAST: "g"}.get(reached, ""))


class Simulated(Simulator):
    state = {"position": int}
    actions = ACTIONS
    observations = {"position": (0, LAST)}
    terms = ("goal", "rightward")
    fitness = {"goal": 1}

    def reset(self, state, random):
        state.position = START

    def step(self, state, action, terms, events, random):
        reached = moved(state.position, action)
        terms.goal = reached == LAST
        terms.rightward = reached > state.position
        state.position = reached

    def observe(self, state):
        return state.position

    def labels(self, state):
        if state.position == 0:
            return "a"
        return "g" if state.position == LAST else ""


class Stepped(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(LAST + 1)
    action_space = gymnasium.spaces.Discrete(len(ACTIONS))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = START
        return self.position, {}

    def step(self, action):
        left = self.position
        self.position = moved(left, action)
        goal = float(self.position == LAST)
        info = {"goal": goal, "rightward": float(self.position > left), "end": self.position == 0}
        return self.position, goal, False, False, info


if "Corridor-v0" not in gymnasium.registry:
    gymnasium.register("Corridor-v0", Stepped, max_episode_steps=EPISODE)

DOMAINS = {
    "tabular": {"name": Tabular},
    "simulator": {"name": Simulated},
    "gymnasium": {
        "name": "gymnasium:Corridor-v0",
        "term_names": ["goal", "rightward"],
    },
}
