"""A domain without chance, whose actions change nothing. So every learner walks the same path."""

from optreward import Domain, Machine, Outcome

STRIDES = 1, 3, 4, 2

FETCH = Machine([(0, 1, "p", 0.5), (0, 0, "!p", 0), (1, 2, "q", 1), (1, 1, "!q", 0)], 0, [2])
VISIT = Machine([(0, 1, "q", 2), (0, 0, "!q", 0)], 0, [1])
TOUCH = Machine([(0, 1, "p", 1), (0, 0, "!p", 0)], 0, [1])


class Scripted(Domain):
    """Each phase has a stride round a ring, and so episodes of another length and worth."""

    actions = tuple("abcdefghi")
    terms = ("coin", "stride")
    events = ("coin", "end")
    fitness = {"coin": 1.0, "end": 0.25}
    fitness_reward = {"coin": 1.0}
    defaults = {"lifetime": {"steps": 203, "episode": 6, "bins": 7}}

    def phases(self):
        return [0, 41, 100, 158]

    def starts(self, environment):
        return [0]

    def site(self, observation):
        return observation // 2

    def variables(self, state):
        return {"place": state}

    def step(self, environment, state, action, phase):
        reached = (state + STRIDES[phase]) % 11
        coins = int(reached % 3 == 1)
        ends = reached in (5, 10)
        yield Outcome(
            1.0,
            reached,
            ["coin"] * coins + ["end"] * ends,
            {"coin": coins, "stride": 1},
            labels={3: "p", 4: "p", 1: "q", 8: "q", 9: "q"}.get(reached, ""),
            terminal=ends,
        )
