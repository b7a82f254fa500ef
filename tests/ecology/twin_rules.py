"""What a user's rules see of the twin, and when the twin runs them."""

from types import SimpleNamespace

import numpy as np

from optreward import Rules
from optreward.compiler.random_stream import Random
from tests.ecology.twin_minds import draw

SLOTS = {"sense": 5, "on_act": 6, "wants_child": 7, "on_death": 8, "on_birth": 9, "each_step": 11}
CAUSES = ["starved", "wall", "agent", "carnivore", "tree", "rule"]


def blank(fields):
    kinds = {name: kind if isinstance(kind, tuple) else (kind,) for name, kind in fields.items()}
    return SimpleNamespace(
        **{
            name: np.zeros(shape, kind) if shape else kind()
            for name, (kind, *shape) in kinds.items()
        }
    )


def numbered(names):
    return SimpleNamespace(**{name: number for number, name in enumerate(names, 1)})


class TwinAgentView:
    def __init__(self, world, creature, rules):
        self.world, self.creature, self.wounds, self.doomed, self.mourned = (
            world,
            creature,
            0,
            False,
            False,
        )
        self.id = creature.id
        self.parent, self.mate = (
            each.id if each else -1 for each in (creature.parent, creature.mate)
        )
        elder = creature.parent and creature.parent.view
        self.founder, self.generation = (
            (elder.founder, elder.generation + 1) if elder else (creature.id, 0)
        )
        self.genes = SimpleNamespace(
            **{name: float(value) for name, value in creature.genome.items()}
        )
        self.state, self.events = blank(rules.state), blank(dict.fromkeys(rules.events, float))

    x = property(lambda self: self.creature.cell[0])
    y = property(lambda self: self.creature.cell[1])
    age = property(lambda self: self.world.step - self.creature.born)
    action = property(lambda self: self.creature.action)
    moved = property(lambda self: self.creature.moved)
    ate = property(lambda self: vars(self.world.foods).get(self.creature.ate, 0))
    cause = property(lambda self: vars(self.world.causes).get(self.creature.cause, 0))
    energy = property(lambda self: self.creature.energy, lambda self, to: self.set("energy", to))
    health = property(lambda self: self.creature.health, lambda self, to: self.set("health", to))

    @property
    def children(self):
        return sum(each.parent is self.creature for each in self.world.twin.everyone["agent"])

    @property
    def alive(self):
        return self.creature.died is None and not (
            self.doomed and min(self.energy, self.health) <= 0
        )

    def set(self, name, value):
        e = self.world.twin.e
        self.wounds += name == "health" and value < self.health
        self.doomed |= value <= 0
        setattr(
            self.creature,
            name,
            min(value, e.agent_health if name == "health" else e.agent_most_energy),
        )

    def die(self):
        self.creature.health, self.doomed = 0, True

    def move_to(self, x, y):
        if can := self.alive and self.world.kinds(x, y) <= {"tree"}:
            self.world.twin.move(self.creature, (x, y))
        return can


class TwinWorldView:
    def __init__(self, twin, rules):
        self.twin, self.rules, self.state = twin, rules, blank(rules.world_state)
        self.width, self.height = twin.e.width, twin.e.height
        self.foods, self.causes = numbered(twin.foods), numbered([*CAUSES, *twin.foods])

    step = property(lambda self: self.twin.step)
    population = property(lambda self: len(self.twin.alive("agent")))

    def view(self, creature):
        if not hasattr(creature, "view"):
            if creature.parent:
                self.view(creature.parent)
            creature.view = TwinAgentView(self, creature, self.rules)
        return creature.view

    def kinds(self, x, y):
        inside = 0 <= x < self.width and 0 <= y < self.height
        return self.twin.kinds((x, y)) if inside else {"wall"}

    def __getattr__(self, name):
        return lambda x, y: name.removeprefix("has_") in self.kinds(x, y)

    def is_free(self, x, y):
        return not self.kinds(x, y)

    def food_at(self, x, y):
        return vars(self.foods).get(self.twin.plants.get((x, y)), 0)

    def put_food(self, x, y, food):
        if free := self.is_free(x, y):
            self.twin.plants[x, y] = list(self.twin.foods)[food - 1]
        return free

    def remove_food(self, x, y):
        return vars(self.foods).get(self.twin.plants.pop((x, y), None), 0)

    def agent_at(self, x, y):
        return next((each for each in self.agents() if (each.x, each.y) == (x, y)), None)

    def agents(self):
        return [each for each in map(self.view, self.twin.alive("agent")) if each.alive]

    def near(self, agent, distance):
        others = (each for each in self.agents() if each is not agent)
        close = (o for o in others if max(abs(o.x - agent.x), abs(o.y - agent.y)) <= distance)
        return sorted(close, key=lambda other: (other.y, other.x))


class Ruling:
    def __init__(self, twin, rules):
        self.twin, self.rules = twin, rules or Rules()
        self.world = TwinWorldView(twin, self.rules)

    def defines(self, method):
        return getattr(type(self.rules), method) is not getattr(Rules, method)

    def call(self, method, key, *views):
        random = Random(np.array([draw(key, self.twin.step, SLOTS[method])], np.uint64))
        return getattr(self.rules, method)(*views, self.world, random)

    def bury(self):
        dying = [each for each in self.twin.alive("agent") if not self.world.view(each).alive]
        for each in dying:
            self.twin.die(each, "rule")
        for each in self.world.agents():
            each.doomed = False
        return dying

    def for_each(self, method, agents):
        if not self.defines(method):
            return None
        views = (view for view in map(self.world.view, agents) if view.alive)
        given = {view.id: self.call(method, view.creature.key, view) for view in views}
        self.bury()
        return given

    def sense(self):
        sensed = self.for_each("sense", self.twin.alive("agent"))
        for agent in self.world.agents():
            if sensed:
                agent.creature.senses = dict(
                    zip(self.rules.channels, np.ravel(sensed[agent.id]), strict=True)
                )
            for event, amount in {"wound": agent.wounds, **vars(agent.events)}.items():
                self.twin.pay(agent.creature, event, amount)
            agent.wounds, agent.events = 0, blank(dict.fromkeys(self.rules.events, float))

    def mourn(self):
        while self.defines("on_death"):
            for agent in map(self.world.view, self.twin.everyone["agent"]):
                if agent.creature.died and not agent.mourned:
                    agent.mourned = True
                    self.call("on_death", agent.creature.key, agent)
            if not self.bury():
                break

    def welcome(self, children):
        for child in children:
            self.call("on_birth", child.key, self.world.view(child), self.world.view(child.parent))
        self.bury()

    def each_step(self):
        self.call("each_step", self.twin.key)
        self.bury()
