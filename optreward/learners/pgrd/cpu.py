"""The arrays that PGRD's planner needs of a domain. `planners.py` has the kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from optreward.core.errors import refuse_past
from optreward.domains.tables import TERMINAL, Tables
from optreward.engine.cpu.tables.lanes import padded
from optreward.engine.cpu.tables.program import MAX_VALUES, TableProgram
from optreward.engine.packed_tables import PackedTables
from optreward.learners.pgrd.kernel import PAST, Outlook, Plan
from optreward.learners.pgrd.planners import Agents, live
from optreward.machines.wiring import Wiring
from optreward.numerics.kernels import Kernel


class PlannerProgram(TableProgram):
    kernel = Kernel(live)
    lanes = 1
    unrolls = False

    def effort(self, packed: PackedTables, wiring: Wiring | None) -> int:
        return 20 + packed.rows * packed.actions * (2 + int(max(self.learner.depth))) // 2

    def of_domain(self, tables: Tables) -> tuple[Outlook]:
        """The states that look alike count equally in what an action is expected to pay."""
        first, phases, features = tables.first_observation, len(tables.phases), tables.amounts()
        state, phase, action = np.unravel_index(
            tables.choices(), (tables.states, phases, tables.actions)
        )
        seen = np.repeat(first[:-1], np.diff(tables.first_state)) + tables.observation
        entry, entries = seen[state] * tables.actions + action, first[-1] * tables.actions
        places, shape = (phase * entries + entry, tables.kind), (phases * entries, len(features))
        kinds = csr_array((tables.probability, places), shape)
        share = kinds.data / kinds.sum(axis=1).repeat(np.diff(kinds.indptr))
        ends = tables.successor == TERMINAL
        ends |= tables.pauses is not None and tables.pauses[tables.kind]
        reached = np.where(ends, 0, 1 + tables.observation[tables.successor])
        width = int(np.diff(csr_array((tables.probability, (entry, reached))).indptr).max())
        model = int(np.diff(first).max()) * tables.actions * width
        mend = "Use a smaller domain, or another learner."
        refuse_past(MAX_VALUES, model, "The transitions in a planner's model", mend)
        arrays = kinds.indptr.astype(np.int64), kinds.indices.astype(np.int64), share
        return (Outlook(*arrays, np.array(features, order="C"), width),)

    def mind(
        self, packed: PackedTables, lanes: int, settings: NDArray[np.void], *extras: Any
    ) -> Any:
        (outlook,), span = extras, padded.py_func(packed.rows + 1)
        entries, levels = span * packed.actions, int(settings["depth"].max()) + 1
        plan = (
            (PAST, entries),
            (levels, entries),
            (levels, span),
            entries,
            (2, span),
            packed.actions,
        )
        model, weights = (lanes, outlook.width, entries), outlook.features.shape[1] + PAST + entries
        own = (np.zeros((lanes, size)) for size in (entries, span + 2, weights, weights))
        counts = np.zeros(model, np.int32), np.zeros(model), np.zeros(model, np.int32)
        return Plan(*map(np.zeros, plan)), Agents(*counts, *own)
