"""The life of an agent that plans: it chooses, counts what followed, and moves its weights.

`planning` has the mathematics.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.engine.cpu.tables import lanes, loop, moves, rows
from optreward.engine.cpu.tables.history import History, remember, site_of
from optreward.engine.cpu.tables.lanes import Life
from optreward.engine.cpu.tables.records import record, record_advantage
from optreward.engine.packed_tables import CERTAIN
from optreward.learners.pgrd.kernel import (
    FAINTEST,
    PAST,
    Here,
    Outlook,
    Plan,
    credit,
    look_ahead,
    look_back,
    pull_on,
    recall,
)
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import WIDTH, load, store


class Agents(NamedTuple):
    """Each by lane."""

    # T, as [width, entry]:
    reached: NDArray[np.int32]
    chance: Floats
    times: NDArray[np.int32]
    worth: Floats  # [entry] what R has from the terms and the table
    values: Floats  # [row] of the last plan, and then R and Q of the action taken
    z: Floats
    theta: Floats


@inlined
def _here(pack: Any, lane: int, life: Life, span: int, actions: int) -> Here:
    firsts, own = life.tables.first_observation, life.jobs.environment[pack.first_job + lane]
    choice = (pack.phase[lane] * firsts[-1] + firsts[own] - 1) * actions
    return Here(lane, firsts[own], choice, firsts[own + 1] - firsts[own] + 1, span, actions)


@inlined
def _choose(pack: Any, lane: int, life: Life, history: History, mind: Any) -> Any:
    actions, outlook, plan, agents = mind
    settings, count, span = (
        lanes.settings_of(pack, life.jobs, lane),
        actions,
        plan.best.shape[1],
    )
    here, now = _here(pack, lane, life, span, count), pack.row[lane] // life.tables.row_size
    reward, worth, depth = plan.q[0], agents.worth[lane], int(settings.depth)
    for at in range(0, len(reward), WIDTH):
        store(reward, at, load(worth, at))
    if history.weights.shape[1]:
        recall(here, now, lanes.learned_by(pack, lane, pack.tick), history, plan.past)
        for feature in range(PAST):
            weight = agents.theta[lane, outlook.features.shape[1] + feature]
            weight += history.weights[life.jobs.candidate[pack.first_job + lane], feature]
            for at in range(0, len(reward) * history.paid[feature], WIDTH):
                store(reward, at, load(reward, at) + load(plan.past[feature], at) * weight)
    reached, chance = agents.reached[lane], agents.chance[lane]
    look_ahead(here, depth, settings.gamma, plan, reached, chance)

    q, total, values = plan.q[depth], 0.0, agents.values[lane]
    for action in range(count):
        behind = q[action * span + now] - plan.best[depth, now]
        plan.chances[action] = np.exp(max(settings.greed * behind, np.log(FAINTEST)))
        total += plan.chances[action]
    urge, _ = moves.dice(pack.key[lane], pack.tick, 0)
    taken = rows.sample(plan.chances, 0, count, (urge + 0.5) / CERTAIN * total)
    for at in range(0, span, WIDTH):
        store(values, at, load(plan.best[depth], at))
    values[span], values[span + 1] = reward[taken * span + now], q[taken * span + now]
    if life.results.policy.shape[1] and lanes.is_last(pack, lane, pack.tick, life.schedule):
        for row in range(1, here.size):
            life.results.policy[pack.first_job + lane, row - 1] = rows.greedy(
                q, row, span, count, 0
            )

    if settings.alpha and not pack.testing[lane]:
        flow = plan.flow[(depth + 1) % 2]
        for row in range(span):
            flow[row] = 0
        for action in range(count):
            amount = settings.greed * ((action == taken) - plan.chances[action] / total)
            pull_on(np.uint64(action * span + now), amount, plan, flow, reached, chance)
        look_back(here, depth, settings.gamma, plan, reached, chance)
        credit(here, settings, plan, outlook, agents.z[lane])
    return taken


@inlined
def _nudged(distance: float, start: float, change: float) -> Any:
    return min(max(start + distance + change, -1.0), 1.0) - start if change else distance


@inlined
def _price(here: Here, rate: float, paid: Any, outlook: Outlook, agents: Agents) -> None:
    """Move the table at this rate, and find `worth` from what the candidate has `paid[kind]`."""
    theta, z, terms = agents.theta[here.lane], agents.z[here.lane], outlook.features.shape[1]
    for row in range(1, here.size):
        for action in range(here.actions):
            entry, choice = action * here.span + row, here.choice + row * here.actions + action
            start, own = 0.0, terms + PAST + entry
            for at in range(outlook.first[choice], outlook.first[choice + 1]):
                amount = np.float64(paid[outlook.kind[at]])
                for term in range(terms):
                    amount += theta[term] * outlook.features[outlook.kind[at], term]
                start += outlook.share[at] * amount
            theta[own] = _nudged(theta[own], start, rate * z[own])
            agents.worth[here.lane, entry] = start + theta[own]


@inlined
def _count(entry: int, row: int, reached: Any, chance: Any, times: Any) -> None:
    place, total = 0, 0
    while times[place, entry] and reached[place, entry] != row:
        place += 1
    reached[place, entry] = row
    times[place, entry] += 1
    for place in range(len(times)):
        total += times[place, entry]
    for place in range(len(times)):
        chance[place, entry] = times[place, entry] / total


@inlined
def _learn(pack: Any, lane: int, life: Life, history: History, mind: Any) -> None:
    actions, outlook, plan, agents = mind
    tables, jobs, span = life.tables, life.jobs, plan.best.shape[1]
    settings, values = lanes.settings_of(pack, jobs, lane), agents.values[lane]
    (left, action), row = (
        divmod(pack.entry[lane], tables.row_size),
        pack.row[lane] // tables.row_size,
    )
    error = values[span] + settings.gamma * values[row] - values[span + 1]
    record(pack, lane, pack.tick, life, history, values[span], values[left], error)
    record_advantage(pack, lane, pack.tick, history, values[span + 1] - values[left])
    if pack.testing[lane]:
        return
    here = _here(pack, lane, life, span, actions)
    if history.weights.shape[1]:
        site, now = site_of(history, here.first, left), lanes.learned_by(pack, lane, pack.tick)
        remember(history, lane, site, action, now)
        remember(history, lane, site, actions, now)
    _count(action * span + left, row, agents.reached[lane], agents.chance[lane], agents.times[lane])
    rate = settings.alpha * tables.gains[pack.kind[lane] - pack.kind_0[lane]]
    if rate:
        theta, z, own = agents.theta[lane], agents.z[lane], jobs.candidate[pack.first_job + lane]
        for term in range(jobs.terms.shape[1]):
            theta[term] = _nudged(theta[term], jobs.terms[own, term], rate * z[term])
        for feature in range(PAST):
            if history.paid[feature]:
                at = jobs.terms.shape[1] + feature
                theta[at] = _nudged(theta[at], history.weights[own, feature], rate * z[at])
        _price(here, rate, jobs.rewards[own], outlook, agents)


@inlined
def _be_born(pack: Any, lane: int, life: Life, mind: Any) -> None:
    _, _, plan, agents = mind
    anywhere = plan.best.shape[1] - 1
    if pack.alive[lane]:
        for place in range(agents.times.shape[1]):
            for entry in range(agents.times.shape[2]):
                agents.reached[lane, place, entry], agents.times[lane, place, entry] = anywhere, 0
                agents.chance[lane, place, entry], agents.worth[lane, entry] = place == 0, 0
        for at in range(agents.z.shape[1]):
            agents.z[lane, at] = agents.theta[lane, at] = 0


@inlined
def _settle(pack: Any, lane: int, life: Life, mind: Any) -> None:
    """The phase may have changed."""
    actions, outlook, plan, agents = mind
    if pack.alive[lane]:
        here = _here(pack, lane, life, plan.best.shape[1], actions)
        paid = life.jobs.rewards[life.jobs.candidate[pack.first_job + lane]]
        _price(here, 0.0, paid, outlook, agents)


@inlined
def _step_until(pack: Any, stop: int, life: Life, history: History, mind: Any) -> None:
    """Each agent plans and learns by itself. They move together."""
    ended = False
    while pack.tick < stop and not ended:
        for lane in range(pack.used):
            pack.action[lane] = _choose(pack, lane, life, history, mind) if pack.alive[lane] else 0
        for group in range(0, pack.used, WIDTH):
            dice = moves.roll(pack, group, pack.tick, life.tables)
            moves.act(pack, group, load(pack.action, group), dice)
        ended = moves.move(pack, pack.used, life.tables)
        for group in range(0, pack.used, WIDTH):
            moves.tally(pack, group, life.memory)
        for lane in range(pack.used):
            if pack.alive[lane]:
                _learn(pack, lane, life, history, mind)
        pack.tick += 1


@inlined
def _retire(pack: Any, lane: int, life: Life, mind: Any) -> None:
    _, _, _, agents = mind
    for at in range(life.results.moved.shape[1]):
        life.results.moved[pack.first_job + lane, at] = agents.theta[lane, at]


def live(
    allowance: int,
    life: Life,
    history: History,
    actions: Any,
    outlook: Outlook,
    plan: Plan,
    own: Agents,
) -> Any:
    mind = life.tables.actions, outlook, plan, own
    return loop.live(_be_born, _settle, _step_until, _retire, allowance, 0, life, history, mind)
