"""A planner that adapts its reward by policy gradient (Sorg, Singh and Lewis 2010).

It counts transitions between observations; an untried action leads to each of them equally.
At every step it plans afresh, in float64, with R = theta . features clipped to [-1, 1]:

    Q_0 = R        Q_d = R + gamma * T max Q_(d-1)        p = softmax(greed * Q_depth[o])

After taking a, z = beta * z + grad log p(a), and theta += alpha * fitness * z, clipped alike.
The gradient goes along greedy actions, shared among ties, and ignores the clip. It is carried
backwards, from Q_depth[o] to R, which costs less than a plan however many weights there are.

An *entry* is action * span + row, where the span is a whole number of vectors. Row 0 is the end
of an episode, and the last stands for all observations equally. Theta is held as its distance
from the candidate: for each term, for each feature of history, and for each entry of R.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.estimates import Floats, Integers
from optreward.core.kernels import inlined
from optreward.core.vectors import WIDTH, gather, load, splat, store, where
from optreward.learners import lanes, living, moving, rows
from optreward.learners.diary import (
    ACTION_NOVELTY,
    ACTION_RECENCY,
    NOVELTY,
    RECENCY,
    SURPRISE,
    Diary,
    appraise,
    novelty,
    recency,
    record,
    remember,
    site_of,
)
from optreward.learners.lanes import Life
from optreward.learners.world import CERTAIN

TIED = 1e-12
FAINTEST = 1e-100  # of a chance or of z, so that neither becomes denormal
PAST = SURPRISE  # the features of history that it can plan with


class Outlook(NamedTuple):
    """The kinds of outcome that each [phase, observation of any environment, action] can have."""

    first: Integers
    kind: Integers
    share: Floats
    features: Floats  # [kind, term]
    width: int  # the most observations that can follow one action


class Plan(NamedTuple):
    """Shared by the lanes, and made again at every step."""

    past: Floats  # [feature of history, entry]
    q: Floats  # [depth + 1, entry]
    best: Floats  # [depth + 1, row]
    pull: Floats  # [entry] of R, on the log of the chance of the action taken
    flow: Floats  # [2, row] the same of `best`, at one depth and the next
    chances: Floats  # [action]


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


class _Here(NamedTuple):
    """Where one lane is."""

    lane: int
    first: int  # its environment's first observation
    choice: int  # the place in the outlook that its row 0 would have
    size: int  # its rows, the end among them
    span: int
    actions: int


@inlined
def _here(pack: Any, lane: int, life: Life, span: int, actions: int) -> _Here:
    firsts, own = life.world.first_observation, life.jobs.environment[pack.first_job + lane]
    choice = (pack.phase[lane] * firsts[-1] + firsts[own] - 1) * actions
    return _Here(lane, firsts[own], choice, firsts[own + 1] - firsts[own] + 1, span, actions)


@inlined
def _recall(here: _Here, row_now: int, now: int, diary: Diary, past: Floats) -> None:
    lane, anything, site_now = here.lane, here.actions, site_of(diary, here.first, row_now)
    for row in range(1, here.size):
        site = site_of(diary, here.first, row)
        stale = 0.0 if site == site_now else recency(diary, lane, site, anything, now)
        new = novelty(diary, lane, site, anything) if diary.paid[NOVELTY] else 0.0
        for action in range(here.actions):
            entry = np.uint64(action * here.span + row)
            past[RECENCY, entry], past[NOVELTY, entry] = stale, new
            if diary.paid[ACTION_RECENCY]:
                past[ACTION_RECENCY, entry] = recency(diary, lane, site, action, now)
            if diary.paid[ACTION_NOVELTY]:
                past[ACTION_NOVELTY, entry] = novelty(diary, lane, site, action)


@inlined
def _look_ahead(
    here: _Here, depth: int, gamma: float, plan: Plan, reached: Any, chance: Any
) -> None:
    """From the unclipped R in Q_0."""
    span, reward, entries = here.span, plan.q[0], here.span * here.actions
    for at in range(0, entries, WIDTH):
        paid = load(reward, at)
        store(reward, at, where(paid > 1, 1.0, where(paid < -1, -1.0, paid)))
    for level in range(depth + 1):
        q, best, total = plan.q[level], plan.best[level], 0.0
        for at in range(0, span, WIDTH):
            most = load(q, at)
            for action in range(1, here.actions):
                value = load(q, action * span + at)
                most = where(value > most, value, most)
            store(best, at, most)
        for row in range(1, here.size):
            total += best[row]
        best[0], best[span - 1] = 0, total / (here.size - 1)
        for at in range(0, entries if level < depth else 0, WIDTH):
            later = splat(0.0)
            for place in range(at, chance.size, entries):
                later = later + load(chance, place) * gather(best, reached, place)
            store(q, entries + at, load(reward, at) + later * gamma)


@inlined
def _pull(entry: Any, amount: float, plan: Plan, flow: Floats, reached: Any, chance: Any) -> None:
    plan.pull[entry] += amount
    for place in range(len(chance)):
        flow[np.uint32(reached[place, entry])] += amount * chance[place, entry]


@inlined
def _look_back(
    here: _Here, depth: int, gamma: float, plan: Plan, reached: Any, chance: Any
) -> None:
    """From the flow that the actions at hand have left for the depth below theirs."""
    for level in range(depth - 1, -1, -1):
        flow, below, q = plan.flow[level % 2], plan.flow[1 - level % 2], plan.q[level]
        for row in range(here.span):
            below[row] = 0
        untried = flow[here.span - 1] / (here.size - 1)
        for row in range(1, here.size):
            if flow[row] or untried:
                least, ties = plan.best[level, row] - TIED, 0
                for action in range(here.actions):
                    ties += q[np.uint64(action * here.span + row)] > least
                amount = gamma * (flow[row] + untried) / ties
                for action in range(here.actions):
                    entry = np.uint64(action * here.span + row)
                    if q[entry] > least:
                        _pull(entry, amount, plan, below, reached, chance)


@inlined
def _credit(here: _Here, settings: Any, plan: Plan, outlook: Outlook, z: Floats) -> None:
    """Fade z, and add the pull of R as that of the weights behind it."""
    terms = outlook.features.shape[1]
    for at in range(len(z) if settings.adapts else terms + PAST):
        z[at] = z[at] * settings.beta if abs(z[at]) > FAINTEST else 0.0
    for action in range(here.actions):
        for row in range(1, here.size):
            entry, choice = np.uint64(action * here.span + row), here.choice + row * here.actions
            pull = plan.pull[entry]
            if pull:
                plan.pull[entry] = 0
                for feature in range(PAST):
                    z[terms + feature] += pull * plan.past[feature, entry]
                if settings.adapts:
                    z[terms + PAST + np.int64(entry)] += pull
                    continue
                for at in range(outlook.first[choice + action], outlook.first[choice + action + 1]):
                    amounts = outlook.features[outlook.kind[at]]
                    for term in range(terms):
                        z[term] += pull * outlook.share[at] * amounts[term]


@inlined
def _choose(pack: Any, lane: int, life: Life, diary: Diary, mind: Any) -> Any:
    actions, outlook, plan, agents = mind
    settings, count, span = (
        lanes.settings_of(pack, life.jobs, lane),
        actions,
        plan.best.shape[1],
    )
    here, now = _here(pack, lane, life, span, count), pack.row[lane] // life.world.row_size
    reward, worth, depth = plan.q[0], agents.worth[lane], int(settings.depth)
    for at in range(0, len(reward), WIDTH):
        store(reward, at, load(worth, at))
    if diary.weights.shape[1]:
        _recall(here, now, lanes.learned_by(pack, lane, pack.tick), diary, plan.past)
        for feature in range(PAST):
            weight = agents.theta[lane, outlook.features.shape[1] + feature]
            weight += diary.weights[life.jobs.candidate[pack.first_job + lane], feature]
            for at in range(0, len(reward) * diary.paid[feature], WIDTH):
                store(reward, at, load(reward, at) + load(plan.past[feature], at) * weight)
    reached, chance = agents.reached[lane], agents.chance[lane]
    _look_ahead(here, depth, settings.gamma, plan, reached, chance)

    q, total, values = plan.q[depth], 0.0, agents.values[lane]
    for action in range(count):
        behind = q[action * span + now] - plan.best[depth, now]
        plan.chances[action] = np.exp(max(settings.greed * behind, np.log(FAINTEST)))
        total += plan.chances[action]
    urge, _ = moving.dice(pack.key[lane], pack.tick, 0)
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
            _pull(np.uint64(action * span + now), amount, plan, flow, reached, chance)
        _look_back(here, depth, settings.gamma, plan, reached, chance)
        _credit(here, settings, plan, outlook, agents.z[lane])
    return taken


@inlined
def _nudged(distance: float, start: float, change: float) -> Any:
    return min(max(start + distance + change, -1.0), 1.0) - start if change else distance


@inlined
def _price(here: _Here, rate: float, paid: Any, outlook: Outlook, agents: Agents) -> None:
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
def _learn(pack: Any, lane: int, life: Life, diary: Diary, mind: Any) -> None:
    actions, outlook, plan, agents = mind
    world, jobs, span = life.world, life.jobs, plan.best.shape[1]
    settings, values = lanes.settings_of(pack, jobs, lane), agents.values[lane]
    (left, action), row = divmod(pack.entry[lane], world.row_size), pack.row[lane] // world.row_size
    error = values[span] + settings.gamma * values[row] - values[span + 1]
    record(pack, lane, pack.tick, life, diary, values[span], values[left], error)
    appraise(pack, lane, pack.tick, diary, values[span + 1] - values[left])
    if pack.testing[lane]:
        return
    here = _here(pack, lane, life, span, actions)
    if diary.weights.shape[1]:
        site, now = site_of(diary, here.first, left), lanes.learned_by(pack, lane, pack.tick)
        remember(diary, lane, site, action, now)
        remember(diary, lane, site, actions, now)
    _count(action * span + left, row, agents.reached[lane], agents.chance[lane], agents.times[lane])
    rate = settings.alpha * world.gains[pack.kind[lane] - pack.kind_0[lane]]
    if rate:
        theta, z, own = agents.theta[lane], agents.z[lane], jobs.candidate[pack.first_job + lane]
        for term in range(jobs.terms.shape[1]):
            theta[term] = _nudged(theta[term], jobs.terms[own, term], rate * z[term])
        for feature in range(PAST):
            if diary.paid[feature]:
                at = jobs.terms.shape[1] + feature
                theta[at] = _nudged(theta[at], diary.weights[own, feature], rate * z[at])
        _price(here, rate, jobs.rewards[own], outlook, agents)


@inlined
def _be_born(pack: Any, lane: int, life: Life, mind: Any) -> None:
    agents, anywhere = mind[3], mind[2].best.shape[1] - 1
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
def _step_until(pack: Any, stop: int, life: Life, diary: Diary, mind: Any) -> None:
    living.lane_by_lane(_choose, _learn, pack, stop, life, diary, mind)


@inlined
def _retire(pack: Any, lane: int, life: Life, mind: Any) -> None:
    for at in range(life.results.moved.shape[1]):
        life.results.moved[pack.first_job + lane, at] = mind[3].theta[lane, at]


def live(
    allowance: int,
    life: Life,
    diary: Diary,
    actions: Any,
    outlook: Outlook,
    plan: Plan,
    own: Agents,
) -> Any:
    mind = life.world.actions, outlook, plan, own
    return living.live(_be_born, _settle, _step_until, _retire, allowance, 0, life, diary, mind)
