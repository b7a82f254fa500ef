"""Rules that use all that rules can, and reach across the whole world."""

from optreward import Gene, Rules
from tests.ecology.worlds import FOODS


class Meddling(Rules):
    theft: float = 0.4

    channels = ("crowd", "trail")
    events = ("stole",)
    genes = {"greed": Gene(0.3, 0.2, 0.1), "thrift": Gene()}
    state = {"steps": int, "last": (float, 2)}
    world_state = {"trails": (float, 26, 19), "falls": int, "eldest": float}

    def sense(self, agent, world, random):
        return len(world.near(agent, 3)) / 10, world.state.trails[
            agent.x, agent.y
        ] + random.random()

    def on_act(self, agent, world, random):
        world.state.trails[agent.x, agent.y] += 0.01 * agent.action + agent.state.last[1]
        agent.state.steps += agent.moved
        agent.state.last[1] = 0.001 * agent.ate
        x, y = random.integers(-2, world.width + 2), random.integers(-2, world.height + 2)
        victim = world.agent_at(x, y)
        if victim is not None and victim is not agent and random.random() < agent.genes.greed:
            victim.energy -= 10 * self.theft
            victim.health -= self.theft
            agent.energy += 20
            agent.events.stole += self.theft
        if agent.state.steps % 9 == 8 and not world.has_carnivore(x, y + 1):
            agent.move_to(x, y)
        if world.has_corpse(x, y) or world.has_tree(x, y) or world.has_wall(x, y):
            agent.health += 0.1

    def wants_child(self, agent, world, random):
        return agent.energy > 7 + agent.genes.thrift + 0.1 * agent.children

    def on_birth(self, child, parent, world, random):
        child.energy += 0.01 * (child.generation + child.founder + parent.age + (child.mate < 0))
        if random.random() < 0.1:
            (child if child.parent % 2 else parent).die()

    def on_death(self, agent, world, random):
        world.state.falls += agent.cause == world.causes.rule
        for other in world.near(agent, 1):
            other.health -= 4
        world.put_food(agent.x + 1, agent.y, world.foods.poison)

    def each_step(self, world, random):
        x, y = random.integers(world.width), random.integers(world.height)
        if world.food_at(x, y) == world.foods.plant and world.is_free(y, x):
            world.put_food(y, x, world.remove_food(x, y))
        for agent in world.agents()[:1]:
            world.state.eldest = agent.id + agent.age / world.population + world.step


MEDDLED_WORLD = {
    "rules": Meddling,
    "rule_settings": {"theft": 0.5},
    "foods": FOODS,
    "evolved_rewards": ["stole"],
    "wound_reward": -1,
    "alarm_calls": True,
}
"""Rules are compiled for a world's genes and foods, so tests share this one."""
