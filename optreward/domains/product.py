"""The cross product of a domain with its tasks, and with the machines that the agent learns from.

A task's machine gives fitness and ends episodes. The agent sees only its own machine's state. If
that machine ends and the episode does not, the agent's return ends there, and it starts afresh.

A *mode* is a task's state with the agent's. State (s, mode) has the number s * modes + mode, and
observation (o, u) has o * machine states + u.
"""

from dataclasses import dataclass

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.core.errors import refuse_past
from optreward.domains.enumeration import MAX_CHOICES, MAX_OUTCOMES, MAX_STATES
from optreward.domains.tables import TERMINAL, Tables
from optreward.machines.wiring import TASK_EVENTS, Wiring

MAX_KINDS = 200_000
MAX_UNITS = 4e9  # in one step's pay, so that a life's sum fits in 64 bits

_MEND = "Use fewer or smaller machines, or a smaller domain."


@dataclass(frozen=True, kw_only=True)
class Product(Tables):
    """Its events are the domain's, `TASK_EVENTS`, and the task's reward in whole units."""

    wiring: Wiring  # the agent's machines
    modes: Integers  # [mode] the task's state, and the agent's
    situation: Integers  # [kind]
    machine_state: Integers  # [kind] the agent's, before the step

    def amounts(self) -> Floats:
        edge = self.wiring.edge[self.situation, self.machine_state]
        amount = self.wiring.amount[self.situation, self.machine_state]
        is_taken = edge[:, None] == np.arange(len(self.wiring.values))
        return np.asarray(is_taken * amount[:, None])


def check_size(tables: Tables, states: int, seen: int = 1) -> None:
    """Refuse a product in which each state becomes so many, of which the agent tells `seen`."""
    what = f"The cross product with {states:,} machine states has too many"
    largest = max(map(len, tables.observations))
    refuse_past(MAX_STATES, largest * seen, f"{what} observations in one environment", _MEND)
    choices = len(tables.first_outcome) - 1
    refuse_past(MAX_CHOICES, choices * states, f"{what} states x phases x actions", _MEND)
    refuse_past(MAX_OUTCOMES, len(tables.kind) * states, f"{what} outcomes", _MEND)
    refuse_past(MAX_KINDS, len(tables.labels) * states, f"{what} different pays and labels", _MEND)


