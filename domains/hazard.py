"""Rules for the ecology: births and deaths come by chance, at rates that energy and age set.

The curves have the shapes that Kanagawa and Doya (2024) use. The numbers are for this grid.
"""

import math
from typing import Any

from optreward import Rules


class Hazard(Rules):
    birth_rate: float = 0.05  # the chance of a child in one step, with plenty of energy
    fertile_at: float = 20  # the energy at which the chance is half of that
    hunger_rate: float = 0.01  # the chance of death in one step, with no energy
    hungry_at: float = 2  # the energy at which the chance is half of that
    ageing: float = 1e-4  # the chance of death from age in a newborn's step
    doubling: float = 200  # the steps in which that chance doubles

    def wants_child(self, agent: Any, world: Any, random: Any) -> Any:
        return random.random() < self.birth_rate / (1 + math.exp(self.fertile_at - agent.energy))

    def on_act(self, agent: Any, world: Any, random: Any) -> None:
        hunger = self.hunger_rate / (1 + math.exp(agent.energy - self.hungry_at))
        age = self.ageing * math.exp(math.log(2) * agent.age / self.doubling)
        if random.random() < hunger + age:
            agent.die()
