"""Numbers and findings in words, the same on the page and in the terminal."""

import json
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from optreward.estimation.intervals import lifetimes_to_show
from optreward.runs import StoredRun

MAX_NAMED = 6  # terms in a sentence
_CONTROLS = {
    "weighted": "the best weighted sum of the terms",
    "retuned": "{} plus a constant, with the learner's settings searched",
    "shifted": "{} plus the best constant",
    "shaped": "{} with automated shaping",
    "baseline": "{}",
}


def control(run: StoredRun, name: str) -> str:
    """What a control is."""
    return _CONTROLS[name].format(baseline(run))


def has_formulas(run: StoredRun) -> bool:
    first: Any = run.summary.get("best") or next(iter(run.summary.get("candidates", ())), {})
    return "formula" in first


def is_stepped(run: StoredRun) -> bool:
    """Whether its domain is a simulator, or a Gymnasium environment that was stepped."""
    return "baseline" in run.record["spec"].get("reward", {})


def baseline(run: StoredRun) -> str:
    if run.has("trainings") or (is_stepped(run) and run.record["spec"]["reward"]["baseline"]):
        return "your own reward"
    if is_stepped(run) and not run.record["spec"]["fitness"]["weights"]:
        return "the domain's own reward"
    if run.has("machines"):
        return "the task's own machine"
    return (
        "the birth-only reward" if "evolution" in run.record["spec"] else "the fitness-based reward"
    )


def about(run: StoredRun) -> list[str]:
    """Runs of release 0.1.0 say nothing of their domain."""
    told = run.record.get("about", {})
    if "fitness" not in told and any(run.record["spec"].get("fitness", {}).values()):
        told = {"fitness": "Fitness is your own function."}
    return [told[key] for key in ("domain", "fitness") if key in told]


def in_units(run: StoredRun, amount: float | None) -> str:
    return f"{number(amount)} {run.record.get('about', {}).get('unit', '')}".rstrip()


def listing(names: Sequence[str], joint: str = "and") -> str:
    return f"{', '.join(names[:-1])} {joint} {names[-1]}" if len(names) > 1 else "".join(names)


def spec_text(run: StoredRun) -> str:
    spec = run.folder / "spec.toml"
    return spec.read_text(encoding="utf-8") if spec.exists() else ""


def value(setting: Any) -> str:
    """A term or a setting."""
    if isinstance(setting, str | bool | np.bool_):
        return setting if isinstance(setting, str) else str(setting).lower()
    if not isinstance(setting, Real):
        return json.dumps(setting)
    return "-" if math.isnan(setting) else f"{setting:.6g}"


def number(amount: float | None) -> str:
    """A measured amount: whole from 100 up, else to three digits."""
    if amount is None or math.isnan(amount):
        return "-"
    return f"{amount:,.0f}" if 99.95 <= abs(amount) < 1e15 else f"{amount:.3g}"


def mean(estimate: Mapping[Any, Any]) -> str:
    missing = "failed" if estimate.get("failed") else "diverged"
    return missing if number(estimate["mean"]) == "-" else number(estimate["mean"])


def interval(estimate: Mapping[Any, Any]) -> str:
    ends = estimate["low"], estimate["high"]
    low, high = map(number, ends)
    if low == high != "-" and (width := ends[1] - ends[0]) > 1e-6 * abs(ends[1]):
        low, high = (f"{end:,.{max(0, math.ceil(-math.log10(width)))}f}" for end in ends)
    return "-" if low == "-" else f"{low} to {high}{warning(estimate)}"


def warning(estimate: Mapping[Any, Any]) -> str:
    """That which releases up to 0.2 stored with an interval, in a summary or a table's row."""
    name = estimate.get("warning") or estimate.get("interval_warning")
    return f"; warning: {name}" if name and isinstance(name, str) else ""


def difference(estimate: Mapping[str, Any]) -> str:
    """Only a candidate's difference from itself has an interval of no width."""
    return "the same" if estimate["low"] == estimate["high"] == 0 else with_interval(estimate)


def is_undecided(difference: Mapping[str, Any]) -> bool:
    return difference["low"] is None or difference["low"] <= 0 <= difference["high"]


def would_decide(difference: Mapping[str, Any], noun: str = "lifetime") -> str:
    """A sentence on how many lifetimes it would take to decide a difference that is undecided."""
    seen, lifetimes = difference["mean"], difference["n"]
    if difference["low"] is None and lifetimes < 2:
        return f"One {noun} cannot decide it, and it takes at least 6."
    if difference["low"] is None or difference["low"] == difference["high"]:
        return (
            f"Every {noun} scored the same, so nothing shows what else could happen. To learn how "
            f"many would decide it, state the range of fitness in fitness.range."
        )
    reach = difference["high"] - seen if seen < 0 else seen - difference["low"]
    reach = reach or difference["high"] - difference["low"]
    size = max(abs(seen), reach / 10)  # No number of lifetimes would show a difference of 0.
    needed = lifetimes_to_show(size, reach, difference["sd"], lifetimes)
    if size > abs(seen):
        return (
            f"Hardly any difference was seen. About {count(needed, noun)} would decide whether "
            f"there is one as small as {number(size)}."
        )
    return f"About {count(needed, noun)} would decide a difference of {number(size)}."


def to_draw_more(run: StoredRun, key: str) -> str:
    search = run.record["spec"]["search"]
    keys = [f"search.{name}" for name in (key, "total_lifetimes", "budget") if search.get(name)]
    said = f"To draw more, raise {listing(keys)}, and give the same --out."
    return f"{said} search.confirm must be at least as high." if key == "explain" else said


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def varied_settings(run: StoredRun) -> list[str]:
    """The learner settings that are not the spec's one value for all candidates."""
    learner = {
        key: v for key, v in run.record["spec"].get("learner", {}).items() if key != "name" and v
    }
    tables = run.candidates, run.finalists
    return [
        key
        for key, listed in learner.items()
        if any(set(map(value, table[key].unique())) - {value(listed[0])} for table in tables)
    ]


