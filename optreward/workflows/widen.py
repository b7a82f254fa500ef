"""Looking beyond the edge of what a search tried."""

from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.settings import MAX_VALUE
from optreward.estimation.standings import Standings
from optreward.kinds.interface import Experiment
from optreward.problems.interface import Unit
from optreward.rewards.axes import Axis, Scale
from optreward.rewards.space import MAX_GRID, Space
from optreward.searches.bounded import Bounded
from optreward.searches.interface import Scores
from optreward.workflows.play_off import leads
from optreward.workflows.scoring import Scoring

PURPOSE = "widen"
STEP = 10  # the factor between a term's outermost value and the next
MOST_GROWTHS = 2
BEYOND_NOISE = 2.5  # standard errors
NEAR = 0.02  # of a range on its scale, within which a value is on its edge


class Widened(NamedTuple):
    scores: Scores
    """Of all that was tried."""
    space: Space
    """With the values that were."""
    looked_beyond: bool
    """Whether a step beyond the winner's edges was tried, and gained nothing."""


def may_grow(experiment: Experiment) -> bool:
    return experiment.search.reads == "values" and "reward.values" in experiment.spec.automatic


def widened(scoring: Scoring, found: Scores, purpose: str, keep_back: int) -> Widened:
    """Grow a grid that the user did not write, where a step beyond its edge helps the winner."""
    experiment = scoring.experiment
    space = experiment.space
    method = experiment.search
    if not (may_grow(experiment) and len(found.ranking)) or found.unlisted:
        return Widened(found, space, False)
    ending = scoring.scheduler.ending
    for growth in range(MOST_GROWTHS):
        if ending.has_cut:
            break
        winner = found.candidates[found.ranking[0]]
        start = _fresh(experiment, growth)
        lifetimes = range(start, start + method.lifetimes)
        values = _rewarding_steps(scoring, space, winner, lifetimes, keep_back)
        if values == space.values:
            return Widened(found, space, True)
        if values is None or (wider := space.with_values(values)).size > MAX_GRID:
            break
        grid = wider.grid()
        firsts = (grid[:, group[0]] for group in space.groups)
        old = np.all([np.isin(*pair) for pair in zip(firsts, space.values, strict=True)], axis=0)
        allowance = None if scoring.left is None else scoring.left - keep_back
        search = method.among(np.vstack([winner, grid[~old]]), experiment.deal(purpose), allowance)
        if not scoring.affords(search.planned + keep_back):
            break
        scoring.meter.expect(search.planned * experiment.problem.steps)
        spent = found.progress[-1][0] if found.progress else 0
        more = scoring.scheduler.drive(experiment.problem, search, purpose)
        if ending.has_cut:  # The few that it has tried cannot be set against the winner.
            break
        found = _joined(found, more, spent)
        space = wider
    return Widened(found, space, False)


def _fresh(experiment: Experiment, growth: int) -> int:
    return growth * experiment.deal(PURPOSE).next_start(experiment.search.lifetimes)


def _rewarding_steps(
    scoring: Scoring, space: Space, winner: Floats, lifetimes: range, keep_back: int
) -> list[list[float]] | None:
    """Each group's values, with one more where the winner gains by it. None without room to try."""
    experiment = scoring.experiment
    steps = []
    rows = [winner]
    for at, (group, values) in enumerate(zip(space.groups, space.values, strict=True)):
        value = winner[group[0]]
        outermost = (value > 0 and value == max(values)) or (value < 0 and value == min(values))
        row = winner.copy()
        row[group] = beyond = float(f"{value * STEP:.6g}")
        if outermost and len(values) > 1 and abs(beyond) < MAX_VALUE and space.allows(row[None])[0]:
            steps.append((at, beyond))
            rows.append(row)
    grown = list(space.values)
    if not steps:
        return grown
    if not scoring.affords(len(rows) * len(lifetimes) + keep_back):
        return None
    scoring.meter.expect(len(rows) * len(lifetimes) * experiment.problem.steps)
    (arrays,) = scoring.score(experiment.problem, [Unit(np.array(rows), PURPOSE, lifetimes)])
    ahead = leads(experiment.deal(PURPOSE), arrays["fitness"], BEYOND_NOISE, lifetimes.start)
    for (at, beyond), gains in zip(steps, ahead, strict=True):
        if gains:
            grown[at] = sorted([*grown[at], beyond])
    return grown


def _joined(old: Scores, new: Scores, spent: int) -> Scores:
    """Both lived the same lifetimes, and the new ones had the old winner among them."""
    added = np.flatnonzero((new.candidates != old.candidates[old.ranking[0]]).any(axis=1))
    standings = Standings.join([old.standings, new.standings.take(added)])
    order = standings.order()
    ranking = order[np.argsort(-standings.fitness.n[order], kind="stable")]
    if len(new.ranking):
        is_added = new.ranking[0] in added
        place = len(old.candidates) + added.searchsorted(new.ranking[0])
        winner = place if is_added else old.ranking[0]
        ranking = np.append(winner, ranking[ranking != winner])
    lead = old.standings.merit.mean[old.ranking[0]]
    return old._replace(
        candidates=np.vstack([old.candidates, new.candidates[added]]),
        standings=standings,
        ranking=ranking,
        progress=[*old.progress, *((spent + at, max(lead, merit)) for at, merit in new.progress)],
        skipped=old.skipped + new.skipped,
    )


def edges(experiment: Experiment, searched: Widened, winner: Floats) -> dict[str, str]:
    """The terms and settings in which a winner lies at the "low" or "high" end of what was tried.

    An end at 0 is left out, since it stands for a sign that was chosen, and so is a setting with
    two listed values, of which each is an end.
    """
    method = experiment.search
    space = searched.space
    if method.needs_formulas or method.needs_machines:
        return {}
    on_grid = not isinstance(method, Bounded)
    of_terms: Scale = method.scale if isinstance(method, Bounded) else "linear"
    lists = zip(space.groups, space.values if on_grid else space.bounds, strict=True)
    tried = {space.terms[group[0]]: values for group, values in lists if not searched.looked_beyond}
    tried |= {key: values for key, values in space.choices.items() if key not in space.words}
    found = {}
    for name, values in tried.items():
        low = min(values)
        high = max(values)
        is_setting = name in space.choices
        listed = on_grid or name in space.listed
        if low == high or (listed and is_setting and len(values) < 3):
            continue
        scale = space.scale(name) if is_setting else of_terms
        if name in space.by_ratio:
            scale = "log"
        place = Axis(low, high, scale).genes(winner[[space.columns.index(name)]])[0]
        near = 0 if listed else NEAR
        if low and place <= near:
            found[name] = "low"
        elif high and place >= 1 - near:
            found[name] = "high"
    return found
