"""The learners of reward machines in plain Python, straight on a domain and its machines."""

import functools
from collections import defaultdict

import numpy as np

from tests.learners.twin import NOISE, Twin, f32

OPTION = 4
CONTROLLER_NOISE = 5


@functools.cache
def _holds(formula, labels):
    def is_true(literal):
        name = literal.lstrip("!")
        return (name == "True" or name in labels) != literal.count("!") % 2

    return any(all(map(is_true, clause.split("&"))) for clause in formula.split("|"))


def holds(formula, labels):
    return _holds(formula, frozenset(labels))


def take(machine, state, labels, transition):
    """The number of the edge taken, the next state or None, and the pay."""
    for number, (source, target, formula, pay) in enumerate(machine.edges):
        if source == state and holds(formula, labels):
            amount = pay(*transition) if callable(pay) else pay
            return number, None if target in machine.terminal else target, amount
    return None, None, 0.0


def potentials(machine):
    values = defaultdict(float)
    for _ in range(400):
        by_edge = defaultdict(list)
        for source, target, _, pay in machine.edges:
            if source not in machine.terminal:
                by_edge[source].append((0 if callable(pay) else pay) + 0.9 * values[target])
        values = defaultdict(float, {state: max(found) for state, found in by_edge.items()})
    return defaultdict(float, {state: -value for state, value in values.items()})


class MachineTwin(Twin):
    """`q` has a table [cell, action] for each (task, state), or in HRM (task, state, edge)."""

    def __init__(self, study, candidate, purpose, number):
        super().__init__(study, candidate, purpose, number)
        self.tasks = study.space.tasks
        self.machines = study.space.machines_of(candidate)
        self.potentials = list(map(potentials, self.machines))
        self.name = study.learner.name
        self.alpha = f32(self.learner["alpha"])
        self.gamma = f32(self.learner["gamma"])
        self.cells = {seen: cell for cell, seen in enumerate(study.base.observations[self.dealt])}
        columns = [
            column
            for task, machine in enumerate(self.machines)
            for state in machine.states
            for column in self.columns_of(task, state)
        ]
        shape = len(self.cells), len(columns), len(self.domain.actions)
        self.all_q = self.first_values(shape, NOISE).swapaxes(0, 1)
        self.q = dict(zip(columns, self.all_q, strict=True))
        controller = self.first_values(shape[:2], CONTROLLER_NOISE).T
        self.controller = dict(zip(columns, controller, strict=True))
        self.episodes = []  # the task and the pay a step of each that was completed
        self.earned = 0.0

    def first_values(self, shape, slot):
        return np.reshape([self.first_value(place, slot) for place in range(np.prod(shape))], shape)

    def columns_of(self, task, state):
        if self.name != "hrm":
            return [(task, state)]
        edges = enumerate(self.machines[task].edges)
        leaving = [number for number, edge in edges if edge.source == state != edge.target]
        return [(task, state, number) for number in leaving or ["no edge"]]

    def begin_episode(self, number):
        super().begin_episode(number)
        self.task = number % len(self.tasks)
        self.task_state = self.tasks[self.task].initial
        self.machine_state = self.machines[self.task].initial
        self.option = None
        self.episode_pay = []

    def cell_of(self, state):
        return self.cells[self.domain.observe(self.environment, state)]

    def begin_option(self, cell):
        bits = self.draw(self.tick, OPTION) >> 1
        options = self.columns_of(self.task, self.machine_state)
        values = [self.controller[option][cell] for option in options]
        self.option = options[self.epsilon_greedy(values, bits >> 39, bits >> 16, bits)]
        self.origin = cell
        self.option_return = f32(0)
        self.discount = f32(1)

    def step(self, learns, times_out, is_cut):
        cell = self.cell_of(self.state)
        acting = self.task, self.machine_state
        if self.name == "hrm":
            if self.option is None:
                self.begin_option(cell)
            acting = self.option
        action = self.choose_among(self.q[acting][cell].tolist(), self.tick)
        outcome = self.outcome_of(action)
        event = outcome.labels, (self.state, self.domain.actions[action], outcome.state)
        reached = self.cell_of(outcome.state)
        _, self.task_state, task_pay = take(self.tasks[self.task], self.task_state, *event)
        machine_ends = take(self.machines[self.task], self.machine_state, *event)[1] is None
        ends_all = outcome.terminal or (self.task_state is None and not machine_ends)

        def experience(task, state):
            edge, next_state, pay = take(self.machines[task], state, *event)
            if ends_all:
                next_state = None
            if self.learner["shaping"]:
                potential = self.potentials[task]
                pay += self.learner["gamma"] * potential[next_state] - potential[state]
            return edge, next_state, pay

        if learns:
            columns = [acting] if self.name == "q-learning" else self.q
            targets = [self.target(column, experience(*column[:2]), reached) for column in columns]
            for column, target in zip(columns, targets, strict=True):
                self.q[column][cell, action] += self.alpha * (target - self.q[column][cell, action])

        _, next_state, pay = experience(self.task, self.machine_state)
        if self.name == "hrm":
            self.option_return += self.discount * f32(pay)
            self.discount *= self.gamma
            if next_state != self.machine_state or times_out:
                self.end_option(next_state, reached, learns)
        self.state = outcome.state
        self.machine_state = self.machines[self.task].initial if next_state is None else next_state

        is_over = outcome.terminal or self.task_state is None
        self.episode_pay.append(task_pay)
        if self.counts(learns):
            self.earned += task_pay / max(1, self.lifetime.final_tests)
        if (is_over or times_out) and learns != self.lifetime.tested:
            self.episodes.append((self.task, np.mean(self.episode_pay)))
        return is_over

    def target(self, column, experience, reached):
        edge, next_state, pay = experience
        follows = None if next_state is None else (column[0], next_state)
        if self.name == "hrm":
            pay += edge == column[2]
            follows = column if next_state == column[1] else None
        next_value = self.q[follows][reached].max() if follows else f32(0)
        return f32(pay) + self.gamma * next_value

    def end_option(self, next_state, reached, learns):
        options = [] if next_state is None else self.columns_of(self.task, next_state)
        next_value = max((self.controller[option][reached] for option in options), default=f32(0))
        values = self.controller[self.option]
        if learns:
            target = self.option_return + self.discount * next_value
            values[self.origin] += self.alpha * (target - values[self.origin])
        self.option = None