def cross(tables: Tables, tasks: Wiring, agent: Wiring) -> Product:
    check_size(tables, max(tasks.states, agent.states), agent.states)
    modes, following = _modes(tables, tasks, agent)
    size = len(modes)
    task_state, agent_state = modes.T
    situations, base_kind = np.unique(
        2 * tables.kind + (tables.successor == TERMINAL), return_inverse=True
    )

    # By kind of the product, which is [situation that occurs, mode].
    situation = situations.repeat(size)
    mode = np.tile(np.arange(size), len(situations))
    task_ends = tasks.after[situation, task_state[mode]] == tasks.states
    agent_ends = agent.after[situation, agent_state[mode]] == agent.states
    edge = tasks.edge[situation, task_state[mode]]
    failed = edge == len(tasks.values)
    finished = ~failed & (np.append(tasks.target, 0)[edge] == tasks.states)
    task_pay = np.append(tasks.values, 0)[edge] * tasks.amount[situation, task_state[mode]]
    units, worth = _in_units(task_pay)

    # By outcome of the product: each state's outcomes, once for each mode.
    choice_sizes = np.diff(tables.first_outcome).reshape(tables.states, -1)
    counts = choice_sizes.sum(axis=1).repeat(size)
    firsts = tables.first_outcome[: -1 : choice_sizes.shape[1]].repeat(size)
    outcome = np.arange(counts.sum()) + (firsts + counts - counts.cumsum()).repeat(counts)
    kind = base_kind[outcome] * size + np.tile(np.arange(size), tables.states).repeat(counts)
    reached = tables.successor[outcome]
    successor = reached * size + following[situation // 2, mode][kind]

    # By start of the product: each environment's starts, once for each task.
    turns = len(tasks.initial)
    start_counts = np.diff(tables.first_start)
    starts = np.concatenate([np.tile(each, turns) for each in _ranges(tables.first_start)])
    turn = np.tile(np.arange(turns), len(start_counts)).repeat(start_counts.repeat(turns))
    return Product(
        actions=tables.actions,
        phases=tables.phases,
        fitness=np.append(np.zeros(len(tables.fitness) + len(TASK_EVENTS)), worth),
        all_environments=tables.all_environments,
        environments=tables.environments,
        names=tables.names,
        weights=tables.weights,
        observations=[range(len(seen) * agent.states) for seen in tables.observations],
        site=tables.site.repeat(agent.states),
        reference=tables.reference.repeat(agent.states, axis=0),
        first_state=tables.first_state * size,
        observation=np.add.outer(tables.observation * agent.states, agent_state).ravel(),
        first_start=np.append(0, start_counts.repeat(turns).cumsum()),
        start_state=tables.start_state[starts] * size + turn,
        start_probability=tables.start_probability[starts],
        first_outcome=np.append(0, choice_sizes.repeat(size, axis=0).cumsum()),
        probability=tables.probability[outcome],
        successor=np.where(task_ends[kind], TERMINAL, successor),
        kind=kind,
        features=np.zeros((len(situation), 0)),
        events=np.column_stack([tables.events[situation // 2], finished, failed, units]),
        labels=[],
        turn=np.tile(tasks.task[task_state], tables.states),
        pauses=agent_ends & ~task_ends,
        arrival=np.where(reached == TERMINAL, 0, tables.observation[reached]),
        wiring=agent,
        modes=modes,
        situation=situation | (task_ends & ~agent_ends),
        machine_state=agent_state[mode],
    )


def _ranges(first: Integers) -> list[Integers]:
    return np.split(np.arange(first[-1]), first[1:-1])


def _modes(tables: Tables, tasks: Wiring, agent: Wiring) -> tuple[Integers, Integers]:
    """The pairs that labels can lead to, each task's first one first; and [kind, mode] the next."""
    labellings = {labels: kind for kind, labels in enumerate(tables.labels)}
    pairs = list(zip(tasks.initial.tolist(), agent.initial.tolist(), strict=True))
    if agent is tasks:  # A policy then covers the states that no label leads to, too.
        pairs += [(state, state) for state in range(tasks.states) if state not in tasks.initial]
    numbers = {pair: number for number, pair in enumerate(pairs)}
    situations = 2 * np.array(list(labellings.values()))
    following = []
    for task_state, agent_state in pairs:
        after = agent.after[situations, agent_state]
        after[after == agent.states] = agent.initial[agent.task[agent_state]]
        leads = list(zip(tasks.after[situations, task_state].tolist(), after.tolist(), strict=True))
        for pair in leads:
            if pair not in numbers and pair[0] < tasks.states:
                numbers[pair] = len(pairs)
                pairs.append(pair)
        following.append([numbers.get(pair, 0) for pair in leads])
        if len(pairs) > max(tasks.states, agent.states) and len(following) % 64 == 0:
            check_size(tables, len(pairs))
    check_size(tables, len(pairs))
    places = {labels: place for place, labels in enumerate(labellings)}
    return np.array(pairs), np.array(following).T[[places[labels] for labels in tables.labels]]


def _in_units(pays: Floats) -> tuple[Integers, float]:
    """As whole numbers of the largest power of ten that will do, so that sums of them are exact."""
    largest = abs(pays).max() or 1.0
    power = max(int(np.ceil(np.log10(largest))), -290)
    while largest / 10.0 ** (power - 1) <= MAX_UNITS:
        if np.allclose(np.rint(pays / 10.0**power) * 10.0**power, pays, rtol=1e-13, atol=0):
            break
        power -= 1
    return np.rint(pays / 10.0**power).astype(np.int64), 10.0**power
