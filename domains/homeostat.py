"""An example of a domain with a variable for formulas, in which a weighted sum cannot do well."""

from collections.abc import Iterator

from optreward import Domain, Outcome

FERTILITY = 0.05  # the chance of a birth in a step, at an energy within 2 of the ideal
CHANGES = {"eat": 1, "fast": -1, "rest": 0}


class Homeostat(Domain):
    """An agent can breed only while its energy is near one level, and even then seldom does. It
    is too short-sighted to learn that from its offspring."""

    top: int = 60
    ideal: int = 23

    actions = tuple(CHANGES)
    terms = ("birth", "fullness", "time")
    events = ("births",)
    meanings = {
        "birth": "giving birth",
        "fullness": "its energy as a share of the most",
        "time": "every step",
        "births": "giving birth",
        "energy": "the agent's energy",
    }
    fitness = {"births": 1}
    fitness_reward = {"birth": 1}
    fitness_unit = "births"
    defaults = {"lifetime": {"steps": 4000, "episode": 40}, "learner": {"alpha": 0.5, "gamma": 0}}

    def starts(self, environment: None) -> range:
        return range(self.top + 1)

    def step(self, environment: None, energy: int, action: str, phase: int) -> Iterator[Outcome]:
        energy = min(max(energy + CHANGES[action], 0), self.top)
        chance = FERTILITY if abs(energy - self.ideal) <= 2 else 0
        paid = {"fullness": energy / self.top, "time": 1}
        yield Outcome(chance, energy, ["births"], paid | {"birth": 1})
        yield Outcome(1 - chance, energy, [], paid)

    def variables(self, energy: int) -> dict[str, float]:
        return {"energy": energy}
