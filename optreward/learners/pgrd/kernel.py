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

from optreward.core.arrays import Floats, Integers
from optreward.engine.cpu.tables.history import (
    ACTION_NOVELTY,
    ACTION_RECENCY,
    NOVELTY,
    RECENCY,
    SURPRISE,
    History,
    novelty,
    recency,
    site_of,
)
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import WIDTH, gather, load, splat, store, where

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


class Here(NamedTuple):
    """Where one lane is."""

    lane: int
    first: int  # its environment's first observation
    choice: int  # the place in the outlook that its row 0 would have
    size: int  # its rows, the end among them
    span: int
    actions: int


@inlined
def recall(here: Here, row_now: int, now: int, history: History, past: Floats) -> None:
    lane, anything, site_now = here.lane, here.actions, site_of(history, here.first, row_now)
    for row in range(1, here.size):
        site = site_of(history, here.first, row)
        stale = 0.0 if site == site_now else recency(history, lane, site, anything, now)
        new = novelty(history, lane, site, anything) if history.paid[NOVELTY] else 0.0
        for action in range(here.actions):
            entry = np.uint64(action * here.span + row)
            past[RECENCY, entry], past[NOVELTY, entry] = stale, new
            if history.paid[ACTION_RECENCY]:
                past[ACTION_RECENCY, entry] = recency(history, lane, site, action, now)
            if history.paid[ACTION_NOVELTY]:
                past[ACTION_NOVELTY, entry] = novelty(history, lane, site, action)


@inlined
def look_ahead(here: Here, depth: int, gamma: float, plan: Plan, reached: Any, chance: Any) -> None:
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
def pull_on(entry: Any, amount: float, plan: Plan, flow: Floats, reached: Any, chance: Any) -> None:
    plan.pull[entry] += amount
    for place in range(len(chance)):
        flow[np.uint32(reached[place, entry])] += amount * chance[place, entry]


@inlined
def look_back(here: Here, depth: int, gamma: float, plan: Plan, reached: Any, chance: Any) -> None:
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
                        pull_on(entry, amount, plan, below, reached, chance)


@inlined
def credit(here: Here, settings: Any, plan: Plan, outlook: Outlook, z: Floats) -> None:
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
