"""From a batch to one agent after another, and from what each has tallied back to results."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays
from optreward.engine.cpu.networks.adapters import adapter_for
from optreward.engine.cpu.networks.agents import STEP_SECONDS, Agent, AgentPlan
from optreward.engine.cpu.networks.scores import as_results
from optreward.engine.interface import LEARNED, Batch, Setup, as_objects
from optreward.engine.network_settings import Approximate
from optreward.engine.schedule import schedule_of
from optreward.formulas.registers import MAX_PARTS, no_code
from optreward.problems.pieces import Piece, Progress, as_one_lifetime, blocks, work_through


class NetworkBackend:
    lanes = 1
    width = None

    def __init__(self, setup: Setup) -> None:
        assert isinstance(setup.learner, Approximate)
        self.setup = setup
        self.learner = setup.learner
        self.adapter = adapter_for(setup)
        self._last_decoded: tuple[bytes, Mapping[str, Any]] = b"", {}
        efforts = (self.unpaid_agent(settings).effort for settings in self.learner.largest())
        self.effort = max(efforts) + setup.reward_effort

    def unpaid_agent(self, settings: Mapping[str, Any]) -> Agent:
        """Making it refuses settings that cannot be run."""
        world = self.setup.world
        lifetime = self.setup.lifetime
        schedule = schedule_of(
            lifetime, world.phases, np.zeros(0), lifetime.bin_ends(False), detailed=False
        )
        plan = AgentPlan(
            habitat=self.adapter.habitat(0, np.zeros(len(world.columns.steps))),
            learner=self.learner,
            settings=settings,
            key=0,
            schedule=schedule,
            delayed=self.setup.delayed,
            code=no_code(),
        )
        return Agent(plan)

    def _settings(self, record: np.void) -> Mapping[str, Any]:
        """Decoding takes as long as making an agent, so the last candidate's are kept."""
        numbers, settings = self._last_decoded
        if numbers != record.tobytes():
            settings = self.learner.decoded(record)
            self._last_decoded = record.tobytes(), settings
        return settings

    def plan(self, batch: Batch, candidate: int, lifetime: int) -> AgentPlan:
        """All that one job depends on."""
        environment = int(batch.environments[lifetime])
        schedule = batch.schedule
        if schedule.window:
            by_environment = schedule.par.reshape(len(self.setup.world.weights), -1)
            schedule = schedule._replace(par=by_environment[environment])
        code = batch.payment.code or no_code()
        return AgentPlan(
            habitat=self.adapter.habitat(environment, batch.payment.table[candidate]),
            learner=self.learner,
            settings=self._settings(batch.settings[candidate]),
            key=int(batch.keys[lifetime]),
            schedule=schedule,
            delayed=self.setup.delayed,
            code=code._replace(start=code.start[candidate : candidate + 1]),
            recorded=batch.recorded,
        )

    def unborn_policy(self, batch: Batch) -> Arrays:
        return Agent(self.plan(batch, 0, 0)).policy()

    def live(self, batch: Batch, allowance: int, state: Any) -> Progress:
        def live_one(job: Piece, allowance: int, state: Any) -> Progress:
            began = time.monotonic()
            agent = Agent(self.plan(batch, job.rows[0], job.columns[0]))
            steps, state = agent.live(allowance * STEP_SECONDS, state)
            arrays = self.results(agent, batch) if state is None else None
            spent = 1 + int((time.monotonic() - began) / STEP_SECONDS)
            return Progress(steps, spent, arrays, state)

        jobs = blocks(np.arange(len(batch.settings)), len(batch.keys))
        return work_through(jobs, live_one, self.blank(batch), allowance, state)

    def blank(self, batch: Batch) -> Arrays:
        world = self.setup.world
        jobs = len(batch.settings), len(batch.keys)
        bins = len(batch.schedule.bin_ends)
        events = len(world.worth)
        blank: Arrays = {
            "steps": np.zeros(jobs, np.int64),
            "diverged": np.zeros(jobs, np.bool_),
            "counts": np.zeros((*jobs, bins, events), world.count_type),
            "tested": np.zeros((*jobs, 1, events)),
        }
        if batch.schedule.margin:
            blank["episodes"] = np.zeros((*jobs, bins), np.int64)
            blank["episode_fitness"] = np.zeros((*jobs, bins))
        if batch.schedule.window:
            blank["pace"] = np.zeros((*jobs, bins))
        if batch.detailed:
            blank["times"] = np.zeros((*jobs, len(world.columns.steps)))
        if batch.detailed and batch.payment.code:
            blank["earned"] = np.zeros((*jobs, MAX_PARTS))
        if batch.detailed and world.observations:
            blank["policy"] = np.zeros((*jobs, world.observations), np.uint8)
            blank["last_state"] = np.zeros(jobs, np.int64)
        if batch.recorded:
            blank["records"] = np.empty(jobs, object)
        if batch.keeps_policy:
            for name, array in self.unborn_policy(batch).items():
                if name.startswith(LEARNED):
                    blank[name] = np.zeros((*jobs, *array.shape), array.dtype)
        return blank

    def results(self, agent: Agent, batch: Batch) -> Arrays:
        results = {
            "steps": agent.steps,
            "diverged": agent.diverged,
            "earned": agent.earned(),
            **as_results(agent.life.scores),
            **self.adapter.results(agent, batch.detailed),
        }
        if batch.keeps_policy:
            results |= agent.policy()
        arrays = as_one_lifetime(results)
        if batch.recorded:
            arrays["records"] = as_objects([self.adapter.record(agent)], (1, 1))
        return arrays
