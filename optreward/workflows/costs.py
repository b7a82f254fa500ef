"""What a search, an evaluation or a contest will cost."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.devices import CPU, CUDA, NoCardError, Width, is_simulated, on_the_cpu
from optreward.core.guesses import NOTHING, Guess
from optreward.execution.pilot import Pilot, pilot, pilot_on_card
from optreward.execution.scheduler import units_in
from optreward.kinds.capabilities import Evolves
from optreward.kinds.interface import CHOOSE, Experiment
from optreward.problems.digests import MIN_COST
from optreward.problems.interface import Needs, Problem, Unit, width_of
from optreward.runs import trainings
from optreward.searches.interface import Outline
from optreward.workflows import diagnose, enough, explain, widen
from optreward.workflows.budget import Budget
from optreward.workflows.dry_run import REPORT, Cost, DryRun
from optreward.workflows.finalists import DETAILED_LIFETIMES, MAX_FINALISTS
from optreward.workflows.lifecycle import MAX_CORES
from optreward.workflows.scoring import allowance

PACKED = Guess(0.17, 0.02, 1.2)
"""The bytes of results in a file, over those in memory."""
ROW = Guess(25, 5, 100)  # bytes of a candidate in the parts, and in the table of candidates
TRAINING = Guess(3000, 500, 30_000)  # bytes of one, besides its own files
USUALLY_ENOUGH = 1000  # lifetimes, to which more are seldom added

TIMED = "The time is from a short trial on one core of this machine, without any compiling."
TIMED_ON_CARD = "The time is that of this machine's GPU, from a short trial without any compiling."
IMITATED = "The time is that of the CPU as it imitates a GPU, which says nothing of a real one."
NO_CARD = "This machine has no GPU to try, so the time is unknown."
ADAPTS = (
    "The search decides as it goes how many lifetimes to draw, so their number is a guess. It "
    "draws most where rewards hardly differ. search.budget sets a limit."
)
TOPS_UP = "More lifetimes are drawn if they are cheap and needed, unless you set their number."
DIE_OUT = "Worlds that die out take fewer steps, and the trial has seen only a few of them."
UNTIMED = (
    "No training was started, so the time is unknown: it is the lifetimes, times the seconds and "
    "the cores of one training."
)
OF_TRAININGS = (
    "Trainings that fail may be tried again on top of these. The disk leaves out what your trainer "
    "prints and writes."
)


class _Work(NamedTuple):
    lifetimes: Guess
    widest: int
    """The lifetimes of a round, where most of them are lived."""
    stored: Guess
    """The lifetimes whose results are stored one by one."""
    detailed: int
    rows: float
    """Candidates, or digests of them, that are stored."""
    is_search: bool = False


def of_a_search(experiment: Experiment, budget: Budget, dry: DryRun) -> Cost:
    method = experiment.search
    outlines = list(budget.outlines.values())
    choosing = sum((each.lifetimes for each in outlines), NOTHING)
    growth = _growth(experiment, budget.outlines["best"])
    finalists = budget.confirming // method.confirm
    confirming = Guess(budget.confirming, method.confirm, budget.confirming)
    if "search.confirm" in experiment.spec.automatic:
        confirming += _top_up(experiment, finalists, method.confirm)
    after = confirming + Guess.up_to(budget.optional, budget.optional)
    if budget.explaining and "search.explain" in experiment.spec.automatic:
        after += _explanation_top_up(experiment, budget, confirming * (1 / finalists))
    elif budget.explaining:  # The runners-up are tried for as long as they are as fit.
        after += Guess.up_to(experiment.rivals * min(method.explain, method.confirm))
    if experiment.stated.goal or budget.play_off:
        after += Guess.up_to(_top_up(experiment, max(2, budget.contenders), method.lifetimes).high)
    lifetimes = (choosing + growth + after).at_most(budget.most)
    if experiment.enough_to_choose and budget.most:
        # Trainings that one step leaves go to the next.
        lifetimes = Guess(budget.most, lifetimes.low, budget.most)

    main = max(outlines, key=lambda each: each.lifetimes.likely)
    work = _Work(
        lifetimes,
        widest=main.widest if main.lifetimes.likely >= after.likely else budget.confirming,
        stored=sum((each.lifetimes for each in outlines if not each.is_digested), growth + after),
        detailed=finalists * min(method.confirm, DETAILED_LIFETIMES),
        rows=sum(each.rows for each in outlines),
        is_search=True,
    )
    search = method.begin(experiment.space, experiment.deal(CHOOSE), budget.allowances["best"])
    cost = _of_work(experiment, next(iter(search.ask())).candidates, work, dry)
    return cost.noting(ADAPTS) if choosing.low < choosing.high or growth.high else cost


def _growth(experiment: Experiment, outline: Outline) -> Guess:
    """Of a grid that the user did not write. Each step may add a value to every term."""
    if not widen.may_grow(experiment):
        return NOTHING
    sizes = np.array([len(values) for values in experiment.space.values])
    times = float(np.prod(np.where(sizes > 1, 1 + widen.MOST_GROWTHS / sizes, 1))) - 1
    looks = widen.MOST_GROWTHS * (1 + len(sizes)) * experiment.search.lifetimes
    return Guess.up_to(times * outline.lifetimes.high + looks)


def _top_up(experiment: Experiment, candidates: int, lifetimes: int) -> Guess:
    most = candidates * (enough.affordable(experiment, candidates, lifetimes) - lifetimes)
    usual = candidates * lifetimes
    likely = math.sqrt(usual * (usual + most)) - usual if lifetimes < USUALLY_ENOUGH else 0
    return Guess.up_to(most, likely)


def _explanation_top_up(experiment: Experiment, budget: Budget, whole: Guess) -> Guess:
    """Where that is cheap, the winner's variations live as many lifetimes as it did."""
    if experiment.needs:
        return NOTHING
    each = min(experiment.search.explain, experiment.search.confirm)
    variations = budget.explaining // each
    cheap = explain.LEEWAY * enough.CHEAP / max(experiment.problem.cost, MIN_COST)
    likely = variations * (whole.likely - each) if variations * whole.likely <= cheap else 0
    most = min((variations + experiment.rivals) * whole.high, 3 * cheap)
    return Guess.up_to(most + experiment.rivals * each, likely)


