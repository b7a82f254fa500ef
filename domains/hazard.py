"""Rules for the ecology: births and deaths come by chance, at rates that energy and age set.

Kanagawa and Doya (2024) evolve rewards in such a world. The curves here are chosen for our grid.
"""

import math
from typing import Any

from optreward import Rules


def happens(most: float, excess: float, random: Any) -> Any:
    """With a chance that rises to `most` along a logistic curve, which is seldom worked out."""
    draw = random.random()
    return draw < most and draw < most / (1 + math.exp(-excess))


class Hazard(Rules):
    birth_rate: float = 0.2  # the chance of a child in one step, with plenty of energy
    fertile_at: float = 18  # the energy at which the chance is half of that
    hunger_rate: float = 0.01  # the chance of death in one step, with no energy
    hungry_at: float = 2  # the energy at which the chance is half of that
    ageing: float = 1e-4  # the chance of death from age in a newborn's step
    life_scale: float = 300  # the steps in which that chance grows by a factor of e

    def wants_child(self, agent: Any, world: Any, random: Any) -> Any:
        return happens(self.birth_rate, agent.energy - self.fertile_at, random)

    def on_act(self, agent: Any, world: Any, random: Any) -> None:
        starves = happens(self.hunger_rate, self.hungry_at - agent.energy, random)
        if starves or random.random() < self.ageing * math.exp(agent.age / self.life_scale):
            agent.die()
