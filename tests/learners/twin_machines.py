"""The learners of reward machines in plain Python, straight on a domain and its machines."""

import itertools
from collections import defaultdict

from tests.learners.twin import NOISE, STEP, TIES, Twin, f32

OPTION, PLAN_NOISE = 4, 5


def holds(formula, labels):
    def true(literal):
        name = literal.lstrip("!")
        return (name == "True" or name in labels) != literal.count("!") % 2

    return any(all(map(true, clause.split("&"))) for clause in formula.split("|"))


def take(machine, state, labels, transition):
    """The number of the edge taken, the next state or None, and the pay."""
    for number, (source, target, formula, pay) in enumerate(machine.edges):
        if source == state and holds(formula, labels):
            pay = pay(*transition) if callable(pay) else pay
            return number, None if target in machine.terminal else target, pay
    return None, None, 0.0


def potentials(machine):
    values = defaultdict(float)
    for _ in range(400):
        worth = defaultdict(list)
        for source, target, _, pay in machine.edges:
            if source not in machine.terminal:
                worth[source].append((0 if callable(pay) else pay) + 0.9 * values[target])
        values = defaultdict(float, {state: max(own) for state, own in worth.items()})
    return defaultdict(float, {state: -value for state, value in values.items()})


class MachineTwin(Twin):
    """`q[column][cell]` is a table for each (task, state), or in HRM each (task, state, edge)."""

    def __init__(self, study, candidate, purpose, number):
        super().__init__(study, candidate, purpose, number)
        self.tasks, self.machines = self.space.tasks, self.space.machines_of(candidate)
        self.name, self.potentials = self.study.learner.name, list(map(potentials, self.machines))
        (dealt,) = study.problem.deal(purpose).environments(range(number, number + 1))
        self.cells = study.base.observations[dealt]
        states = [(task, u) for task, own in enumerate(self.machines) for u in own.states]
        columns = [each for state in states for each in self.columns_of(*state)]
        self.q, self.plan = defaultdict(dict), defaultdict(dict)
        for place, (cell, column) in enumerate(itertools.product(self.cells, columns)):
            count = len(self.domain.actions)
            self.q[column][cell] = [self.noisy(place * count + a, NOISE) for a in range(count)]
            self.plan[column][cell] = self.noisy(place, PLAN_NOISE)
        self.alpha, self.gamma = f32(self.learner["alpha"]), f32(self.learner["gamma"])
        self.episodes, self.earned = [], 0.0

    def noisy(self, place, slot):
        noise = 2 * self.uniform(place, slot) - 1
        return f32(self.learner["q_init"] + self.learner["q_noise"] * noise)

    def columns_of(self, task, state):
        if self.name != "hrm":
            return [(task, state)]
        edges = enumerate(self.machines[task].edges)
        leaving = [number for number, edge in edges if edge.source == state != edge.target]
        return [(task, state, number) for number in leaving or ["no edge"]]

    def live(self):
        life, learned = self.study.lifetime, 0
        for task in itertools.cycle(range(len(self.tasks))):
            for learns in (True, False) if life.tested else (True,):
                if learns and learned == life.steps:
                    return
                self.state, self.option, self.paid = self.start(), None, 0.0
                self.judged, self.u = self.tasks[task].initial, self.machines[task].initial
                for age in itertools.count(1):
                    phase = sum(first <= learned - (not learns) for first in self.domain.phases())
                    over = self.move(task, phase - 1, learns, age == life.episode)
                    learned += learns
                    yield
                    if over or age == life.episode or (learns and learned == life.steps):
                        break
                if learns != life.tested:
                    self.earned += self.paid
                    self.episodes += [(task, self.paid / age)] * (over or age == life.episode)

    def pick(self, values, urge, pick, ties):
        best = [at for at, value in enumerate(values) if value == max(values)]
        if urge < round(self.learner["epsilon"] * 2**24):
            return pick * len(values) >> 16
        return best[(ties & 0xFFFF) * len(best) >> 16 if self.learner["ties"] == "random" else 0]

    def move(self, task, phase, learns, last):
        cell, column = self.domain.observe(self.environment, self.state), (task, self.u)
        if self.name == "hrm":
            if self.option is None:
                bits, own = self.draw(self.tick, OPTION) >> 1, self.columns_of(task, self.u)
                values = [self.plan[each][cell] for each in own]
                self.option = own[self.pick(values, bits >> 39, bits >> 16 & 0xFFFF, bits)]
                self.origin, self.gathered, self.discount = cell, f32(0), f32(1)
            column = self.option
        bits, ties = self.draw(self.tick, STEP), self.draw(self.tick, TIES)
        action = self.pick(self.q[column][cell], bits >> 40, bits >> 24 & 0xFFFF, ties)
        name, until = self.domain.actions[action], 0
        for outcome in self.domain.step(self.environment, self.state, name, phase):
            until += outcome.probability
            if bits & 0xFFFFFF < round(until * 2**24):
                break
        seen = outcome.labels, (self.state, name, outcome.state)
        reached = self.domain.observe(self.environment, outcome.state)
        _, self.judged, paid = take(self.tasks[task], self.judged, *seen)
        own_end = take(self.machines[task], self.u, *seen)[1] is None
        ended = outcome.terminal or (self.judged is None and not own_end)

        def experience(task, state):
            edge, after, pay = take(self.machines[task], state, *seen)
            after, potential = None if ended else after, self.potentials[task]
            shaping = self.learner["gamma"] * potential[after] - potential[state]
            return edge, after, pay + shaping * self.learner["shaping"]

        targets = {}
        for each in [column] if self.name == "q-learning" else self.q:
            edge, after, pay = experience(*each[:2])
            follows = None if after is None else (each[0], after)
            if self.name == "hrm":
                pay, follows = pay + (edge == each[2]), each if after == each[1] else None
            later = max(self.q[follows][reached]) if follows else f32(0)
            targets[each] = f32(pay) + self.gamma * later
        for each, target in targets.items() if learns else ():
            self.q[each][cell][action] += self.alpha * (target - self.q[each][cell][action])

        _, after, pay = experience(task, self.u)
        if self.name == "hrm":
            self.gathered += self.discount * f32(pay)
            self.discount *= self.gamma
            if after != self.u or last:
                options = () if after is None else self.columns_of(task, after)
                later = max((self.plan[each][reached] for each in options), default=f32(0))
                error = self.gathered + self.discount * later - self.plan[column][self.origin]
                self.plan[column][self.origin] += self.alpha * learns * error
                self.option = None
        self.state, self.u = outcome.state, self.machines[task].initial if after is None else after
        self.paid, self.tick = self.paid + paid, self.tick + 1
        return outcome.terminal or self.judged is None
