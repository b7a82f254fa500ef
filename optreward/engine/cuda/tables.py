"""The back end for tables on a card. It gives the CPU's bits, so the two can share a run."""

import threading
import time
from typing import Any, ClassVar

import numpy as np

from optreward.card import ptx
from optreward.card.jobs import Grid, holding, the_card
from optreward.card.kernels import CardKernel, Program
from optreward.card.parcels import arrays_in
from optreward.core.arrays import Arrays
from optreward.core.devices import CUDA, Width, card_work, is_simulated
from optreward.engine.cpu.tables.backend import TableBackend, by_candidate
from optreward.engine.cpu.tables.lanes import Pack
from optreward.engine.cpu.tables.layouts import dtype_of
from optreward.engine.cuda import checks
from optreward.engine.cuda.launches import launch_until
from optreward.engine.cuda.table_loop import CardLifetimes
from optreward.engine.interface import Batch, Setup
from optreward.engine.packed_tables import CERTAIN, lay_out
from optreward.problems.pieces import Progress

SHARED_BYTES = 48 * 1024  # of a block
WARP = 32  # threads
FEWEST_THREADS = 12  # of a block, below which tables are quicker in global memory

FEWEST_JOBS = 512
"""One thread is some 50 times slower than a core, so fewer jobs end sooner on a few cores."""
MOST_JOBS = 1 << 16
MOST_BYTES = 1_000_000_000  # of one batch's tables
CORES = 100
"""A card is taken for so many, until a launch has been timed."""
MOST_FIRST_TICKS = 1_000_000
COPYING_SECONDS = 1e-9  # for each byte of a state

ON_CARD = "on the card"
"""The key that tells its states from the CPU's."""

CHECKED_CANDIDATES = 3
CHECKED_LIFETIMES = 24
CHECKED_STEPS = 2000


class CardTableProgram:
    """What the file `cuda.py` of a learner with a table provides."""

    in_shared_memory: ClassVar[CardKernel]
    in_global_memory: ClassVar[CardKernel]
    agent: ClassVar[type]
    """The class of the record of a lane's settings."""


class CardTableBackend:
    def __init__(self, setup: Setup) -> None:
        self.cpu = TableBackend(setup)
        self.lanes = self.cpu.lanes
        self.effort = self.cpu.effort
        self.program: type[CardTableProgram] = setup.learner.program_on(CUDA)
        tables = self.cpu.world.tables
        of_kinds = 2 * len(tables.gains)
        packed = self.cpu.packed
        fitting = SHARED_BYTES // (4 * (packed.rows * packed.actions + of_kinds))
        self.is_shared = fitting >= FEWEST_THREADS
        self.threads = min(WARP, fitting) if self.is_shared else ptx.MOST_THREADS
        if self.is_shared:
            packed = lay_out(tables, row_size=packed.actions)
        cuts: Any = tuple(packed.cuts) or (np.int32(CERTAIN),)  # No draw reaches that one.
        self.packed = packed._replace(cuts=cuts)
        self.numbers = packed.rows * packed.row_size + of_kinds
        most = max(1, min(MOST_JOBS, MOST_BYTES // (4 * self.numbers)))
        self.width = Width(1 if is_simulated() else FEWEST_JOBS, most)
        self._checking = threading.Lock()
        self._is_checked = False

    def unborn_policy(self, batch: Batch) -> Arrays:
        return self.cpu.unborn_policy(batch)

    def _left_to_cpu(self, batch: Batch) -> str:
        if batch.payment.code:
            return "Rewards that read the agent's past"
        if batch.recorded:
            return "Lifetimes whose steps are recorded"
        if self.width.most < self.width.fewest:
            return "Lifetimes with such large tables"
        if len(batch.settings) * len(batch.keys) < self.width.fewest:
            return "Small rounds"
        return ""

    def live(self, batch: Batch, allowance: int, state: Any) -> Progress:
        reason = self._left_to_cpu(batch)
        if reason or (state is not None and ON_CARD not in state):
            card_work().left_to_cpu = reason
            return self.cpu.live(batch, allowance, None if ON_CARD in (state or ()) else state)
        self.check_card(batch)
        progress = self._live_on_card(batch, allowance, state)
        card_work().steps += progress.steps
        return progress

    def _lifetimes(self, batch: Batch) -> CardLifetimes:
        jobs = self.cpu.jobs_of(batch)
        count = len(jobs.key)
        return CardLifetimes(
            tables=self.packed,
            schedule=batch.schedule,
            jobs=jobs,
            blank_row=(np.float32(0),) * self.packed.actions,
            results=self.cpu.blank_results(batch, count),
            ticks=np.zeros(count, np.int64),
            packs=np.zeros(count, dtype_of(Pack, lanes=1)),
            agents=np.zeros(count, dtype_of(self.program.agent, lanes=1)),
            all_recent_paces=np.zeros((count, batch.schedule.window)),
            stored=np.zeros((count, self.numbers), np.float32),
        )

    def program_for(self, batch: Batch) -> Program:
        return self._program(self._lifetimes(batch))

    def _program(self, lives: CardLifetimes) -> Program:
        kernel = self.program.in_shared_memory if self.is_shared else self.program.in_global_memory
        return kernel.program(lives)

    def _live_on_card(self, batch: Batch, allowance: int, state: Any) -> Progress:
        began = time.monotonic()
        lives = self._lifetimes(batch)
        changing = list(arrays_in(lives[lives._fields.index("results") :]))
        if state is not None:
            for array, stored in zip(changing, state[ON_CARD], strict=True):
                array[...] = stored
        before = int(lives.ticks.sum())
        jobs = len(lives.ticks)
        shared_bytes = 4 * self.numbers * self.threads if self.is_shared else 0
        grid = Grid(-(-jobs // self.threads), self.threads, shared_bytes)
        with holding(self._program(lives), grid, [lives], () if state else changing) as held:

            def is_over() -> bool:
                held.fetch([lives.results.steps])
                return bool(lives.results.steps.all())

            ticks = min(MOST_FIRST_TICKS, 1 + allowance * CORES // jobs)
            copying = COPYING_SECONDS * lives.stored.nbytes
            has_ended = launch_until(is_over, held, ticks, allowance, copying)
            held.fetch([*lives.results, lives.ticks] if has_ended else changing)
        steps = int(lives.ticks.sum()) - before
        spent = checks.as_allowance(time.monotonic() - began)
        if not has_ended:
            return Progress(steps, spent, state={ON_CARD: tuple(changing)})
        return Progress(steps, spent, by_candidate(batch, lives.results._asdict()))

    def check_program(self, batch: Batch) -> None:
        """Its kernel takes any table that the CPU's takes."""

    def check_card(self, like: Batch) -> None:
        """Once, live a few short lifetimes on both devices. They must not differ at all."""
        with self._checking:
            if self._is_checked:
                return
            card = the_card()
            batch = checks.trial_like(like, CHECKED_CANDIDATES, CHECKED_LIFETIMES, CHECKED_STEPS)
            environments = np.arange(CHECKED_LIFETIMES) % len(self.cpu.world.weights)
            batch = batch._replace(environments=environments)
            expected = checks.lived_whole(self.cpu.live, batch)
            found = checks.lived_whole(self._live_on_card, batch)
            for name in expected:
                if not np.array_equal(found[name], expected[name], equal_nan=True):
                    raise checks.differs(card, f"the {name} of lifetimes with a table")
            self._is_checked = True
