"""The back end for networks on a card. Its agents are born on the CPU, and then live on the card.

Their sums are added in another order there, so a lifetime soon goes another way than on the CPU.
It does not depend on the other lifetimes of its launch, or on where launches end.
"""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, ClassVar

import numpy as np

from optreward.card import heap, ptx
from optreward.card.jobs import Grid, holding, the_card
from optreward.card.kernels import CardKernel, Program
from optreward.compiler import stops
from optreward.core.arrays import Arrays
from optreward.core.devices import CUDA, OR_THE_CPU, Width, card_work
from optreward.core.errors import InputError, refuse_past
from optreward.engine.cpu.networks.agents import Agent
from optreward.engine.cpu.networks.backend import NetworkBackend
from optreward.engine.cpu.networks.life import BROKEN, CLOCK
from optreward.engine.cuda import checks
from optreward.engine.cuda.copies import CardAgent
from optreward.engine.cuda.launches import launch_until
from optreward.engine.cuda.network import THREADS
from optreward.engine.interface import Batch, Setup
from optreward.engine.worlds.stepped import SteppedWorld
from optreward.problems.pieces import Piece, Progress, blocks, work_through
from optreward.simulators.compiled_simulator import CompiledSimulator

MOST_JOBS = 792
"""Twice as many as an H100 or an H200 holds at once."""
MOST_BYTES = 1_000_000_000  # of one batch
MOST_SHARED_BYTES = 226 * 1024  # that any card gives a block
TURN_STEPS = 100_000
"""A turn is taken to last as long as so many tabular steps, until a launch has been timed."""

CHECKED_STEPS = 64  # of each copy
ROUNDING = 1e-4  # as a share


class CardNetworkProgram:
    """What the file `cuda.py` of a learner with networks provides."""

    live: ClassVar[CardKernel]
    """It takes a `CardAgent` whose mind is that of the learner's CPU program, and some turns."""

    @staticmethod
    def shared_bytes(mind: Any) -> int:
        raise NotImplementedError

    @staticmethod
    def minibatches(mind: Any) -> int:
        """The most in one pass over its samples."""
        raise NotImplementedError

    @staticmethod
    def for_one_update(settings: dict[str, Any], steps: int) -> dict[str, Any]:
        """The same settings, for a life with so many steps of each copy and then one update."""
        raise NotImplementedError


