"""PGRD's settings, and what its planner is told of a domain. `planners.py` has the kernel."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.sparse import csr_array

from optreward.core.errors import InputError, refuse_past
from optreward.core.kernels import Kernel
from optreward.core.settings import Choices, Share
from optreward.domains.tables import TERMINAL, Tables
from optreward.learners.interface import MAX_VALUES, Learner
from optreward.learners.lanes import padded
from optreward.learners.planners import Agents, live
from optreward.learners.planning import PAST, Outlook, Plan
from optreward.learners.world import World
from optreward.machines.wiring import Wiring
from optreward.rewards.settings import RewardSettings


class PGRD(Learner):
    kernel = Kernel(live)
    lanes = 1
    unrolls = False
    adapts_reward = True
    scales = {"alpha": "log", "gamma": "horizon"}

    name: str = "pgrd"
    depth: Choices[Annotated[int, Field(ge=0, le=100)]] = Field(
        [2], description="How many steps the agent plans ahead, beyond the next one."
    )
    alpha: Choices[Share] = Field(
        [7e-4],
        description="The rate at which the agent adapts its reward. With 0, the reward stays "
        "fixed.",
    )
    beta: Choices[Share] = Field([0.4], description="How slowly the gradient's trace fades.")
    gamma: Choices[Share] = Field([0.95], description="The discount factor.")
    greed: Choices[Annotated[float, Field(ge=0, le=1e6)]] = Field(
        [100.0],
        description="The inverse temperature: the agent acts by the softmax of this times its "
        "action values.",
    )
    adapts: Choices[Literal["terms", "table"]] = Field(
        ["terms"], description='It adapts its "terms", or a "table" by observation and action.'
    )

    def check(self, reward: RewardSettings) -> None:
        if reward.delayed or "surprise" in reward.features:
            raise InputError(
                "learner.name = 'pgrd' plans with rewards that it has yet to get, so it cannot use "
                "reward.delayed or the feature 'surprise'. Remove that, or use another learner."
            )

    def effort(self, world: World, wiring: Wiring | None) -> int:
        return 20 + world.rows * world.actions * (2 + max(self.depth)) // 2

    def briefing(self, tables: Tables) -> tuple[Outlook]:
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

    def mind(self, world: World, lanes: int, settings: NDArray[np.void], *told: Any) -> Any:
        (outlook,), span = told, padded.py_func(world.rows + 1)
        entries, levels = span * world.actions, int(settings["depth"].max()) + 1
        plan = (PAST, entries), (levels, entries), (levels, span), entries, (2, span), world.actions
        model, weights = (lanes, outlook.width, entries), outlook.features.shape[1] + PAST + entries
        own = (np.zeros((lanes, size)) for size in (entries, span + 2, weights, weights))
        counts = np.zeros(model, np.int32), np.zeros(model), np.zeros(model, np.int32)
        return Plan(*map(np.zeros, plan)), Agents(*counts, *own)
