"""From a batch to the arrays that a kernel takes, and from its results back to the batch."""

from typing import Any

import numpy as np

from optreward.core.arrays import Arrays, Integers
from optreward.engine.cpu.tables import layouts
from optreward.engine.cpu.tables.history import new_history
from optreward.engine.cpu.tables.lanes import JobResults, Jobs, Lifetimes, Pack, padded
from optreward.engine.cpu.tables.layouts import LANES, new_record
from optreward.engine.cpu.tables.loop import KernelArrays
from optreward.engine.cpu.tables.program import TableProgram
from optreward.engine.interface import Batch, Setup, as_objects
from optreward.engine.packed_tables import lay_out
from optreward.engine.worlds.tabular import TabularWorld
from optreward.numerics.kernels import aligned_zeros
from optreward.problems.pieces import Progress


def _order_of(batch: Batch) -> Integers:
    """That in which its lifetimes are lived, so that neighbouring jobs share their edges."""
    return np.argsort(batch.environments, kind="stable")


def _job_numbers(batch: Batch) -> Integers:
    """By [candidate, lifetime]."""
    candidates = len(batch.settings)
    return np.arange(candidates)[:, None] + _order_of(batch).argsort() * candidates


def by_candidate(batch: Batch, by_job: Arrays) -> Arrays:
    """A batch's results, from `JobResults` and any others [job, ...]."""
    job_numbers = _job_numbers(batch)
    results = {name: array.take(job_numbers, axis=0) for name, array in by_job.items()}
    if batch.schedule.final_tests:
        for name in results.keys() & {"tested", "times", "earned"}:
            results[name] = results[name] / batch.schedule.final_tests
    if batch.keeps_policy:
        results["greedy_actions"] = results["policy"]
    return results


class TableBackend:
    width = None

    def __init__(self, setup: Setup) -> None:
        assert isinstance(setup.world, TabularWorld)
        self.world = setup.world
        self.delayed = setup.delayed
        self.packed = lay_out(self.world.tables)
        program_class: type[TableProgram] = setup.learner.program_on("cpu")
        self.program = program_class(setup.learner, self.world.tables, self.packed)
        self.lanes = self.program.lanes
        self.effort = self.program.effort() + setup.reward_effort

    def unborn_policy(self, batch: Batch) -> Arrays:
        return {"greedy_actions": np.zeros(self.world.observations, np.uint8)}

    def live(self, batch: Batch, allowance: int, state: Any) -> Progress:
        lives = self._new_lifetimes(batch)
        jobs = len(lives.jobs.key)
        lane_count = min(LANES, padded.py_func(jobs))
        arrays = KernelArrays(
            lives=lives,
            history=new_history(self.world, batch, self.delayed, lane_count),
            agents=self.program.new_agents(batch, lane_count),
        )
        if state is not None:
            layouts.restore(arrays, state)
        allowed_steps = (allowance + self.effort - 1) // self.effort
        steps = self.program.kernel(arrays, allowed_steps)
        spent = steps * self.effort
        pack: Any = lives.pack
        if pack["first_job"] < jobs:
            return Progress(steps, spent, state=layouts.state_of(arrays))
        return Progress(steps, spent, self._results(batch, arrays))

    def jobs_of(self, batch: Batch) -> Jobs:
        order = _order_of(batch)
        candidates = len(batch.settings)
        with np.errstate(over="ignore"):
            pay = batch.payment.table.astype(np.float32, order="C")
        return Jobs(
            key=batch.keys[order].repeat(candidates),
            environment=batch.environments[order].repeat(candidates),
            candidate=np.tile(np.arange(candidates), len(order)),
            pay=pay,
            settings=batch.settings,
        )

    def _new_lifetimes(self, batch: Batch) -> Lifetimes:
        jobs = self.jobs_of(batch)
        kinds = len(self.packed.gains)
        return Lifetimes(
            tables=self.packed,
            schedule=batch.schedule,
            jobs=jobs,
            pack=new_record(Pack),
            pay=aligned_zeros(LANES * kinds, np.float32),
            tally=aligned_zeros(LANES * kinds, np.int32),
            recent_paces=np.zeros((LANES, batch.schedule.window)),
            results=self.blank_results(batch, len(jobs.key)),
        )

    def blank_results(self, batch: Batch, jobs: int) -> JobResults:
        schedule = batch.schedule
        kinds, events = self.packed.events.shape
        bins = len(schedule.bin_ends)
        averaged_bins = bins if schedule.margin else 0
        wants_policy = batch.detailed or batch.keeps_policy
        return JobResults(
            steps=np.zeros(jobs, np.int64),
            diverged=np.zeros(jobs, np.bool_),
            counts=np.zeros((jobs, bins, events), np.int64),
            tested=np.zeros((jobs, 1, events if schedule.final_tests else 0), np.int64),
            episodes=np.zeros((jobs, averaged_bins), np.int64),
            episode_fitness=np.zeros((jobs, averaged_bins)),
            times=np.zeros((jobs, kinds if batch.detailed else 0), np.int64),
            pace=np.zeros((jobs, bins if schedule.window else 0)),
            policy=np.zeros((jobs, self.world.observations if wants_policy else 0), np.uint8),
            last_state=np.zeros(jobs, np.int64),
        )

    def _results(self, batch: Batch, arrays: KernelArrays) -> Arrays:
        lives, history, agents = arrays
        by_job = lives.results._asdict() | self.program.results(agents)
        if history is not None and history.formula.is_given:
            by_job["earned"] = history.formula.earned
        results = by_candidate(batch, by_job)
        if history is not None and batch.recorded:
            job_numbers = _job_numbers(batch)
            records = [history.steps[job, : lives.results.steps[job]] for job in job_numbers.flat]
            results["records"] = as_objects(records, job_numbers.shape)
        return results