class CardNetworkBackend:
    lanes = 1

    def __init__(self, setup: Setup) -> None:
        assert isinstance(setup.world, SteppedWorld)
        assert isinstance(setup.world.dynamics, CompiledSimulator)
        self.simulator = setup.world.dynamics
        self.cpu = NetworkBackend(setup)
        self.effort = self.cpu.effort
        self.program: type[CardNetworkProgram] = setup.learner.program_on(CUDA)
        largest = [self.cpu.unpaid_agent(settings) for settings in self.cpu.learner.largest()]
        self._shared_bytes = max(self.program.shared_bytes(each.program.mind) for each in largest)
        self._refuse_past(MOST_SHARED_BYTES, "any GPU")
        size = max(each.allocator.size + heap.SCRATCH * len(each.rows) for each in largest)
        self.width = Width(1, max(1, min(MOST_JOBS, MOST_BYTES // size)))
        self._checking = threading.Lock()
        self._is_checked = False

    def _refuse_past(self, most: int, card: str) -> None:
        refuse_past(
            most,
            self._shared_bytes,
            f"The bytes of shared memory that these networks need on {card}",
            f"Use fewer or smaller layers in learner.net_arch. {OR_THE_CPU}",
        )

    def unborn_policy(self, batch: Batch) -> Arrays:
        return self.cpu.unborn_policy(batch)

    def live(self, batch: Batch, allowance: int, state: Any) -> Progress:
        if batch.payment.code:
            card_work().left_to_cpu = "Rewards that are no weighted sum of terms and events"
            return self.cpu.live(batch, allowance, state)
        self.check_card(batch)

        def live_piece(piece: Piece, allowance: int, state: Any) -> Progress:
            began = time.monotonic()
            jobs = [(row, column) for row in piece.rows for column in piece.columns]
            agents = [Agent(self.cpu.plan(batch, *job)) for job in jobs]
            steps, state = self.live_agents(agents, allowance, state, began)
            card_work().steps += steps
            arrays = self._results(agents, batch, len(piece.rows)) if state is None else None
            return Progress(steps, checks.as_allowance(time.monotonic() - began), arrays, state)

        lifetimes = len(batch.keys)
        width = min(lifetimes, self.width.most)
        pieces = blocks(np.arange(len(batch.settings)), lifetimes, self.width.most // width, width)
        return work_through(pieces, live_piece, self.cpu.blank(batch), allowance, state)

    def _results(self, agents: Sequence[Agent], batch: Batch, candidates: int) -> Arrays:
        """Networks of different shapes are never asked for their policies together."""
        each = [self.cpu.results(agent, batch) for agent in agents]
        jobs = candidates, len(agents) // candidates
        return {
            name: np.concatenate([found[name] for found in each]).reshape(jobs + first.shape[2:])
            for name, first in each[0].items()
        }

    def _on_card(self, agent: Agent, scratch: Any, is_over: Any) -> CardAgent:
        """What it adds is the agent's own from now on, and so a part of its state."""
        copies = agent.program.copies
        zeros = agent.allocator.zeros
        return CardAgent(
            life=agent.life,
            mind=agent.program.mind,
            clocks=zeros(copies, CLOCK),
            tallies=zeros((copies, *agent.life.tallies.shape), float),
            scratch=scratch,
            minibatches=zeros((self.program.minibatches(agent.program.mind), 2), float),
            is_over=is_over,
        )

    def live_agents(
        self, agents: Sequence[Agent], allowance: int, state: Any, began: float
    ) -> tuple[int, Any]:
        """Gives the steps taken, and a state unless all their lives have ended."""
        copies = max(len(agent.rows) for agent in agents)
        scratch = np.zeros((len(agents), copies, heap.SCRATCH), np.uint8)
        are_over = np.zeros((len(agents), 1), np.bool_)
        parcels = list(map(self._on_card, agents, scratch, are_over))
        changing = [array for agent in agents for array in agent.allocator.arrays]
        if state is None:
            for agent in agents:
                agent.be_born()
        else:
            ends = np.cumsum([len(array) for array in changing])
            for array, stored in zip(changing, np.split(state, ends[:-1]), strict=True):
                array[:] = stored
        before = sum(agent.steps for agent in agents)
        shared_bytes = max(self.program.shared_bytes(parcel.mind) for parcel in parcels)
        grid = Grid(len(agents), THREADS, shared_bytes)
        with holding(self._program(parcels[0]), grid, parcels, [scratch, are_over]) as held:

            def is_over() -> bool:
                held.fetch([are_over])
                return bool(are_over.all())

            turns = 1 + allowance // TURN_STEPS
            has_ended = launch_until(is_over, held, turns, allowance, time.monotonic() - began)
            held.fetch(changing)
        for agent in agents:
            if agent.clock["health"] == BROKEN:
                self._explain(agent)
        steps = sum(agent.steps for agent in agents) - before
        if not has_ended:
            return steps, np.concatenate(changing)
        for parcel in parcels:
            parcel.life.tallies[...] += parcel.tallies.sum(axis=0)
        return steps, None

    def _explain(self, agent: Agent) -> None:
        """Make the failed call again on the CPU, which says what is wrong with the simulator."""
        request, copy, key, age = agent.clock["failure"].item()
        rows = agent.rows[copy : copy + 1].copy()
        site = int(rows["state"]["stream"][0]) >> stops.REASON_BITS
        rows["state"]["now"] = rows["state"]["before"]
        with closing(self.simulator.open(rows, None)) as session:
            session.ask(request, key, age)
            if not (np.isfinite(rows["amounts"]).all() and np.isfinite(rows["observation"]).all()):
                session.explain(np.array([(request, 0, key, age)], agent.clock["failure"].dtype)[0])
        raise InputError(
            f"{self.simulator.title} stopped on the GPU and not on the CPU, at "
            f"{self.simulator.code.place_of_site(site, 'step')}. On a GPU, the arrays and lists "
            f"that one step makes may have {heap.SCRATCH:,} bytes in all. Make fewer, or keep them "
            f"in `state`. {OR_THE_CPU}"
        )

    def _callback(self) -> str:
        callback = self.simulator.for_a_card()
        if sites := ptx.sites_of_what_is_lacking(callback):
            places = dict.fromkeys(self.simulator.code.place_of_site(at, "step") for at in sites)
            raise InputError(
                f"{self.simulator.title} cannot run on a GPU, at {' and at '.join(places)}. Code "
                "there can use numbers, tuples, arrays, lists and `math`, but no dicts, sets, "
                "text, `print` or recursion, and of linear algebra only `np.linalg.norm(x)`. For "
                f"`a @ b`, write `(a * b).sum(axis=-1)`. {OR_THE_CPU}"
            )
        return callback

    def _program(self, parcel: CardAgent) -> Program:
        return self.program.live.program(parcel, self._callback())

    def program_for(self, batch: Batch) -> Program:
        agent = Agent(self.cpu.plan(batch, 0, 0))
        return self._program(
            self._on_card(agent, np.zeros((2, 2), np.uint8), np.zeros(1, np.bool_))
        )

    def check_program(self, batch: Batch) -> None:
        self._callback()

    def check_card(self, like: Batch) -> None:
        """Once, live a short life with one update on both devices. They must agree to rounding."""
        with self._checking:
            if self._is_checked:
                return
            card = the_card()
            self._refuse_past(card.shared_memory, card.name)
            plan = self.cpu.plan(checks.trial_like(like, 1, 1, like.schedule.steps), 0, 0)
            steps = CHECKED_STEPS * plan.settings["n_envs"]
            schedule = plan.schedule._replace(
                steps=steps, bin_ends=np.array([steps]), tested=False, final_tests=0
            )
            settings = self.program.for_one_update(dict(plan.settings), CHECKED_STEPS)
            plan = plan._replace(settings=settings, schedule=schedule, recorded=steps)
            expected = Agent(plan)
            expected.live(np.inf, None)
            found = Agent(plan)
            self.live_agents([found], checks.as_allowance(3600), None, time.monotonic())
            for what, read in _COMPARED.items():
                if not _is_close(read(found), read(expected)):
                    raise checks.differs(card, what)
            self._is_checked = True


_COMPARED: dict[str, Callable[[Agent], Any]] = {
    "what the simulator's agent sees": lambda agent: agent.snapshots["observation"],
    "the simulator's terms and events": lambda agent: agent.snapshots["amounts"],
    "a network's first gradient": lambda agent: agent.program.mind.adam.mean,
    "a network's first update": lambda agent: agent.program.mind.actor.weights,
}


def _is_close(found: Any, expected: Any) -> bool:
    """A learner may diverge on both devices alike."""
    found, expected = (
        np.nan_to_num(each.astype(float), posinf=0, neginf=0) for each in (found, expected)
    )
    return bool(np.linalg.norm(found - expected) <= ROUNDING * np.linalg.norm(expected))