def of_an_evaluation(experiment: Experiment, candidates: Floats, dry: DryRun) -> Cost:
    count = len(candidates)
    each = experiment.search.lifetimes
    lifetimes = Guess.exactly(count * each)
    detailed = count * min(each, DETAILED_LIFETIMES) if diagnose.is_affordable(count, each) else 0
    if detailed and "search.lifetimes" in experiment.spec.automatic:
        lifetimes += _top_up(experiment, count, each)
        most = max(DETAILED_LIFETIMES * min(count, MAX_FINALISTS), count * each)
        lifetimes = lifetimes.at_most(most).at_most(allowance(experiment))
    work = _Work(lifetimes, count * each, lifetimes, detailed, count)
    cost = _of_work(experiment, candidates, work, dry)
    return cost.noting(TOPS_UP) if lifetimes.low < lifetimes.high else cost


def of_a_contest(meetings: Sequence[tuple[Problem, Floats]], worlds: int, dry: DryRun) -> Cost:
    """Each of `meetings` has a problem, and the shares of its founders."""
    costs = []
    for problem, shares in meetings:
        if count := len(shares) * worlds:
            work = _Work(Guess.exactly(count), count, Guess.exactly(count), 0, len(shares))
            costs.append(_simulated(problem, None, shares, work, dry.seconds / 2, True))
    return Cost.of_all(costs)


