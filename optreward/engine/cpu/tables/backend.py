"""From jobs to the arrays that a kernel takes, and from its results back to jobs."""

from typing import Any

import numpy as np

from optreward.core.arrays import Integers
from optreward.domains.product import Product
from optreward.domains.tables import Tables
from optreward.engine.cpu.tables import history, lanes
from optreward.engine.cpu.tables.program import TableProgram
from optreward.engine.interface import Lived, Rules, Work
from optreward.engine.packed_tables import lay_out
from optreward.numerics.kernels import aligned_zeros

HISTORY_EFFORT = 8  # what features of history, or delay, add to a step


class Cpu:
    def __init__(self, tables: Tables, rules: Rules) -> None:
        learner, reward = rules.learner, rules.reward
        self.program: TableProgram = learner.program_on("cpu")(learner)
        self.rules, self.phases, self.site = rules, tables.phases, tables.site
        self.packed, self.of_domain = lay_out(tables), self.program.of_domain(tables)
        self.machines = (tables.wiring, tables.situation) if isinstance(tables, Product) else None
        self.inputs = tables.inputs() if rules.reads_formulas else np.zeros((0, 0))
        remembers = bool(reward.features or reward.delayed)
        own = self.program.effort(self.packed, self.machines[0] if self.machines else None)
        self.lanes, self.effort = self.program.lanes, own + HISTORY_EFFORT * remembers

    def live(self, work: Work, steps: int, state: Any) -> Lived:
        packed, program, extras = self.packed, self.program, self.of_domain
        order = np.argsort(work.environments, kind="stable")  # So that a pack shares its tables.
        life = self._life(work, order)
        size, past = len(life.jobs.key), None
        payment, delayed = work.payment, self.rules.reward.delayed
        remembers = payment.features or payment.formula or delayed
        if work.recorded or remembers or self.rules.learner.adapts_reward:
            domain = self.site, packed.actions, self.inputs
            past = history.blank(payment, delayed, *domain, (size, work.recorded))
        if self.machines and work.pays is not None:
            extras += program.of_machines(packed, *self.machines, work.pays)
        mind = program.mind(packed, lanes.held.py_func(size), work.settings, *extras)
        parts = (life.memory, life.results, past.state if past else (), *mind)
        arrays = tuple(a for part in parts for a in (part if isinstance(part, tuple) else [part]))
        for array, saved in zip(arrays, state or (), strict=False):
            array[:] = saved  # A copy, since a unit may be run twice.
        actions = (0,) * packed.actions if program.unrolls else ()
        taken = program.kernel(steps, life, past, actions, *extras, *mind)
        if life.memory.pack["first_job"][0] < size:
            return Lived(taken, None, arrays)

        jobs = np.arange(len(payment.paid))[:, None] + order.argsort() * len(payment.paid)
        by_job = life.results._asdict() | ({"record": past.steps} if past else {})
        by_job |= {"earned": past.formula.earned} if past and payment.formula else {}
        return Lived(taken, {name: array.take(jobs, axis=0) for name, array in by_job.items()})

    def _life(self, work: Work, order: Integers) -> lanes.Life:
        lifetime, count, detailed = self.rules.lifetime, len(work.settings), work.detailed
        with np.errstate(over="ignore"):
            rewards = work.payment.paid.astype(np.float32)
        jobs = lanes.Jobs(
            key=work.keys[order].repeat(count),
            environment=work.environments[order].repeat(count),
            candidate=np.tile(np.arange(count), len(order)),
            rewards=rewards,
            terms=work.terms.copy(),
            settings=work.settings,
        )
        margin = 0
        if lifetime.averaged:  # A pace needs every episode's own return.
            margin = lanes.NEVER if lifetime.window else lifetime.limit
        schedule = lanes.Schedule(
            lifetime.steps,
            lifetime.limit if lifetime.episode else lanes.NEVER,
            lifetime.tested,
            np.append(self.phases[1:], lanes.NEVER),
            work.bin_ends,
            (lifetime.window or 0) if detailed else 0,
            self.rules.par,
            margin,
        )
        (kinds, events), size, bins = self.packed.events.shape, len(jobs.key), len(work.bin_ends)
        memory = lanes.Memory(
            aligned_zeros(1, lanes.PACK),
            aligned_zeros(lanes.LANES * kinds, np.float32),
            aligned_zeros(lanes.LANES * kinds, np.int32),
            np.zeros(lanes.LANES * schedule.window),
        )
        adapts = detailed and self.rules.learner.adapts_reward
        results = lanes.Results(
            np.zeros((size, bins, events), np.int64),
            np.zeros(size, np.int64),
            np.zeros(size, np.bool_),
            np.zeros((size, self.packed.rows - 1 if detailed else 0), np.uint8),
            np.zeros(size, np.int64),
            np.zeros((size, bins)),
            np.zeros((size, work.terms.shape[1] + history.SURPRISE if adapts else 0)),
            np.zeros((size, kinds if detailed else 0), np.int64),
            np.zeros((size, bins if lifetime.averaged else 0), np.int64),
            np.zeros((size, bins if lifetime.averaged else 0)),
        )
        return lanes.Life(self.packed, schedule, jobs, memory, results)
