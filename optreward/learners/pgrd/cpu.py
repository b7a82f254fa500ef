"""PGRD in the lanes: a planner's birth and end. `steps.py` has what lies between."""

import numpy as np

from optreward.core.arrays import Arrays
from optreward.core.errors import refuse_past
from optreward.domains.tables import Tables
from optreward.engine.cpu.tables import loop, visits
from optreward.engine.cpu.tables.lanes import Lifetimes, padded
from optreward.engine.cpu.tables.layouts import new_record
from optreward.engine.cpu.tables.loop import KernelArrays
from optreward.engine.cpu.tables.program import MAX_VALUES, TableProgram
from optreward.engine.interface import Batch
from optreward.engine.learner import Learner
from optreward.engine.packed_tables import PackedTables
from optreward.learners.pgrd import curiosity, plans, weights
from optreward.learners.pgrd.agents import Choices, Lookahead, Planners, TransitionModel, Weights
from optreward.learners.pgrd.curiosity import PLANNED_FEATURES, new_curiosity
from optreward.learners.pgrd.outlook import outlook_of
from optreward.learners.pgrd.steps import step_until
from optreward.numerics.kernels import Kernel, inlined


@inlined
def _clear(numbers: Weights, lane: int) -> None:
    for term in range(numbers.terms.shape[1]):
        numbers.terms[lane, term] = 0
    for feature in range(numbers.features.shape[1]):
        numbers.features[lane, feature] = 0
    for entry in range(numbers.table.shape[1]):
        numbers.table[lane, entry] = 0


@inlined
def _be_born(lives: Lifetimes, agents: Planners, lane: int) -> None:
    span = agents.plan.best.shape[1]
    curiosity.note_birth(lives, agents.curiosity, lane, span)
    if not lives.pack.alive[lane]:
        return
    _clear(agents.theta, lane)
    _clear(agents.z, lane)
    model = agents.model
    _, successors, entries = model.times.shape
    for entry in range(entries):
        agents.expected_pay[lane, entry] = 0
        for successor in range(successors):
            model.row[lane, successor, entry] = span - 1  # Anywhere.
            model.chance[lane, successor, entry] = 1 if successor == 0 else 0
            model.times[lane, successor, entry] = 0


@inlined
def _settle(lives: Lifetimes, agents: Planners, lane: int) -> None:
    visits.note_clocks(lives, agents.curiosity.visits, lane)
    if lives.pack.alive[lane]:  # The phase may have changed.
        weights.reprice(lives, plans.planner_in(lives, agents, lane), agents, 0.0)


@inlined
def _retire(lives: Lifetimes, agents: Planners, lane: int) -> None:
    """Note how far the weights moved. The last step of learning has already noted the policy."""
    job = lives.pack.first_job + lane
    terms = agents.theta.terms.shape[1]
    for term in range(terms):
        agents.moved[job, term] = agents.theta.terms[lane, term]
    for feature in range(agents.theta.features.shape[1]):
        agents.moved[job, terms + feature] = agents.theta.features[lane, feature]


def _live(arrays: KernelArrays, allowance: int) -> int:
    return int(loop.live(_be_born, _settle, step_until, _retire, arrays, allowance))


class PlannerProgram(TableProgram):
    """The number of actions is a variable to its kernel, so one compilation serves all domains."""

    kernel = Kernel(_live)
    lanes = 1

    def __init__(self, learner: Learner, tables: Tables, packed: PackedTables) -> None:
        super().__init__(learner, tables, packed)
        self.outlook = outlook_of(tables)
        self.span = padded.py_func(packed.rows + 1)
        self.entries = self.span * packed.actions
        refuse_past(
            MAX_VALUES,
            (packed.rows - 1) * packed.actions * self.outlook.successors,
            "The transitions in a planner's model",
            "Use a smaller domain, or another learner.",
        )

    def effort(self) -> int:
        depth = int(max(self.learner.choices()["depth"]))
        return 20 + self.packed.rows * self.packed.actions * (2 + depth) // 2

    def new_agents(self, batch: Batch, lane_count: int) -> Planners:
        payment = batch.payment
        assert payment.weights is not None
        candidates, terms = payment.weights.shape
        levels = int(batch.settings["depth"].max()) + 1
        model_shape = lane_count, self.outlook.successors, self.entries
        return Planners(
            outlook=self.outlook,
            terms_at_birth=np.array(payment.weights, np.float64, order="C"),
            curiosity=new_curiosity(
                payment.features, candidates, self.tables, lane_count, self.entries
            ),
            model=TransitionModel(
                row=np.zeros(model_shape, np.int32),
                chance=np.zeros(model_shape),
                times=np.zeros(model_shape, np.int32),
            ),
            theta=self._new_weights(lane_count, terms),
            z=self._new_weights(lane_count, terms),
            expected_pay=np.zeros((lane_count, self.entries)),
            plan=Lookahead(
                q=np.zeros((levels, self.entries)),
                best=np.zeros((levels, self.span)),
                softmax_weights=np.zeros(self.packed.actions),
                by_reward=np.zeros(self.entries),
                by_best=np.zeros((2, self.span)),
            ),
            choices=new_record(Choices),
            planned_values=np.zeros((lane_count if batch.recorded else 0, self.span)),
            moved=np.zeros((candidates * len(batch.keys), terms + len(PLANNED_FEATURES))),
        )

    def _new_weights(self, lane_count: int, terms: int) -> Weights:
        return Weights(
            terms=np.zeros((lane_count, terms)),
            features=np.zeros((lane_count, len(PLANNED_FEATURES))),
            table=np.zeros((lane_count, self.entries)),
        )

    def results(self, agents: Planners) -> Arrays:
        return {"moved": agents.moved}
