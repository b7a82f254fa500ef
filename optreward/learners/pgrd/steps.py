"""A step of the planners. Each plans and learns by itself, and they move together."""

from optreward.engine import draws
from optreward.engine.cpu.tables import clocks, lanes, moves, visits
from optreward.engine.cpu.tables.history import History
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.engine.cpu.tables.records import is_recorded, record_advantage, record_step
from optreward.engine.epsilon_greedy import first_best
from optreward.learners.pgrd import plans, rule, weights
from optreward.learners.pgrd.agents import Planners
from optreward.learners.pgrd.plans import Planner
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw
from optreward.numerics.vectors import WIDTH, load


@inlined
def _greedy_action(planner: Planner, agents: Planners, row: int) -> int:
    return int(first_best(agents.plan.q[planner.depth, row :: planner.span]))


@inlined
def _fill_softmax_weights(planner: Planner, agents: Planners, row: int, greed: float) -> float:
    """Weigh each action in a row by its planned value, and give the sum of the weights."""
    plan = agents.plan
    total = 0.0
    for action in range(planner.actions):
        q = plan.q[planner.depth, action * planner.span + row]
        plan.softmax_weights[action] = rule.softmax_weight(q, plan.best[planner.depth, row], greed)
        total += plan.softmax_weights[action]
    return total


@inlined
def _keep_for_record(planner: Planner, agents: Planners, entry: int) -> None:
    plan = agents.plan
    agents.choices.reward[planner.lane] = plan.q[0, entry]
    agents.choices.q[planner.lane] = plan.q[planner.depth, entry]
    for row in range(planner.span):
        agents.planned_values[planner.lane, row] = plan.best[planner.depth, row]


@inlined
def _choose(lives: Lifetimes, agents: Planners, lane: int) -> int:
    """Plan, choose an action, and add the gradient of that choice to z."""
    pack = lives.pack
    given = lanes.settings_of(lives, lane)
    planner = plans.planner_in(lives, agents, lane)
    row_now = lanes.row_number(lives, lane, pack.row[lane])
    weights.fill_rewards(agents, lane, lanes.candidate_of(lives, lane))
    plans.look_ahead(planner, agents)

    total = _fill_softmax_weights(planner, agents, row_now, given.greed)
    if lanes.in_final_test(lives, lane):
        action = _greedy_action(planner, agents, row_now)
    else:
        step_draws = draws.split(draw(pack.key[lane], pack.tick, draws.STEP), lives.tables)
        fraction = draws.as_fraction(step_draws.explore_draw)
        action = draws.sample(agents.plan.softmax_weights, fraction * total)

    if len(agents.planned_values):
        _keep_for_record(planner, agents, action * planner.span + row_now)
    if lives.results.policy.shape[1] and clocks.ends_learning(lives, lane):
        for row in range(1, planner.rows):
            lives.results.policy[pack.first_job + lane, row - 1] = _greedy_action(
                planner, agents, row
            )
    if given.alpha and not pack.testing[lane]:
        plans.look_back(planner, agents, row_now, action, given.greed, total)
        weights.extend_trace(planner, agents, given.beta, given.adapts > 0)
    return int(action)


@inlined
def _record(lives: Lifetimes, history: History, agents: Planners, lane: int) -> None:
    pack = lives.pack
    values = agents.planned_values[lane]
    value = values[lanes.row_number(lives, lane, pack.entry[lane])]
    next_value = values[lanes.row_number(lives, lane, pack.row[lane])]
    reward = agents.choices.reward[lane]
    q = agents.choices.q[lane]
    delta = rule.backed_up(reward, lanes.settings_of(lives, lane).gamma, next_value) - q
    record_step(lives, history, lane, reward, value, delta)
    record_advantage(lives, history, lane, pack.tick, q - value)


@inlined
def _learn(lives: Lifetimes, agents: Planners, lane: int) -> None:
    """Count the move just made, and adapt the reward to any fitness that it brought."""
    pack = lives.pack
    planner = plans.planner_in(lives, agents, lane)
    row_left = lanes.row_number(lives, lane, pack.entry[lane])
    entry = agents.choices.action[lane] * planner.span + row_left
    plans.count_transition(agents.model, lane, entry, lanes.row_number(lives, lane, pack.row[lane]))
    fitness = lives.tables.gains[pack.kind[lane] - pack.kind_0[lane]]
    rate = lanes.settings_of(lives, lane).alpha * fitness
    if rate:
        weights.adapt(lives, planner, agents, rate)


@inlined
def step_until(lives: Lifetimes, history: History | None, agents: Planners, stop: int) -> None:
    pack = lives.pack
    has_ended = False
    while pack.tick < stop and not has_ended:
        for lane in range(pack.used):
            agents.choices.action[lane] = _choose(lives, agents, lane) if pack.alive[lane] else 0
        for group in range(0, pack.used, WIDTH):
            step_draws = moves.draws_of(lives, group, pack.tick)
            moves.act(pack, group, load(agents.choices.action, group), step_draws)
        has_ended = moves.move(lives)
        for group in range(0, pack.used, WIDTH):
            moves.tally(lives, group)
        if agents.curiosity.visits.are_counted:
            visits.count_moves(pack, agents.curiosity.visits, lives.tables.actions)
        for lane in range(pack.used):
            if history is not None and is_recorded(history, pack.tick):
                _record(lives, history, agents, lane)
            if lanes.learns(pack, lane):
                _learn(lives, agents, lane)
        pack.tick += 1
