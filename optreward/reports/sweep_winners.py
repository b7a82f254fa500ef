"""Whether the winning reward changed between the searches of a sweep, in words."""

from optreward.reports import facts, formula_section, story, sweep_tables, wording
from optreward.reports.sweep_tables import SweptSearch
from optreward.runs import StoredRun

MAX_FORMULAS = 4


def sentences(sweep: StoredRun) -> list[str]:
    searches = sweep_tables.searches_of(sweep)
    if len(searches) < 2:
        return []
    winners = [search.run.summary["best"] for search in searches]
    rewards = [
        (winner.get("formula"), winner["reward"], _machines(search.run))
        for winner, search in zip(winners, searches, strict=True)
    ]
    if all(reward == rewards[0] for reward in rewards):
        return ["The winning reward did not change: it is the same in every run."]
    terms = [
        term for term in winners[0]["reward"] if all(term in each["reward"] for each in winners)
    ]
    are_alike = len({each.get("formula") for each in winners}) == 1
    changed = [term for term in terms if len({each["reward"][term] for each in winners}) > 1]
    if are_alike and changed and not any("machines" in each for each in winners):
        return _by_term(searches, changed)
    return [f"The winning reward changed{_formulas(searches)}. Other rewards may do as well."]


def first_winner(sweep: StoredRun) -> list[str]:
    """What that of the first search pays for."""
    for search in sweep_tables.searches_of(sweep):
        who = f"At {_where(search)}, the winner"
        return story.pays(search.run, search.run.summary["best"], who)
    return []


def _machines(run: StoredRun) -> object:
    return run.document("machines")["best"] if run.has("machines") else None


def _where(search: SweptSearch) -> str:
    return " and ".join(wording.assignments(search.varied))


def _formulas(searches: list[SweptSearch]) -> str:
    if len(searches) > MAX_FORMULAS or not all(facts.has_formulas(each.run) for each in searches):
        return ", as each run's report shows"
    written = [
        f"{formula_section.written(search.run.summary['best'])} at {_where(search)}"
        for search in searches
    ]
    return f": it is {'; '.join(written)}"


def _by_term(searches: list[SweptSearch], changed: list[str]) -> list[str]:
    """A term stands apart if no one value of it did about as well as the winner in every run."""
    moves = []
    apart = []
    for term in changed:
        values = [search.run.summary["best"]["reward"][term] for search in searches]
        lowest, highest = (searches[values.index(end(values))] for end in (min, max))
        moves.append(
            f"{term} goes from {wording.number(min(values))} (at {_where(lowest)}) to "
            f"{wording.number(max(values))} (at {_where(highest)})"
        )
        spans = [sweep_tables.tied_span(search.run, term) for search in searches]
        if max(low for low, _ in spans) > min(high for _, high in spans):
            apart.append(term)
    told = [f"The winning reward changed: {'; '.join(moves[: wording.MAX_NAMED])}."]
    if len(moves) > wording.MAX_NAMED:
        told.append(f"So did {wording.count(len(moves) - wording.MAX_NAMED, 'more term')}.")
    if by_chance := [term for term in changed if term not in apart]:
        told.append(
            f"For {wording.few(by_chance)} that may be chance, since the rewards that did about as "
            "well in each run have values in common."
        )
    if apart:
        told.append(
            f"For {wording.few(apart)}, no one value was seen to do about as well in every run. To "
            "test that, sweep again with the winners given by --from."
        )
    return [" ".join(told)]
