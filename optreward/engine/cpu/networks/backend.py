"""From a batch to one agent after another, and from what each has tallied back to results."""

import time
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.engine.cpu.networks import formula_rows
from optreward.engine.cpu.networks.agents import STEP_SECONDS, Agent, Plan
from optreward.engine.cpu.networks.table_dynamics import TableDynamics
from optreward.engine.interface import LEARNED, Batch, Setup, as_objects
from optreward.engine.network_settings import Approximate
from optreward.engine.worlds.stepped import Recording, SteppedWorld
from optreward.engine.worlds.tabular import STEP, TabularWorld
from optreward.formulas.registers import MAX_PARTS
from optreward.problems.pieces import Piece, Progress, as_one_lifetime, blocks, work_through
from optreward.simulators.dynamics import GOES_ON, PAUSED, Dynamics
from optreward.simulators.policy import Policy


class _InSteppedWorld:
    """A step's amounts are the world's own, so the table holds their weights."""

    def __init__(self, world: SteppedWorld) -> None:
        self.world = world
        self.worth = world.worth_of_amounts
        self.sources = formula_rows.sources_in(world.dynamics.row, world.paths)

    def paying(self, environment: int, table: Floats) -> tuple[Dynamics, Floats, float]:
        """The dynamics, the weight of each of their amounts, and the constant that is added."""
        return self.world.dynamics, table[:-1], table[-1]

    def results(self, agent: Agent, detailed: bool) -> dict[str, Any]:
        tests = agent.plan.tests
        counts = agent.life.tallies[:-1]
        scored = agent.tested() if tests else counts.sum(axis=0)
        steps = agent.clock["tested"] / tests if tests else agent.clock["step"]
        times = np.append(scored[: len(self.worth)], steps)
        return {
            "counts": self.world.counts_in(counts),
            "tested": self.world.counts_in(agent.tested()[None]),
            "times": times,
        }

    def record(self, agent: Agent) -> Recording:
        before, after = agent.snapshots[: agent.steps].T
        testing = np.arange(agent.steps) >= agent.plan.steps
        return Recording(agent.life.notes[: agent.steps], before, after, testing)


class _InTabularWorld:
    """A step's amounts are what the table pays for it, and then the count of each event."""

    def __init__(self, world: TabularWorld, setup: Setup) -> None:
        self.dynamics = TableDynamics(world.tables, setup.lifetime)
        self.worth = np.append(0, world.worth)
        sources = formula_rows.sources_in(self.dynamics.row, [("state", "kind")])
        self.sources = sources._replace(by_kind=world.columns.values)

    def paying(self, environment: int, table: Floats) -> tuple[Dynamics, Floats, float]:
        return self.dynamics.of(environment, table), np.eye(1, len(self.worth))[0], 0.0

    def results(self, agent: Agent, detailed: bool) -> dict[str, Any]:
        environment: Any = agent.plan.dynamics
        results = {
            "counts": agent.life.tallies[:-1, 1:-2],
            "tested": agent.tested()[None, 1:-2],
            "times": environment.times / max(1, agent.plan.tests),
            "last_state": agent.rows["state"]["state"][0],
        }
        if detailed:
            observations = np.arange(environment.spaces.categories)
            with np.errstate(all="ignore"):  # It may have diverged.
                results["policy"] = Policy(agent.policy())(observations[:, None])
        return results

    def record(self, agent: Agent) -> Any:
        notes = agent.life.notes[: agent.steps]
        before, after = agent.snapshots[: agent.steps].T
        record = np.zeros(agent.steps, STEP)
        record["state"] = before["state"]["state"]
        record["action"] = before["action"][:, 0]
        record["next_state"] = after["state"]["state"]
        record["kind"] = after["state"]["kind"]
        for name in ("reward", "value", "td_error", "advantage"):
            record[name] = notes[name]
        record["testing"] = np.arange(len(record)) >= agent.plan.steps
        record["last"] = ~np.isin(notes["status"], [GOES_ON, PAUSED])
        return record


