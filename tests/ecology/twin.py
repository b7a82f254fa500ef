"""The ecology in plain Python: sets, dictionaries and objects, one rule after another."""

import math
from types import SimpleNamespace

import numpy as np

from tests.ecology import twin_minds as minds
from tests.ecology.twin_minds import F, below, draw, fraction, normal
from tests.ecology.twin_rules import Ruling

MOVES = [(0, -1), (0, 1), (1, 0), (-1, 0)]
SPECIES = ["agent", "carnivore"]
SITES, PLANTS, TREE_DEATHS, TREES, MORE_PLANTS, MORE_TREES, ARRIVAL, ORDER, _, KEYS = range(10)


def toward(cell, direction, distance=1):
    x, y = cell
    across, down = MOVES[direction]
    return x + across * distance, y + down * distance


def gaps(cell, other):
    return abs(cell[0] - other[0]), abs(cell[1] - other[1])


class Twin:
    def __init__(self, e, strategy, learner, rates, key, pool=None, rules=None):
        self.e, self.strategy, self.learner, self.key = e, strategy, learner, key
        self.rates = {name: F(value) for name, value in rates.items()}
        self.inputs = ["bias", "in_tree", "health_norm", "energy_norm", *e.vision]
        if e.alarm_calls:
            self.inputs.append("alarm_signal")
        self.foods = e.all_foods
        self.fixed_rewards = e.fixed_rewards
        self.gene_laws = e.added.genes
        self.ruling = Ruling(self, rules)
        self.outputs = ["high", "low"] if learner == "crbp" else "NSEW"
        self.inputs += e.extra_channels
        prefixes = ["", *(f"action_{output}_" for output in self.outputs)]
        genes = [prefix + name for prefix in prefixes for name in self.inputs] + e.extra_genes
        if e.alarm_calls:
            genes.append("call")
        self.genes = {gene: minds.gene_number(gene) for gene in genes}
        self.step, self.creatures, self.corpses = 0, {}, {}
        self.everyone = {species: [] for species in SPECIES}
        self.full_steps = 0

        self.interior = [(x, y) for y in range(1, e.height - 1) for x in range(1, e.width - 1)]
        lots = {cell: draw(draw(key, 0, SITES), n, 0) for n, cell in enumerate(self.interior)}
        sites = iter(sorted(lots, key=lots.get))
        self.walls = {(x, y) for x in range(e.width) for y in range(e.height)} - set(lots)
        self.walls |= {next(sites) for _ in range(round(e.walls * len(lots)))}
        self.plants = {}
        self.trees = {next(sites) for _ in range(e.trees)}
        for _ in range(e.agents):
            self.add("agent", next(sites), given=e.given_weights, pool=pool)
        for _ in range(e.carnivores):
            self.add("carnivore", next(sites))
        for name, food in self.foods.items():
            self.plants |= {next(sites): name for _ in range(food.start)}

    def trait(self, creature, name):
        return getattr(self.e, f"{creature.species}_{name}")

    def alive(self, species):
        return [each for each in self.everyone[species] if each.died is None]

    def kinds(self, cell):
        found = set()
        if cell in self.walls:
            found.add("wall")
        if cell in self.trees:
            found.add("tree")
        if cell in self.plants:
            found.add("plant")
        if cell in self.corpses:
            found.add("corpse")
        if cell in self.creatures:
            found.add(self.creatures[cell].species)
        return found

    def add(self, species, cell, parent=None, mate=None, given={}, pool=None):  # noqa: B006
        new = SimpleNamespace(species=species, cell=cell, parent=parent, mate=mate, born=self.step)
        new.id = len(self.everyone[species])
        new.key = draw(draw(self.key, 0, KEYS + SPECIES.index(species)), new.id, 0)
        new.energy, new.health = self.trait(new, "birth_energy"), self.trait(new, "health")
        new.died, new.cause, new.owed, new.calls_until, new.mind = None, None, F(0), 0, None
        new.genome, new.from_mate = {}, set()
        new.action, new.moved, new.ate, new.senses = 0, False, None, {}
        if species == "agent" or self.e.adaptive_carnivores:
            for gene, number in self.genes.items():
                new.genome[gene] = self.gene(new, gene, number)
            new.genome |= pool[new.key % len(pool)] if pool else {}
            new.genome |= {gene: F(weight) for gene, weight in given.items()}
            new.mind = minds.TwinMind(new.genome, self.inputs, self.outputs)
        self.everyone[species].append(new)
        self.creatures[cell] = new

    def gene(self, new, gene, number):
        bits = draw(new.key, number, minds.HEREDITY)
        mean, sd, mutation_sd = self.gene_laws.get(gene, (0, None, None))
        if new.parent is None:
            return F(mean + (self.e.founder_sd if sd is None else sd) * normal(bits))
        if new.mate and fraction(bits) < self.e.crossover:
            new.from_mate.add(gene)
        value = (new.mate if gene in new.from_mate else new.parent).genome[gene]
        if self.strategy in ("ERL", "E") and fraction(bits >> 32) < self.e.mutation:
            size = minds.student(draw(new.key, number, minds.MUTATION), self.e.mutation_df)
            value += F((self.e.mutation_sd if mutation_sd is None else mutation_sd) * size)
        return value

    def advance(self):
        self.step += 1
        if self.e.alarm_calls:
            self.call()
        self.ruling.sense()
        for creature in self.shuffled("agent"):
            self.agent_acts(creature)
        self.ruling.for_each("on_act", list(self.shuffled("agent")))
        for creature in self.shuffled("carnivore"):
            self.carnivore_acts(creature)
        wishes = self.ruling.for_each("wants_child", self.alive("agent"))
        self.ruling.mourn()
        for species in SPECIES:
            for creature in self.alive(species):
                self.breed(creature, wishes if species == "agent" else None)
        self.ruling.welcome([each for each in self.alive("agent") if each.born == self.step])
        self.grow()
        self.ruling.each_step()
        self.ruling.mourn()
        for creature in self.creatures.values():
            healed = creature.health + self.trait(creature, "healing")
            creature.health = min(healed, self.trait(creature, "health"))
        free = self.free_cells(draw(self.key, self.step, ARRIVAL), 1)
        self.full_steps += not free
        due = self.e.carnivore_every and self.step % self.e.carnivore_every == 0
        due = due and (self.e.carnivores_until is None or self.step <= self.e.carnivores_until)
        if free and due and len(self.alive("carnivore")) < self.e.carnivore_limit:
            self.add("carnivore", free[0])

    def call(self):
        for agent in self.alive("agent"):
            distances = (max(gaps(each.cell, agent.cell)) for each in self.alive("carnivore"))
            near = any(distance <= self.e.alarm_distance for distance in distances)
            chance_draw = fraction(draw(agent.key, self.step, minds.CALL))
            if near and chance_draw < float(minds.sigmoid(agent.genome["call"])):
                agent.calls_until = self.step + self.e.alarm_steps

    def is_calling(self, cell):
        return cell in self.creatures and self.step < self.creatures[cell].calls_until

    def shuffled(self, species):
        key, order = draw(self.key, self.step, ORDER + SPECIES.index(species)), []
        for each in self.everyone[species]:
            if each.died in (None, self.step):
                other = below(draw(key, len(order), 0), len(order) + 1)
                order.append(each)
                order[other], order[-1] = order[-1], order[other]
        return (each for each in order if each.died is None)

    def think(self, creature):
        if self.strategy == "B":
            return below(draw(creature.key, self.step, minds.ACTION), 4)
        seen, sight, nearness = dict.fromkeys(self.inputs, 0), self.trait(creature, "sight"), {}
        for direction, name in enumerate("NSEW"):
            for distance in range(1, sight + 1):
                cell = toward(creature.cell, direction, distance)
                if kinds := self.kinds(cell):
                    signal = 1 - (1 - self.e.far_signal) * (distance - 1) / max(sight - 1, 1)
                    if cell in self.plants:
                        kinds = kinds - {"plant"} | {self.foods[self.plants[cell]].look}
                    seen |= {f"visual_{name}{k}": signal for k in ["", *(f"_{k}" for k in kinds)]}
                    nearness |= {kind: max(nearness.get(kind, 0), signal) for kind in kinds}
                    if self.is_calling(cell):
                        seen["alarm_signal"] = max(seen["alarm_signal"], signal)
                    break
        seen["bias"], seen["in_tree"] = 1, creature.cell in self.trees
        seen["health_norm"] = creature.health * (1 / self.trait(creature, "health"))
        seen["energy_norm"] = creature.energy * (1 / self.trait(creature, "most_energy"))
        seen |= creature.senses
        inputs, mind = np.array([seen[name] for name in self.inputs], F), creature.mind
        self.pay(creature, "nearness", nearness.get("plant", 0))
        for species in SPECIES:
            self.pay(creature, f"{species}_nearness", nearness.get(species, 0))
        reward, creature.owed = creature.owed, F(0)
        if mind.before is not None and (self.e.evaluation or creature.species == "carnivore"):
            reward += minds.dots(mind.evaluation[None], inputs - mind.before)[0]
        learns = self.strategy in ("ERL", "L")
        return mind.decide(
            self.learner, self.rates, learns, inputs, reward, creature.key, self.step
        )

    def pay(self, creature, event, amount=1):
        if creature.species == "agent":
            reward = F(self.fixed_rewards.get(event, 0))
            creature.owed += (reward + creature.genome.get(f"{event}_reward", F(0))) * F(amount)

    def agent_acts(self, agent):
        agent.action, agent.ate = self.think(agent), None
        start, target = agent.cell, toward(agent.cell, agent.action)
        if target in self.walls:
            self.wound(agent, self.e.wall_damage, "wall")
        elif target in self.trees:
            if target not in self.creatures:
                self.move(agent, target)
        elif target in self.creatures:
            self.wound(self.creatures[target], self.e.agent_damage, "agent")
        elif target in self.corpses:
            self.eat(agent, self.take(target, self.e.agent_bite))
        else:
            if target in self.plants:
                agent.ate = self.plants.pop(target)
                self.eat(agent, self.foods[agent.ate].energy)
                self.pay(agent, agent.ate)
            self.move(agent, target)
        agent.moved = agent.cell != start
        self.pay(agent, "move", agent.moved)
        if agent.ate and self.foods[agent.ate].harm:
            self.wound(agent, self.foods[agent.ate].harm, agent.ate)
        self.upkeep(agent, agent.cell != start)

    def hunt(self, carnivore):
        scores = {}
        for direction in range(4):
            for distance in range(1, self.e.carnivore_sight + 1):
                cell = toward(carnivore.cell, direction, distance)
                if "agent" in self.kinds(cell) or self.corpses.get(cell, "-")[0] == "agent":
                    lure = self.e.alarm_lure if self.is_calling(cell) else 1
                    score = (1 - (distance - 1) / self.e.alarm_fade) * lure
                    scores[direction] = max(scores.get(direction, score), score)
                if cell in self.walls or cell in self.trees:
                    break
        if scores:
            return max(scores, key=scores.get)
        ways = [way for way in range(4) if toward(carnivore.cell, way) not in self.walls] or [0]
        return ways[below(draw(carnivore.key, self.step, minds.ACTION), len(ways))]

    def carnivore_acts(self, carnivore):
        direction = self.think(carnivore) if carnivore.mind else self.hunt(carnivore)
        start, target = carnivore.cell, toward(carnivore.cell, direction)
        if self.kinds(target) & {"wall", "tree", "carnivore"}:
            pass
        elif target in self.creatures:
            self.wound(self.creatures[target], self.e.carnivore_damage, "carnivore")
        elif target in self.corpses:
            self.eat(carnivore, self.take(target, self.e.carnivore_bite))
        else:
            self.move(carnivore, target)
        self.upkeep(carnivore, carnivore.cell != start)

    def move(self, creature, cell):
        self.creatures[cell], creature.cell = self.creatures.pop(creature.cell), cell

    def take(self, cell, most):
        species, energy = self.corpses.pop(cell)
        if energy > most:
            self.corpses[cell] = species, energy - most
        return min(most, energy)

    def eat(self, creature, energy):
        creature.energy = min(creature.energy + energy, self.trait(creature, "most_energy"))
        self.pay(creature, "meal")

    def wound(self, creature, damage, cause):
        creature.health -= damage
        self.pay(creature, "wound", damage > 0)
        if creature.health <= 0:
            self.die(creature, cause)

    def upkeep(self, creature, moved):
        creature.energy -= (
            self.trait(creature, "upkeep") + self.trait(creature, "move_cost") * moved
        )
        if creature.energy <= 0 and creature.died is None:
            self.die(creature, "starved")

    def die(self, creature, cause):
        creature.died, creature.cause = self.step, cause
        del self.creatures[creature.cell]
        if self.e.corpse_energy:
            self.corpses[creature.cell] = creature.species, self.e.corpse_energy

    def breed(self, parent, wishes):
        if wishes is None and parent.energy < self.trait(parent, "breeds_at"):
            return
        if wishes is not None and not (
            wishes.get(parent.id) and parent.energy > self.e.agent_birth_cost
        ):
            return
        others = self.alive(parent.species)
        free = [cell for way in range(4) if not self.kinds(cell := toward(parent.cell, way))]
        if not free or len(others) >= self.trait(parent, "limit"):
            return
        parent.energy -= self.trait(parent, "birth_cost")
        self.pay(parent, "birth")
        mates = [
            (distance, other.id, other)
            for other in others
            if (distance := sum(gaps(other.cell, parent.cell))) > 0
            and distance <= self.e.mate_distance
            and other.born < self.step
        ]
        mated = mates and parent.mind and self.strategy in ("ERL", "E")
        self.add(parent.species, free[0], parent, min(mates)[2] if mated else None)

    def cell_of(self, bits):
        return 1 + below(bits, self.e.width - 2), 1 + below(bits % 2**32 << 32, self.e.height - 2)

    def key_of(self, slot, food=None):
        key = draw(self.key, self.step, slot)
        return key if food is None else draw(key, food, 0)

    def hits(self, chance, slot, food=None):
        """Random cells, as many as a Poisson draw. `test_figures` shows that this is the rule."""
        key, count, drawn = self.key_of(slot, food), 0, 0
        mean = -math.log1p(-min(chance, 1 - 1e-9)) * (self.e.width - 2) * (self.e.height - 2)
        while mean > 0:
            product = fraction(draw(key, drawn, 1))
            while product >= math.exp(-min(mean, 500)):
                count, drawn = count + 1, drawn + 1
                product *= fraction(draw(key, drawn, 1))
            mean, drawn = mean - 500, drawn + 1
        return [self.cell_of(draw(key, hit, 0)) for hit in range(count)]

    def free_cells(self, key, wanted):
        """One that a few tries find, or else as many as are wanted, from a pass over all."""
        for attempt in range(32):
            if not self.kinds(cell := self.cell_of(draw(key, attempt, 0))):
                return [cell]
        free, chosen = [cell for cell in self.interior if not self.kinds(cell)], []
        for left, cell in zip(range(len(free), 0, -1), free, strict=True):
            if below(draw(key, left, 1), left) < wanted - len(chosen):
                chosen.append(cell)
        return chosen

    def grow(self):
        e = self.e
        for cell in list(self.corpses):
            self.take(cell, e.corpse_decay)
        room = len(set(self.interior) - self.walls - self.trees)
        for number, (name, food) in enumerate(self.foods.items()):
            year = self.step / e.season - food.peak if e.season else 0.25
            chance = food.growth * (1 + food.seasonality * math.cos(2 * math.pi * year))
            for cell in self.hits(chance, PLANTS, number):
                if self.stock(name) < food.cover * room and not self.kinds(cell):
                    self.plants[cell] = name
        for cell in self.hits(e.tree_death, TREE_DEATHS):
            if cell in self.trees and cell in self.creatures:
                self.die(self.creatures[cell], "tree")
            self.trees.discard(cell)
        self.trees |= {c for c in self.hits(e.tree_growth, TREES) if self.kinds(c) <= {"corpse"}}
        for number, (name, food) in enumerate(self.foods.items()):
            for cell in self.sown(self.key_of(MORE_PLANTS, number), food.least - self.stock(name)):
                self.plants[cell] = name
        for cell in self.sown(self.key_of(MORE_TREES), e.tree_least - len(self.trees)):
            self.trees.add(cell)

    def stock(self, food):
        return list(self.plants.values()).count(food)

    def sown(self, key, wanted):
        for number in range(wanted):
            yield from (found := self.free_cells(draw(key, number, 0), wanted))
            wanted -= len(found)
            if not found or not wanted:
                break
