"""Which of a winner's terms matter, from the variations of it that its search scored."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from optreward.reports import facts
from optreward.reports.wording import (
    Estimate,
    count,
    few,
    is_undecided,
    number,
    value,
    would_decide,
)
from optreward.runs import StoredRun

Variation = Mapping[str, Any]
"""One of the `terms` or `parts` of a summary's explanation."""


class Move(NamedTuple):
    """One term took another value, and the winner lost so much fitness."""

    to: float
    loss: Estimate


def moves_of(term: Variation) -> list[Move]:
    """The moves to the term's value in the plainest tuned control, and in the baseline."""
    moves = [Move(term["moved_to"], term["worth"])]
    if term.get("worth_over_baseline"):
        moves.append(Move(term["baseline"], term["worth_over_baseline"]))
    return [move for move in moves if move.loss]


def matters(variation: Variation) -> bool:
    if "matters" in variation:
        return bool(variation["matters"])
    # Releases up to 0.2 stored only the intervals.
    losses = variation["worth"], variation.get("worth_over_baseline")
    return any(loss and loss["low"] is not None and loss["low"] > 0 for loss in losses)


def on_sample(run: StoredRun, variation: Variation) -> str:
    """What to say first, if a variation lived fewer lifetimes than the finalists did."""
    lived = variation["worth"]["n"]
    if lived == run.summary["best"]["fitness"]["n"]:
        return ""
    scored = variation.get("winner_fitness")
    where = "" if scored is None else f", in which the winner scored {number(scored)}"
    return f"Variations of the winner lived the first {count(lived, 'fresh lifetime')}{where}. "


def mattering(run: StoredRun) -> list[str]:
    """The terms whose values the winner is shown to need, the costliest first."""
    terms = run.summary["explanation"]["terms"]
    noun = "constant" if facts.has_formulas(run) else "term"
    if not terms:
        return _untested(run, noun)
    moves = {name: move for name, term in terms.items() if (move := _most_telling(term))}
    if not moves:
        return [f"No {noun} was tested, since the winner has a control's value for each."]

    costliest = sorted(moves, key=lambda name: -moves[name].loss["mean"])
    needed = [name for name in costliest if matters(terms[name])]
    undecided = [name for name in costliest if name not in needed]
    unmoved = [name for name in terms if name not in moves]
    sentences = []
    if needed:
        losses = [
            f"{name} (set to {value(moves[name].to)}, it loses {number(moves[name].loss['mean'])})"
            for name in needed
        ]
        sentences.append(f"The winner's fitness depends on {few(losses)}.")
    if undecided:
        who = "it" if needed else "the winner"
        sentences.append(
            f"It is undecided whether {who} needs its value of {few(undecided, 'or')}."
        )
    if not needed:
        sentences.append(would_decide(moves[undecided[0]].loss))
        sentences.append(facts.to_draw_more(run, "explain"))
    if unmoved:
        sentences.append(
            f"The winner has the controls' own value of {few(unmoved)}, so that is untested."
        )
    return [on_sample(run, terms[costliest[0]]) + " ".join(sentences)]


def _most_telling(term: Variation) -> Move | None:
    """The costliest move of a term, of those with a decided loss if there are any."""
    tested = [
        move
        for move in moves_of(term)
        if move.to != term["value"] and move.loss["mean"] is not None
    ]
    return max(
        tested, key=lambda move: (not is_undecided(move.loss), move.loss["mean"]), default=None
    )


def _untested(run: StoredRun, noun: str) -> list[str]:
    search = run.record["spec"]["search"]
    if not (run.record["terms"] and search["explain"]) or run.summary.get("winning_control"):
        return []
    if facts.has_trainer(run):
        each = min(search["explain"], search["confirm"])
        more = each * len(run.record["terms"])
        mend = (
            f"set search.explain = {each} and leave any total out. The run then makes room for "
            f"{count(more, 'more lifetime')}"
        )
    elif search.get("total_lifetimes"):
        mend = "raise search.total_lifetimes"
    else:
        mend = "raise search.budget"
    return [
        f"Every {noun} is untested, since the run's total left too few lifetimes to vary each. To "
        f"learn which of them matter, {mend}."
    ]