class NetworkBackend:
    lanes = 1

    def __init__(self, setup: Setup) -> None:
        assert isinstance(setup.learner, Approximate)
        self.setup = setup
        self.learner = setup.learner
        self.adapter: _InSteppedWorld | _InTabularWorld
        if isinstance(setup.world, TabularWorld):
            self.adapter = _InTabularWorld(setup.world, setup)
        else:
            assert isinstance(setup.world, SteppedWorld)
            self.adapter = _InSteppedWorld(setup.world)
        unpaid = np.zeros(len(setup.world.columns.steps))
        plans = (self._plan(settings, 0, 0, unpaid) for settings in self.learner.largest())
        self.effort = max(Agent(plan).effort for plan in plans) + setup.reward_effort

    def _plan(self, settings: dict[str, Any], key: int, environment: int, table: Floats) -> Plan:
        lifetime = self.setup.lifetime
        dynamics, pay, shift = self.adapter.paying(environment, table)
        return Plan(
            dynamics=dynamics,
            learner=self.learner,
            settings=settings,
            key=key,
            steps=lifetime.steps,
            limit=lifetime.episode,
            tests=lifetime.final_tests,
            delayed=self.setup.delayed,
            pay=pay,
            worth=self.adapter.worth,
            bin_ends=np.array([lifetime.steps]),
            shift=shift,
        )

    def plan(self, batch: Batch, candidate: int, lifetime: int) -> Plan:
        """All that one job depends on."""
        plan = self._plan(
            self.learner.decoded(batch.settings[candidate]),
            int(batch.keys[lifetime]),
            int(batch.environments[lifetime]),
            batch.payment.table[candidate],
        )
        if code := batch.payment.code:
            code = code._replace(start=code.start[candidate : candidate + 1])
            plan = plan._replace(formula=(code, self.adapter.sources))
        return plan._replace(bin_ends=batch.schedule.bin_ends, recorded=batch.recorded > 0)

    def unborn_policy(self, batch: Batch) -> Arrays:
        return Agent(self.plan(batch, 0, 0)).policy()

    def live(self, batch: Batch, allowance: int, state: Any) -> Progress:
        def live_one(job: Piece, allowance: int, state: Any) -> Progress:
            began = time.monotonic()
            agent = Agent(self.plan(batch, job.rows[0], job.columns[0]))
            steps, state = agent.live(allowance * STEP_SECONDS, state)
            arrays = self._results(agent, batch) if state is None else None
            spent = 1 + int((time.monotonic() - began) / STEP_SECONDS)
            return Progress(steps, spent, arrays, state)

        jobs = blocks(np.arange(len(batch.settings)), len(batch.keys))
        return work_through(jobs, live_one, self._blank(batch), allowance, state)

    def _blank(self, batch: Batch) -> Arrays:
        world = self.setup.world
        jobs = len(batch.settings), len(batch.keys)
        events = len(world.worth)
        blank: Arrays = {
            "steps": np.zeros(jobs, np.int64),
            "diverged": np.zeros(jobs, np.bool_),
            "counts": np.zeros((*jobs, len(batch.schedule.bin_ends), events), world.count_type),
            "tested": np.zeros((*jobs, 1, events)),
        }
        if batch.detailed:
            blank["times"] = np.zeros((*jobs, len(world.columns.steps)))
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

    def _results(self, agent: Agent, batch: Batch) -> Arrays:
        results = self.adapter.results(agent, batch.detailed)
        results |= {"steps": agent.steps, "diverged": agent.diverged, "earned": agent.earned()}
        if batch.keeps_policy:
            results |= agent.policy()
        arrays = as_one_lifetime(results)
        if batch.recorded:
            arrays["records"] = as_objects([self.adapter.record(agent)], (1, 1))
        return arrays
