"""From jobs to the arrays that a kernel takes, and from its results back to jobs."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays, Integers
from optreward.engine.cpu.tables import history, lanes
from optreward.engine.cpu.tables.program import TableProgram
from optreward.engine.interface import Batch, Setup, as_objects
from optreward.engine.packed_tables import lay_out
from optreward.engine.worlds.tabular import MachineWorld, TabularWorld
from optreward.numerics.kernels import aligned_zeros
from optreward.problems.pieces import Progress


class TableBackend:
    def __init__(self, setup: Setup) -> None:
        world = setup.world
        assert isinstance(world, TabularWorld)
        self.setup = setup
        self.world = world
        self.program: TableProgram = setup.learner.program_on("cpu")(setup.learner)
        self.packed = lay_out(world.tables)
        self.of_domain = self.program.of_domain(world.tables)
        self.machines = None
        if isinstance(world, MachineWorld):
            self.machines = world.tables.wiring, world.tables.situation
        wiring = self.machines[0] if self.machines else None
        self.lanes = self.program.lanes
        self.effort = self.program.effort(self.packed, wiring) + setup.reward_effort

    def unborn_policy(self, batch: Batch) -> Arrays:
        return {"greedy_actions": np.zeros(self.world.observations, np.uint8)}

    def live(self, batch: Batch, allowance: int, state: Any) -> Progress:
        packed, program, extras = self.packed, self.program, self.of_domain
        order = np.argsort(batch.environments, kind="stable")  # So that a pack shares its tables.
        life = self._life(batch, order)
        size, past = len(life.jobs.key), None
        payment, delayed = batch.payment, self.setup.delayed
        if batch.recorded or payment.code or delayed or self.setup.learner.adapts_reward:
            paying: Any = SimpleNamespace(
                paid=payment.table, features=payment.features, formula=payment.code
            )
            domain = self.world.tables.site, packed.actions, self.world.columns.values
            past = history.blank(paying, delayed, *domain, (size, batch.recorded))
        if self.machines and payment.counterfactual is not None:
            pays = payment.counterfactual.reshape(-1, *self.machines[0].edge.shape)
            extras += program.of_machines(packed, *self.machines, pays)
        mind = program.mind(packed, lanes.held.py_func(size), batch.settings, *extras)
        parts = (life.memory, life.results, past.state if past else (), *mind)
        arrays = tuple(a for part in parts for a in (part if isinstance(part, tuple) else [part]))
        for array, saved in zip(arrays, state or (), strict=False):
            array[:] = saved  # A copy, since a unit may be run twice.
        actions = (0,) * packed.actions if program.unrolls else ()
        taken = program.kernel(-(-allowance // self.effort), life, past, actions, *extras, *mind)
        if life.memory.pack["first_job"][0] < size:
            return Progress(taken, taken * self.effort, state=arrays)

        candidates = len(payment.table)
        jobs = np.arange(candidates)[:, None] + order.argsort() * candidates
        by_job = life.results._asdict()
        if past and payment.code:
            by_job["earned"] = past.formula.earned
        results = {name: array.take(jobs, axis=0) for name, array in by_job.items()}
        if batch.keeps_policy:
            results["greedy_actions"] = results["policy"]
        if past and batch.recorded:
            records = [past.steps[job, : life.results.steps[job]] for job in jobs.flat]
            results["records"] = as_objects(records, jobs.shape)
        return Progress(taken, taken * self.effort, results)

    def _life(self, work: Batch, order: Integers) -> lanes.Life:
        lifetime, count = self.setup.lifetime, len(work.settings)
        detailed = work.detailed or work.keeps_policy
        terms = np.zeros((count, 0)) if work.payment.weights is None else work.payment.weights
        with np.errstate(over="ignore"):
            rewards = work.payment.table.astype(np.float32)
        jobs = lanes.Jobs(
            key=work.keys[order].repeat(count),
            environment=work.environments[order].repeat(count),
            candidate=np.tile(np.arange(count), len(order)),
            rewards=rewards,
            terms=terms.copy(),
            settings=work.settings,
        )
        schedule = lanes.Schedule(
            *(getattr(work.schedule, name) for name in lanes.Schedule._fields)
        )
        (kinds, events), size, bins = (
            self.packed.events.shape,
            len(jobs.key),
            len(schedule.bin_ends),
        )
        memory = lanes.Memory(
            aligned_zeros(1, lanes.PACK),
            aligned_zeros(lanes.LANES * kinds, np.float32),
            aligned_zeros(lanes.LANES * kinds, np.int32),
            np.zeros(lanes.LANES * schedule.window),
        )
        adapts = detailed and self.setup.learner.adapts_reward
        results = lanes.Results(
            np.zeros((size, bins, events), np.int64),
            np.zeros(size, np.int64),
            np.zeros(size, np.bool_),
            np.zeros((size, self.packed.rows - 1 if detailed else 0), np.uint8),
            np.zeros(size, np.int64),
            np.zeros((size, bins)),
            np.zeros((size, terms.shape[1] + history.SURPRISE if adapts else 0)),
            np.zeros((size, kinds if detailed else 0), np.int64),
            np.zeros((size, bins if lifetime.averaged else 0), np.int64),
            np.zeros((size, bins if lifetime.averaged else 0)),
        )
        return lanes.Life(self.packed, schedule, jobs, memory, results)