def _of_work(experiment: Experiment, candidates: Floats, work: _Work, dry: DryRun) -> Cost:
    needs = experiment.needs
    if needs and needs.is_job:
        cost = _trained(experiment.problem, needs, work, dry)
    else:
        may_end_early = isinstance(experiment, Evolves)
        cost = _simulated(experiment.problem, needs, candidates, work, dry.seconds, may_end_early)
    if experiment.spec.device == CUDA and (left_to_cpu := experiment.left_to_cpu()):
        return cost.noting(on_the_cpu(left_to_cpu))
    return cost


def _simulated(
    problem: Problem,
    needs: Needs | None,
    candidates: Floats,
    work: _Work,
    seconds: float,
    may_end_early: bool,
) -> Cost:
    width = width_of(problem)
    if width:
        timed, notes = _timed_on_card(problem, candidates, work.widest, width)
    else:
        timed = pilot(problem, needs, candidates, seconds, may_end_early)
        notes = [TIMED, DIE_OUT] if may_end_early else [TIMED]
    lived = Guess.exactly(1)
    if timed and may_end_early:  # A search spends most on the rewards under which worlds last.
        power = 2 if work.is_search else 1
        share = float(np.mean(np.power(timed.lived or [1], power)) ** (1 / power))
        lived = Guess(share, share / 4, 1)
    steps = work.lifetimes * lived * problem.steps
    results = work.stored * _bytes(problem, candidates, detailed=False)
    if work.detailed:  # They are in the parts, and again in the tables.
        results += 2 * work.detailed * _bytes(problem, candidates, detailed=True)
    units = min(
        math.ceil(work.widest / problem.lanes), units_in(work.widest * problem.cost, MAX_CORES)
    )
    return Cost(
        lifetimes=work.lifetimes,
        steps=steps,
        core_seconds=timed and steps * timed.seconds_a_step,
        disk_bytes=REPORT + PACKED * results + ROW * work.rows,
        most_cores=units * (needs.cores if needs else 1),
        notes=tuple(notes),
        device=CUDA if width else CPU,
    )


def _timed_on_card(
    problem: Problem, candidates: Floats, widest: int, width: Width
) -> tuple[Pilot | None, list[str]]:
    """A pilot, unless this machine has no card, and the plan's notes."""
    busy = f"It can keep up to {math.ceil(widest / width.most):,} GPU(s) busy."
    side_by_side = min(max(widest, width.fewest), width.most)
    try:
        timed = pilot_on_card(problem, candidates, side_by_side)
    except NoCardError:
        return None, [NO_CARD, busy]
    return timed, [IMITATED if is_simulated() else TIMED_ON_CARD, busy]


def _bytes(problem: Problem, candidates: Floats, detailed: bool) -> int:
    """Of one lifetime's results."""
    arrays = problem.blank(Unit(candidates[:1], CHOOSE, range(1), detailed))
    return sum(array.nbytes for array in arrays.values())


def _trained(problem: Problem, needs: Needs, work: _Work, dry: DryRun) -> Cost:
    records = trainings.seen(dry.resumed) if dry.resumed else []
    lengths = [each["seconds"] for each in records if each.get("seconds") and not each["failure"]]
    core_seconds = None
    note = UNTIMED
    if lengths:
        each = Guess(statistics.mean(lengths), min(lengths), max(lengths))
        core_seconds = work.lifetimes * each * needs.cores
        note = f"The time is from the {len(lengths):,} training(s) that --out holds."
    notes = [note, OF_TRAININGS]
    if needs.gpus:
        notes.append(f"It can keep up to {work.widest * needs.gpus:,g} GPU(s) busy.")
    return Cost(
        lifetimes=work.lifetimes,
        steps=work.lifetimes * problem.steps,
        core_seconds=core_seconds,
        disk_bytes=REPORT + work.lifetimes * TRAINING,
        most_cores=work.widest * needs.cores,
        notes=tuple(notes),
    )
