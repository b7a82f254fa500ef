"""Running lifetimes one after another, in pieces that can be stored and resumed."""

import time
from collections.abc import Mapping
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.core.errors import InputError
from optreward.engine.cpu.networks import environment_steps, formula_rows
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.program import NetworkProgram
from optreward.engine.learner import Learner
from optreward.formulas.registers import MAX_PARTS, PARTS, Code
from optreward.simulators.dynamics import Dynamics

STEP_SECONDS = 4e-9  # of a tabular learner, in which executors count
CALL_SECONDS = 0.01  # Calls of a kernel grow until they take this long.
COPYING_SECONDS = 5e-10  # for each byte of a state
RESUMING_SHARE = 0.03  # of the time, at most


class Plan(NamedTuple):
    """All that one lifetime depends on."""

    dynamics: Dynamics
    learner: Learner
    settings: Mapping[str, Any]
    key: int
    steps: int
    limit: int | None  # the steps of an episode
    tests: int
    delayed: bool
    pay: Floats  # [amount]
    worth: Floats  # [amount]
    bin_ends: Integers
    recorded: bool = False
    shift: float = 0
    formula: tuple[Code, formula_rows.Sources] | None = None
    """For one candidate. What it pays is added to the rest."""

    @property
    def most_steps(self) -> int:
        return self.steps + self.tests * (self.limit or 0)


class Agent:
    """A lifetime's arrays. Making one runs nothing, and refuses what cannot be run."""

    def __init__(self, plan: Plan) -> None:
        dynamics, self.plan, self.new = plan.dynamics, plan, Allocator()
        if not dynamics.spaces.chooses_one and plan.learner.name != "deep-ppo":
            cause = "have several parts" if dynamics.spaces.parts else "are continuous"
            raise InputError(
                f"learner.name = {plan.learner.name!r} chooses among a few actions, but this "
                f"domain's {cause}. Use 'deep-ppo'."
            )
        new, copies = self.new, plan.settings.get("n_envs", 1) + 1
        program: type[NetworkProgram] = plan.learner.program_on("cpu")
        self.program = program(new, plan.settings, dynamics.spaces, plan.steps)
        self.rows, noted = new(copies, dynamics.row), plan.most_steps * plan.recorded
        self.snapshots = new((noted, 2), dynamics.row)
        self.life = environment_steps.Life(
            new(1, environment_steps.CLOCK),
            new(copies, environment_steps.COPY),
            self.rows.view(np.uint8).reshape(copies, -1),
            self.rows["action"],
            self.rows["amounts"],
            self.rows["observation"],
            np.array(plan.pay, float),
            np.array(plan.worth, float),
            formula_rows.blank(new, plan.formula, copies),
            np.array(plan.bin_ends),
            new((len(plan.bin_ends) + 1, len(plan.pay) + 2), np.float64),
            new(noted, environment_steps.NOTE),
            self.snapshots.view(np.uint8).reshape(noted, 2, dynamics.row.itemsize),
        )
        self.clock = self.life.clock[0]
        for name in ("key", "steps", "limit", "tests", "delayed"):
            self.clock[name] = getattr(plan, name) or 0
        self.clock["shift"] = plan.shift
        self.clock["horizon"] = 1 / max(1 - plan.settings["gamma"], 1 / plan.steps)
        self.clock["largest"] = sum(abs(plan.settings.get(key, 0)) for key in ("q_init", "q_noise"))

    @property
    def steps(self) -> int:
        return int(self.clock["step"] + self.clock["tested"])

    @property
    def diverged(self) -> bool:
        return bool(self.clock["health"] == environment_steps.DIVERGED)

    @property
    def effort(self) -> int:
        return self.program.effort + self.plan.dynamics.effort

    def tested(self) -> Floats:
        """The tally of the mean test episode."""
        return np.asarray(self.life.tallies[-1] / max(1, self.plan.tests))

    def earned(self) -> Floats:
        """What each part of its formula paid, in the steps that count or in the mean test."""
        tallies = self.life.formula.registers[:, PARTS : PARTS + MAX_PARTS, 0]
        return np.asarray(tallies.sum(axis=0) / max(1, self.plan.tests))

    def policy(self) -> Arrays:
        spaces = self.plan.dynamics.spaces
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

    def live(self, seconds: float, state: Any) -> tuple[int, Any]:
        """Go on from a state, or from birth. Gives the steps taken, and a state unless it ended."""
        stored, saved = state or ((), None)
        for array, own in zip(self.new.arrays, stored, strict=bool(state)):
            array[:] = own  # A copy, since a unit may be run twice.
        life, program, before = self.life, self.program, self.steps
        with closing(self.plan.dynamics.open(self.rows, saved)) as session:
            self.clock["address"], self.clock["shared"] = session.address, session.shared
            if state is None:
                environment_steps.begin(life)
                program.be_born(life, program.mind)
            while True:
                resuming = session.opening + COPYING_SECONDS * self.new.size
                ended = self._work(max(seconds, resuming / RESUMING_SHARE))
                if self.clock["health"] == environment_steps.BROKEN:
                    session.explain(self.clock["failure"])
                if ended:
                    return self.steps - before, None
                if (saved := session.saved()) is not None:  # Otherwise it cannot pause here.
                    return self.steps - before, (tuple(self.new.arrays), saved)

    def _work(self, seconds: float) -> bool:
        arguments = self.life, self.program.mind
        for kernel in (self.program.learn, self.program.test):
            work, turns, began = kernel.typed_for(*arguments, 1), 4, time.monotonic()
            while not work(*arguments, turns):
                spent, began = time.monotonic() - began, time.monotonic()
                if (seconds := seconds - spent) <= 0:
                    return False
                turns = turns * 4 if spent < CALL_SECONDS else max(1, turns // 2)
        return True
