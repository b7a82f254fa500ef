"""Domains whose best reward is easily missed, and whose means are known."""

from optreward import Domain, Outcome


class Lottery(Domain):
    """Practise, then once take a coin or a ticket that is worth three on average."""

    actions = ("coin", "ticket")
    terms = ("coin", "ticket", "idle")
    events = ("coin", "prize")
    fitness = {"coin": 1, "prize": 300}
    fitness_reward = {"coin": 1}
    defaults = {"lifetime": {"steps": 60}, "learner": {"gamma": 0, "q_init": 2, "alpha": 0.5}}

    def phases(self):
        return [0, 59]

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        chance = phase * (1 if action == "coin" else 0.01)
        yield Outcome(chance, 0, ["coin" if action == "coin" else "prize"], action)
        yield Outcome(1 - chance, 0, term=action)


class Goldmine(Domain):
    """Digging earns nothing, but in one environment, where it earns far more than farming."""

    actions = terms = ("farm", "dig")
    events = ("crop", "gold")
    fitness = {"crop": 1, "gold": 4000}
    fitness_reward = {"farm": 1}
    defaults = {"lifetime": {"steps": 60}, "learner": {"gamma": 0, "q_init": 2, "alpha": 0.5}}

    farms: int = 70
    mine: float = 0.1

    def all_environments(self):
        return {**dict.fromkeys(range(self.farms), 1), "mine": self.mine}

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        earned = {("farm", False): ["crop"], ("dig", True): ["gold"]}
        yield Outcome(1, 0, earned.get((action, environment == "mine"), []), action)