def with_interval(estimate: Mapping[Any, Any]) -> str:
    return mean(estimate) + ("" if estimate["low"] is None else f" ({interval(estimate)})")


def ranked_by(run: StoredRun) -> str:
    search = run.record["spec"]["search"]
    return {
        "mean": "mean fitness",
        "quantile": f"{search['quantile']:g} quantile of fitness",
        "worst-environment": "fitness in the worst environment",
    }[search["rank_by"]]


def merit(estimate: Mapping[Any, Any]) -> str:
    """Of a table's row."""
    low, high = estimate["merit_low"], estimate["merit_high"]
    return with_interval(
        {"mean": estimate["merit"], "low": None if low != low else low, "high": high}
    )


def is_winner(run: StoredRun, name: str) -> bool:
    """Whether a control is the very candidate that won."""
    best, other = run.summary["best"], run.summary[name]
    return all(best.get(key) == other.get(key) for key in ("reward", "learner", "formula"))


def gains(run: StoredRun) -> list[str]:
    """What the winner of a search gains on each other control, the strongest first."""
    notes, gained = [], run.summary.get("gain_over", {})
    others = [key for key in gained if gained[key]["mean"] is not None and not is_winner(run, key)]
    for key in sorted(others, key=lambda key: gained[key]["mean"]):
        name, gain = control(run, key), gained[key]
        verdict = f"The winner adds {with_interval(gain)} to that."
        if is_undecided(gain):
            verdict = f"What the winner adds to that is undecided: {with_interval(gain)}."
            if gain["mean"] < 0:
                verdict += " It trailed here, but that may be chance."
        elif gain["mean"] < 0:
            behind = {"mean": -gain["mean"], "low": -gain["high"], "high": -gain["low"]}
            verdict = f"The winner is {with_interval(gain | behind)} behind it."
        fitness = mean(run.summary[key]["fitness"])
        notes.append(f"{name[0].upper()}{name[1:]} ({key}) gives a fitness of {fitness}. {verdict}")
    return notes


def matters(variation: Mapping[str, Any]) -> bool:
    """Of a term or a part. Releases up to 0.2 stored only the intervals."""
    losses = variation["worth"], variation.get("worth_over_baseline")
    return bool(variation.get("matters", any(loss and (loss["low"] or 0) > 0 for loss in losses)))


def on_sample(run: StoredRun, variation: Mapping[str, Any]) -> str:
    """What to say first, if a variation lived fewer lifetimes than the finalists did."""
    lived = variation["worth"]["n"]
    if lived == run.summary["best"]["fitness"]["n"]:
        return ""
    scored = variation.get("winner_fitness")
    where = "" if scored is None else f", in which the winner scored {number(scored)}"
    return f"Variations of the winner lived the first {count(lived, 'fresh lifetime')}{where}. "


def mattering(run: StoredRun) -> list[str]:
    """The terms whose values the winner is shown to need, the costliest first."""
    terms, kind = run.summary["explanation"]["terms"], "constant" if has_formulas(run) else "term"
    if not terms:
        return _untested(run, kind)
    losses = {}
    for term, each in terms.items():
        moves = (
            (each["moved_to"], each["worth"]),
            (each.get("baseline"), each.get("worth_over_baseline")),
        )
        tested = [
            (to, loss)
            for to, loss in moves
            if to != each["value"] and loss and loss["mean"] is not None
        ]
        if tested:
            losses[term] = max(
                tested, key=lambda move: (not is_undecided(move[1]), move[1]["mean"])
            )
    if not losses:
        return [f"No {kind} was tested, since the winner has a control's value for each."]

    costliest = sorted(losses, key=lambda term: -losses[term][1]["mean"])
    needed = [term for term in costliest if matters(terms[term])]
    undecided = [term for term in costliest if term not in needed]
    notes = []
    if needed:
        parts = [
            f"{term} ({number(losses[term][1]['mean'])} less at {value(losses[term][0])})"
            for term in needed
        ]
        notes.append(f"The winner's fitness depends on {few(parts)}.")
    if undecided:
        notes.append(f"It is undecided whether it needs its value of {few(undecided, 'or')}.")
        if not needed:
            notes[-1] = notes[-1].replace("it needs", "the winner needs")
            notes.append(would_decide(losses[undecided[0]][1]))
            notes.append(to_draw_more(run, "explain"))
    if same := [term for term in terms if term not in losses]:
        notes.append(f"The winner has the controls' own value of {few(same)}, so that is untested.")
    return [on_sample(run, terms[costliest[0]]) + " ".join(notes)]


def few(names: Sequence[str], joint: str = "and") -> str:
    if len(names) <= MAX_NAMED + 1:
        return listing(names, joint)
    return listing([*names[:MAX_NAMED], f"{len(names) - MAX_NAMED:,} others"], joint)


def _untested(run: StoredRun, kind: str) -> list[str]:
    search = run.record["spec"]["search"]
    if not (run.record["terms"] and search["explain"]) or run.summary.get("winning_control"):
        return []
    mend = f"raise search.{'total_lifetimes' if search.get('total_lifetimes') else 'budget'}"
    if run.has("trainings"):
        mend = f"set search.explain = {search['confirm']}, and raise any total that you set"
    return [
        f"Every {kind} is untested, since the run's limit left too few lifetimes to vary each. To "
        f"learn which of them matter, {mend}."
    ]
