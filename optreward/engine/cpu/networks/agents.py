"""One agent's lifetime, in pieces that can be stored and resumed."""

import time
from collections.abc import Mapping
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.engine.cpu.networks import environment_steps
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.life import BROKEN, CLOCK, COPY, DIVERGED, NOTE, AgentLife
from optreward.engine.cpu.networks.program import NetworkProgram
from optreward.engine.cpu.networks.scores import new_scores
from optreward.engine.cpu.networks.step_formula import Sources, new_formula
from optreward.engine.cpu.networks.visits import new_visits
from optreward.engine.network_settings import Approximate
from optreward.engine.schedule import Schedule
from optreward.formulas.registers import MAX_PARTS, PARTS, Code
from optreward.simulators.dynamics import Dynamics, DynamicsSession

STEP_SECONDS = 4e-9  # of a tabular learner, in which executors count
CALL_SECONDS = 0.01  # Calls of a kernel grow until they take this long.
COPYING_SECONDS = 5e-10  # for each byte of a state
RESUMING_SHARE = 0.03  # of the time, at most


class Habitat(NamedTuple):
    """One environment, with the part of a reward that is lowered to a table."""

    dynamics: Dynamics
    pay: Floats  # [amount] in reward
    shift: float  # what every step pays
    worth: Floats  # [amount] in fitness
    sources: Sources  # of a formula's inputs
    sites: Integers  # [observation] if the domain names them, and else empty


class AgentPlan(NamedTuple):
    """All that one lifetime depends on."""

    habitat: Habitat
    learner: Approximate
    settings: Mapping[str, Any]
    key: int
    schedule: Schedule
    """Its `par` is that of this environment alone."""
    delayed: bool
    code: Code
    """For one candidate, or without instructions. What it pays is added to the rest."""
    recorded: int = 0
    """The most steps to record."""


class Agent:
    """A lifetime's arrays. Making one runs nothing, and refuses what cannot be run."""

    def __init__(self, plan: AgentPlan) -> None:
        dynamics = plan.habitat.dynamics
        steps = plan.schedule.steps
        plan.learner.check_spaces(dynamics.spaces)
        self.plan = plan
        self.allocator = Allocator()
        program: type[NetworkProgram] = plan.learner.program_on("cpu")
        self.program = program(self.allocator, plan.settings, dynamics.spaces, steps)
        self.rows = self.allocator.zeros(self.program.copies + 1, dynamics.row)
        self.snapshots = self.allocator.zeros((plan.recorded, 2), dynamics.row)
        self.life = self._new_life()
        self.clock = self.life.clock[0]

    def _new_life(self) -> AgentLife:
        plan = self.plan
        habitat = plan.habitat
        schedule = plan.schedule
        allocator = self.allocator
        copies = len(self.rows)
        row_size = habitat.dynamics.row.itemsize
        clock = {
            "key": plan.key,
            "delayed": plan.delayed,
            "shift": habitat.shift,
            "horizon": 1 / max(1 - plan.settings["gamma"], 1 / schedule.steps),
            "largest": self.program.largest_first_value,
        }
        spaces = habitat.dynamics.spaces
        return AgentLife(
            schedule=schedule,
            clock=allocator.record(CLOCK, clock),
            copies=allocator.zeros(copies, COPY),
            rows=self.rows.view(np.uint8).reshape(copies, row_size),
            actions=self.rows["action"],
            amounts=self.rows["amounts"],
            observations=self.rows["observation"],
            pay=np.array(habitat.pay, float),
            worth=np.array(habitat.worth, float),
            formula=new_formula(allocator, plan.code, habitat.sources, copies),
            visits=new_visits(allocator, plan.code, spaces, habitat.sites, schedule.steps),
            tallies=allocator.zeros((len(schedule.bin_ends) + 1, len(habitat.worth) + 2), float),
            scores=new_scores(allocator, schedule, self.program.copies),
            notes=allocator.zeros(plan.recorded, NOTE),
            snapshots=self.snapshots.view(np.uint8).reshape(plan.recorded, 2, row_size),
        )

    @property
    def steps(self) -> int:
        return int(self.clock["step"] + self.clock["tested"])

    @property
    def diverged(self) -> bool:
        return bool(self.clock["health"] == DIVERGED)

    @property
    def effort(self) -> int:
        return self.program.effort + self.plan.habitat.dynamics.effort

    def averaged(self, sums: Any) -> Floats:
        """Sums over the steps that fitness counts, as those of the mean test if final tests do."""
        return np.asarray(sums / max(1, self.plan.schedule.final_tests))

    def earned(self) -> Floats:
        """What each part of its formula paid."""
        by_copy = self.life.formula.registers[:, PARTS : PARTS + MAX_PARTS, 0]
        return self.averaged(by_copy.sum(axis=0))

    def policy(self) -> Arrays:
        spaces = self.plan.habitat.dynamics.spaces
        facts: dict[str, Any] = {
            "observation_size": len(spaces.names),
            "one_hot": spaces.categories > 0,
        }
        if spaces.categories:
            facts |= {"categories": spaces.categories, "first_category": spaces.first_category}
        if spaces.limits is None:
            facts["first_choices"] = spaces.first_choices
        else:
            facts["limits"] = spaces.limits
        if spaces.parts:
            facts["parts"] = spaces.parts
        if spaces.action_shape is not None:
            facts["action_shape"] = np.array(spaces.action_shape, np.int64)
        return self.program.policy() | {name: np.asarray(fact) for name, fact in facts.items()}

    def _enter(self, session: DynamicsSession, is_newborn: bool) -> None:
        self.clock["address"] = session.address
        self.clock["shared"] = session.shared
        if is_newborn:
            environment_steps.begin(self.life)
            self.program.be_born(self.life, self.program.mind)

    def be_born(self) -> None:
        """Only that, for a life that goes on elsewhere. Its dynamics must keep all in its rows."""
        with closing(self.plan.habitat.dynamics.open(self.rows, None)) as session:
            self._enter(session, is_newborn=True)

    def live(self, seconds: float, state: Any) -> tuple[int, Any]:
        """Go on from a state, or from birth. Gives the steps taken, and a state unless it ended."""
        saved = None
        if state is not None:
            stored_arrays, saved = state
            for array, stored in zip(self.allocator.arrays, stored_arrays, strict=True):
                array[:] = stored  # A copy, since a unit may be run twice.
        before = self.steps
        with closing(self.plan.habitat.dynamics.open(self.rows, saved)) as session:
            self._enter(session, is_newborn=state is None)
            while True:
                resuming = session.opening + COPYING_SECONDS * self.allocator.size
                ended = self._work(max(seconds, resuming / RESUMING_SHARE))
                if self.clock["health"] == BROKEN:
                    session.explain(self.clock["failure"])
                if ended:
                    return self.steps - before, None
                saved = session.saved()
                if saved is not None:  # Otherwise it cannot pause here.
                    return self.steps - before, (tuple(self.allocator.arrays), saved)

    def _work(self, seconds: float) -> bool:
        """For about so long. Gives whether life is over."""
        turns = 4
        kernel = self.program.live.typed_for(self.life, self.program.mind, turns)
        called_at = time.monotonic()
        deadline = called_at + seconds
        while not kernel(self.life, self.program.mind, turns):
            now = time.monotonic()
            if now >= deadline:
                return False
            turns = turns * 4 if now - called_at < CALL_SECONDS else max(1, turns // 2)
            called_at = now
        return True
