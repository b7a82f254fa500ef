"""Rules for the ecology: an agent that has just eaten may feed a hungrier relative nearby."""

from typing import Any

from optreward import Gene, Rules


class Sharing(Rules):
    gift: float = 2  # the energy that the giver loses
    benefit: float = 1.5  # the energy that arrives, for each unit given
    reach: int = 2

    genes = {"generosity": Gene(mean=0.5, sd=0.2)}
    events = ("gave", "received")
    meanings = {
        "generosity": "the chance that it shares a meal",
        "gave": "giving energy to a relative",
        "received": "getting energy from a relative",
    }
    world_state = {"gifts": int}

    def are_kin(self, agent: Any, other: Any) -> Any:
        siblings = agent.parent == other.parent and agent.generation > 0
        return siblings or agent.parent == other.id or other.parent == agent.id

    def on_act(self, agent: Any, world: Any, random: Any) -> None:
        if not agent.ate or random.random() >= agent.genes.generosity:
            return
        for other in world.near(agent, self.reach):
            if self.are_kin(agent, other) and other.energy < agent.energy - self.gift:
                agent.energy -= self.gift
                other.energy += self.gift * self.benefit
                agent.events.gave += 1
                other.events.received += 1
                world.state.gifts += 1
                return
