"""The weights of a planner's reward: what they pay, their trace z, and how they move."""

import numpy as np

from optreward.core.arrays import Floats
from optreward.engine.cpu.tables import lanes
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.learners.pgrd import curiosity, rule
from optreward.learners.pgrd.agents import Planners
from optreward.learners.pgrd.plans import Planner
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import WIDTH, load, store


@inlined
def fill_rewards(agents: Planners, lane: int, candidate: int) -> None:
    """Put an agent's unclipped R in the plan's Q_0."""
    reward = agents.plan.q[0]
    expected_pay = agents.expected_pay[lane]
    for entry in range(0, len(reward), WIDTH):
        store(reward, entry, load(expected_pay, entry))
    for feature in range(len(agents.curiosity.is_paid)):
        if agents.curiosity.is_paid[feature]:
            curiosity.work_out(agents.curiosity, feature, lane)
            amounts = agents.curiosity.amounts[feature]
            at_birth = agents.curiosity.at_birth[candidate, feature]
            weight = agents.theta.features[lane, feature] + at_birth
            for entry in range(0, len(reward), WIDTH):
                store(reward, entry, load(reward, entry) + load(amounts, entry) * weight)


@inlined
def _fade(z: Floats, beta: float) -> None:
    for weight in range(len(z)):
        z[weight] = rule.faded(z[weight], beta)


@inlined
def extend_trace(planner: Planner, agents: Planners, beta: float, adapts_table: bool) -> None:
    """Fade z, and add the plan's `by_reward` as derivatives by the weights. That is cleared."""
    outlook = agents.outlook
    z_terms = agents.z.terms[planner.lane]
    z_features = agents.z.features[planner.lane]
    z_table = agents.z.table[planner.lane]
    _fade(z_terms, beta)
    _fade(z_features, beta)
    if adapts_table:
        _fade(z_table, beta)
    for action in range(planner.actions):
        for row in range(1, planner.rows):
            entry = np.uint64(action * planner.span + row)
            by_reward = agents.plan.by_reward[entry]
            if by_reward == 0:
                continue
            agents.plan.by_reward[entry] = 0
            for feature in range(len(curiosity.PLANNED_FEATURES)):
                z_features[feature] += by_reward * agents.curiosity.amounts[feature, entry]
            if adapts_table:
                z_table[entry] += by_reward
                continue
            choice = planner.choice_0 + row * planner.actions + action
            for outcome in range(outlook.first[choice], outlook.first[choice + 1]):
                amounts = outlook.amounts[outlook.kind[outcome]]
                for term in range(len(z_terms)):
                    z_terms[term] += by_reward * outlook.share[outcome] * amounts[term]


@inlined
def reprice(lives: Lifetimes, planner: Planner, agents: Planners, rate: float) -> None:
    """Find an agent's `expected_pay` from its terms and its table, which moves at this rate."""
    outlook = agents.outlook
    lane = planner.lane
    pay_at_birth = lives.jobs.pay[lanes.candidate_of(lives, lane)]
    terms = agents.theta.terms[lane]
    table = agents.theta.table[lane]
    for row in range(1, planner.rows):
        for action in range(planner.actions):
            choice = planner.choice_0 + row * planner.actions + action
            from_terms = 0.0
            for outcome in range(outlook.first[choice], outlook.first[choice + 1]):
                kind = outlook.kind[outcome]
                pay = np.float64(pay_at_birth[kind])
                for term in range(len(terms)):
                    pay += terms[term] * outlook.amounts[kind, term]
                from_terms += outlook.share[outcome] * pay
            entry = action * planner.span + row
            table[entry] = rule.adapted(table[entry], from_terms, rate, agents.z.table[lane, entry])
            agents.expected_pay[lane, entry] = from_terms + table[entry]


@inlined
def _adapt(theta: Floats, at_birth: Floats, rate: float, z: Floats) -> None:
    for weight in range(len(theta)):
        theta[weight] = rule.adapted(theta[weight], at_birth[weight], rate, z[weight])


@inlined
def adapt(lives: Lifetimes, planner: Planner, agents: Planners, rate: float) -> None:
    """Move all of an agent's weights along z, at the `rate` alpha * fitness."""
    lane = planner.lane
    candidate = lanes.candidate_of(lives, lane)
    theta = agents.theta
    z = agents.z
    _adapt(theta.terms[lane], agents.terms_at_birth[candidate], rate, z.terms[lane])
    _adapt(theta.features[lane], agents.curiosity.at_birth[candidate], rate, z.features[lane])
    reprice(lives, planner, agents, rate)
