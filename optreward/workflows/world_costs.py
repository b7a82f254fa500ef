"""What an `evolve` run will cost, from the beginnings of some of its own worlds."""

import math
from dataclasses import dataclass

from optreward.core.guesses import NOTHING, Guess
from optreward.ecology.replicates import Replicates, Stretch
from optreward.ecology.setup import Snapshot
from optreward.execution import executing
from optreward.execution.interface import Executor
from optreward.execution.pilot import CALL, call
from optreward.workflows.costs import DIE_OUT, TIMED
from optreward.workflows.dry_run import REPORT, Cost, DryRun

WORLDS = 16  # of each strategy, at most
FIRST_LEG = 250  # steps
GROWTH = 4  # of the step that they reach, with each leg

CROWDING = Guess(1.2, 0.4, 4)
"""What a step of a whole run costs over one of the pilot, as populations change."""
SNAPSHOT = Guess(100_000, 10_000, 1_000_000)  # bytes


@dataclass
class _Flown:
    """What became of a strategy's worlds."""

    lived: Guess
    """The steps of each, in the whole run."""
    seconds_a_step: float
    bytes_a_step: float


def of_worlds(worlds: Replicates, dry: DryRun) -> Cost:
    evolution = worlds.evolution
    count = len(evolution.strategies) * evolution.replicates
    steps = seconds = logs = NOTHING
    with executing(None, 1) as executor:
        for strategy in evolution.strategies:
            flown = _flown(executor, worlds, strategy, dry.seconds / len(evolution.strategies))
            lived = flown.lived * evolution.replicates
            steps += lived
            seconds += lived * CROWDING * flown.seconds_a_step
            logs += lived * CROWDING * flown.bytes_a_step
    notes = ("A lifetime here is a whole world.", TIMED)
    return Cost(
        lifetimes=Guess.exactly(count),
        steps=steps,
        core_seconds=seconds,
        disk_bytes=REPORT + logs + SNAPSHOT * count,
        most_cores=count,
        notes=(*notes, DIE_OUT) if steps.low < steps.high else notes,
    )


def _flown(executor: Executor, worlds: Replicates, strategy: str, seconds: float) -> _Flown:
    """They live legs of growing length, for as long as there is time for another."""
    last = worlds.evolution.steps
    count = min(worlds.evolution.replicates, WORLDS)
    call(executor, worlds, Stretch(strategy, 0, None, 1, True), CALL)  # It compiles.
    alive: dict[int, Snapshot | None] = dict.fromkeys(range(count))
    reached = 0
    steps = 0
    size = 0
    took = 0.0
    until = min(FIRST_LEG, last)
    while True:
        entered = len(alive)
        for number, snapshot in list(alive.items()):
            while snapshot is None or not _has_reached(snapshot, until):
                stretch = Stretch(strategy, number, snapshot, until, True)
                reply, spent = call(executor, worlds, stretch, 10 * CALL)
                snapshot = reply.continuation.snapshot
                steps += reply.steps
                size += sum(map(len, (reply.arrays or {}).values()))
                took += spent
            alive[number] = snapshot
            if worlds.outcome(snapshot)["extinct"]:
                del alive[number]
        reached = until
        affordable = int((seconds - took) / took * steps / max(len(alive), 1))
        until = min(GROWTH * reached, last)
        if not alive or reached == last or until - reached > affordable:
            break

    lasting = (len(alive) + 0.5) / (entered + 0.5)
    likely = (steps + len(alive) * _steps_to_come(reached, last, lasting)) / count
    low = steps / count
    high = (steps + len(alive) * (last - reached)) / count
    if count < worlds.evolution.replicates:  # One more of the others might last, or die at once.
        likely += _steps_to_come(reached, last, lasting) / (4 * count) if not alive else 0
        low /= 2
        high = min(high + 3 * last / math.sqrt(4 * count), last)
    return _Flown(Guess(min(likely, high), low, high), took / steps, size / steps)


def _has_reached(snapshot: Snapshot, step: int) -> bool:
    outcome = Replicates.outcome(snapshot)
    return bool(outcome["extinct"] or outcome["steps"] >= step)


def _steps_to_come(reached: int, last: int, lasting: float) -> float:
    """Of a living world, if the same share is `lasting` through each further leg as the last."""
    steps = 0.0
    alive = 1.0
    while reached < last:
        until = min(GROWTH * reached, last)
        steps += alive * math.sqrt(lasting) * (until - reached)
        alive *= lasting
        reached = until
    return steps
