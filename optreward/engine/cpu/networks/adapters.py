"""Each kind of world as an agent's habitat, and the agent's tallies as that world's results."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.engine.cpu.networks.agents import Agent, Habitat
from optreward.engine.cpu.networks.life import EPISODES_ENDED, THEIR_FITNESS
from optreward.engine.cpu.networks.scores import as_results
from optreward.engine.cpu.networks.step_formula import sources_in
from optreward.engine.cpu.networks.table_dynamics import SharedTables, TableDynamics
from optreward.engine.interface import Setup
from optreward.engine.worlds.stepped import Recording, SteppedWorld
from optreward.engine.worlds.tabular import STEP, TabularWorld
from optreward.simulators.dynamics import GOES_ON, PAUSED
from optreward.simulators.policy import Policy


class Adapter(Protocol):
    def habitat(self, environment: int, table: Floats) -> Habitat:
        """For a table of pay [column]."""

    def results(self, agent: Agent, detailed: bool) -> dict[str, Any]:
        """Those of `engine/interface.py` that depend on the kind of world."""

    def record(self, agent: Agent) -> Any:
        """What the world's `history` takes."""


def adapter_for(setup: Setup) -> Adapter:
    if isinstance(setup.world, TabularWorld):
        scores_tests = setup.lifetime.tested or setup.lifetime.final_tests > 0
        return _TabularAdapter(setup.world, scores_tests)
    assert isinstance(setup.world, SteppedWorld)
    return _SteppedAdapter(setup.world)


class _SteppedAdapter:
    """A step's amounts are the world's columns, but for the last, which is the step itself."""

    def __init__(self, world: SteppedWorld) -> None:
        self.world = world
        self.sources = sources_in(world.dynamics.row, world.paths)

    def habitat(self, environment: int, table: Floats) -> Habitat:
        return Habitat(
            dynamics=self.world.dynamics,
            pay=table[:-1],
            shift=table[-1],
            worth=self.world.worth_of_amounts,
            sources=self.sources,
            sites=np.zeros(0, np.int64),
        )

    def results(self, agent: Agent, detailed: bool) -> dict[str, Any]:
        schedule = agent.plan.schedule
        counts = agent.life.tallies[:-1].copy()
        tested = agent.averaged(agent.life.tallies[-1])
        if schedule.margin:  # The counts then tell of the episodes that are scored.
            scores = as_results(agent.life.scores)
            counts[:, EPISODES_ENDED] = scores["episodes"]
            counts[:, THEIR_FITNESS] = scores["episode_fitness"]
        scored = tested if schedule.final_tests else counts.sum(axis=0)
        scores_tests = schedule.tested or schedule.final_tests
        steps = agent.averaged(agent.clock["tested" if scores_tests else "step"])
        times = np.append(scored[:EPISODES_ENDED], steps)
        return {
            "counts": self.world.counts_in(counts),
            "tested": self.world.counts_in(tested[None]),
            "times": times,
        }

    def record(self, agent: Agent) -> Recording:
        notes = agent.life.notes[: agent.steps]
        before, after = agent.snapshots[: agent.steps].T
        return Recording(notes=notes, before=before, after=after, testing=notes["testing"])


class _TabularAdapter:
    """A step's amounts are what the table pays for it, and then the count of each event."""

    def __init__(self, world: TabularWorld, scores_tests: bool) -> None:
        self.tables = SharedTables(world.tables, scores_tests)
        self.pay = np.append(1.0, np.zeros(len(world.worth)))  # [amount]
        self.worth = np.append(0, world.worth)  # [amount]
        sources = sources_in(self.tables.row, [("state", "kind")])
        self.sources = sources._replace(by_kind=world.columns.values)

    def habitat(self, environment: int, table: Floats) -> Habitat:
        return Habitat(
            dynamics=TableDynamics(self.tables, environment, table),
            pay=self.pay,
            shift=0.0,
            worth=self.worth,
            sources=self.sources,
            sites=self.tables.sites(environment),
        )

    def results(self, agent: Agent, detailed: bool) -> dict[str, Any]:
        dynamics = agent.plan.habitat.dynamics
        assert isinstance(dynamics, TableDynamics)
        events = agent.life.tallies[:, 1:EPISODES_ENDED]
        last_copy = -1 if self.tables.scores_tests else 0
        results = {
            "counts": events[:-1],
            "tested": agent.averaged(events[-1:]),
            "times": agent.averaged(dynamics.times),
            "last_state": agent.rows["state"]["reached"][last_copy],
        }
        if detailed:
            observations = np.arange(dynamics.spaces.categories)
            with np.errstate(all="ignore"):  # It may have diverged.
                results["policy"] = Policy(agent.policy())(observations[:, None])
        return results

    def record(self, agent: Agent) -> NDArray[np.void]:
        notes = agent.life.notes[: agent.steps]
        before, after = agent.snapshots[: agent.steps].T
        record = np.zeros(len(notes), STEP)
        record["state"] = before["state"]["state"]
        record["action"] = before["action"][:, 0]
        record["next_state"] = after["state"]["state"]
        record["kind"] = after["state"]["kind"]
        for name in ("copy", "testing", "reward", "value", "td_error", "advantage"):
            record[name] = notes[name]
        record["last"] = ~np.isin(notes["status"], [GOES_ON, PAUSED])
        learning = np.flatnonzero(~notes["testing"])
        record["last"][learning[-agent.program.copies :]] = True  # The end of learning cuts these.
        return record
