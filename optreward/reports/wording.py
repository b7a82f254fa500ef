"""Numbers and findings in words, the same on the page and in the terminal."""

import json
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from optreward.core.intervals import lifetimes_to_show
from optreward.machines.machine import MISREAD
from optreward.runs import Run
from optreward.runs.run import POLICY

MAX_NAMED = 6  # terms in a sentence
_CONTROLS = {
    "weighted": "the best weighted sum of the terms",
    "retuned": "{} plus a constant, with the learner's settings searched",
    "shifted": "{} plus the best constant",
    "shaped": "{} with automated shaping",
    "baseline": "{}",
}


def control(run: Run, name: str) -> str:
    """What a control is."""
    return _CONTROLS[name].format(baseline(run))


def has_formulas(run: Run) -> bool:
    first: Any = run.summary.get("best") or next(iter(run.summary.get("candidates", ())), {})
    return "formula" in first


def is_stepped(run: Run) -> bool:
    """Whether its domain is a simulator, or a Gymnasium environment that was stepped."""
    return "baseline" in run.record["spec"].get("reward", {})


def baseline(run: Run) -> str:
    if run.has("trainings") or (is_stepped(run) and run.record["spec"]["reward"]["baseline"]):
        return "your own reward"
    if is_stepped(run) and not run.record["spec"]["fitness"]["weights"]:
        return "the domain's own reward"
    if run.has("machines"):
        return "the task's own machine"
    return (
        "the birth-only reward" if "evolution" in run.record["spec"] else "the fitness-based reward"
    )


def about(run: Run) -> list[str]:
    """Runs of release 0.1.0 say nothing of their domain."""
    told = run.record.get("about", {})
    if "fitness" not in told and any(run.record["spec"].get("fitness", {}).values()):
        told = {"fitness": "Fitness is your own function."}
    return [told[key] for key in ("domain", "fitness") if key in told]


def in_units(run: Run, amount: float | None) -> str:
    return f"{number(amount)} {run.record.get('about', {}).get('unit', '')}".rstrip()


def listing(names: Sequence[str], joint: str = "and") -> str:
    return f"{', '.join(names[:-1])} {joint} {names[-1]}" if len(names) > 1 else "".join(names)


def spec_text(run: Run) -> str:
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
    return f"About {count(needed, noun)} would decide a difference of {number(size)}."


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def varied_settings(run: Run) -> list[str]:
    """The learner settings that are not the spec's one value for all candidates."""
    learner = {
        key: v for key, v in run.record["spec"].get("learner", {}).items() if key != "name" and v
    }
    tables = run.candidates, run.finalists
    return [
        key
        for key, own in learner.items()
        if any(set(map(value, table[key].unique())) - {value(own[0])} for table in tables)
    ]


def with_interval(estimate: Mapping[Any, Any]) -> str:
    return mean(estimate) + ("" if estimate["low"] is None else f" ({interval(estimate)})")


def ranked_by(run: Run) -> str:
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


def gains(run: Run) -> list[str]:
    """What the winner of a search gains on each control, the plainest first."""
    notes = []
    for key, gain in reversed(run.summary.get("gain_over", {}).items()):
        if gain["mean"] is not None:
            name = control(run, key)
            chance = gain["low"] is None or gain["low"] <= 0 <= gain["high"]
            notes.append(
                f"{name[0].upper()}{name[1:]} ({key}) gives a fitness of "
                f"{mean(run.summary[key]['fitness'])}. The winner adds {with_interval(gain)} "
                f"to that{', which may be chance' if chance else ''}."
            )
    return notes


def mattering(run: Run) -> list[str]:
    """The terms whose values the winner is shown to need, the costliest first."""
    losses, terms = {}, run.summary["explanation"]["terms"]
    kind = "constant" if has_formulas(run) else "term"
    for term, own in terms.items():
        moves = [
            (own["moved_to"], own["worth"]),
            (own.get("baseline"), own.get("worth_over_baseline")),
        ]
        shown = [
            (worth["mean"], to, warning(worth))
            for to, worth in moves
            if worth and (worth["low"] or 0) > 0
        ]
        if shown:
            losses[term] = max(shown)
    if not losses:
        return [f"No one {kind} was shown to matter by itself."] if terms else []
    parts = [
        f"{term} ({number(losses[term][0])} less at {value(losses[term][1])}{losses[term][2]})"
        for term in sorted(losses, key=lambda name: -losses[name][0])[:MAX_NAMED]
    ]
    rest = f" The other {kind}s were not shown to matter." * (
        len(losses) < len(terms) and len(losses) <= MAX_NAMED
    )
    return [f"In separate trials, the winner's fitness depends on {listing(parts)}.{rest}"]


def choosing(run: Run) -> list[str]:
    """How much luck had to do with which candidate won."""
    if len(run.candidates) > 1 and run.candidates["mean"].nunique(dropna=False) == 1:
        return ["All candidates scored the same, so the winner is merely the first of them."]
    rivals, excess = (run.summary["explanation"][key] for key in ("rivals", "overstatement"))
    flattered = excess["low"] is not None and excess["low"] > 0
    lived = excess["chosen"]["n"]
    those = count(lived, "lifetime")
    notes = [
        f"The winner scored {number(excess['chosen']['mean'])} on the {those} that chose it. "
        + (
            f"That overstates its score on fresh ones by {with_interval(excess)}."
            if flattered
            else f"That minus its score on fresh ones is {with_interval(excess)}."
        )
    ]
    chosen, environments = excess["chosen"], len(run.record["environments"])
    if chosen["n"] < environments or chosen.get("warning") == "unmet environments":
        notes.append(
            f"Those {chosen['n']:,} lifetimes did not meet all {environments:,} environments, so a "
            f"reward that pays off in the others may be better. Raise search.lifetimes to "
            f"{4 * environments:,} to meet each at least twice."
        )
    if (audit := run.summary.get("audit")) and audit["overturned"]:
        notes.append(
            "The race dropped a candidate that its audit then found to be better than the leader. "
            "Gains here may be rare, and it may have dropped others. Raise search.lifetimes, or "
            "try every candidate in full with search.method = 'exhaustive'."
        )
    if rivals["compared"]:
        why = run.summary["explanation"]
        lifetimes = [*why["terms"].values(), *why.get("parts", ())][0]["worth"]["n"]
        tested, level = f"{lifetimes:,} of the fresh lifetimes", len(rivals["candidates"])
        notes.append(
            f"On {tested}, {level} of the best {rivals['compared']} runners-up did about as well."
            if level
            else f"On {tested}, it beat the best {rivals['compared']} runners-up."
        )
    return notes


def findings(run: Run) -> list[str]:
    """What a reader should know besides the table, a sentence or two each."""
    summary, trained = run.summary, run.has("trainings")
    notes = []
    if "merit" in run.finalists:
        notes.append(f"Candidates are ranked by their merit, which is the {ranked_by(run)}.")
    notes += gains(run)
    if "explanation" in summary:
        notes += mattering(run) + choosing(run)
    if kept := summary.get("kept_policy"):
        notes.append(
            f"The run's {POLICY} holds what the winner's median agent learned. Its fitness was "
            f"{number(kept['fitness'])}."
        )
    if "best" in summary and run.has("machines"):
        machines = enumerate(run.document("machines")["best"], 1)
        notes += [f"Of best-{n}.txt: {MISREAD}." for n, own in machines if own.get("misread")][:1]
    if summary["ceiling"] is None and not trained:
        notes.append(f"There is no ceiling: {summary['ceiling_reason']}.")
    elif summary["ceiling"] is not None:
        notes.append(
            f"The ceiling is {number(summary['ceiling'])}: even an agent that knew everything "
            "could expect no more."
        )
    if (
        summary["ceiling"] is not None
        and run.has("machines")
        and run.document("machines")["tasks"][1:]
    ):
        notes[-1] += " Such an agent may fail a long task on purpose, to reach a short one sooner."
    lifetimes = int(run.finalists["n"].iloc[0])
    if "best" in summary:
        diverged = summary["diverged"]
        how = (
            f"The winner was chosen from {count(summary['searched'], 'candidate')}, then scored on "
            f"{count(lifetimes, 'fresh lifetime')}"
        )
    else:
        diverged = sum(each["diverged"] for each in summary["candidates"])
        how = f"Each reward was scored on {count(lifetimes, 'lifetime')}"
    spent = count(*((summary["lifetimes"], "lifetime") if trained else (summary["steps"], "step")))
    notes.append(f"{how}. The run took {spent} in all.")
    if summary.get("skipped"):
        notes.append(
            f"The budget left {count(summary['skipped'], 'candidate')} of the grid untried; "
            "those tried are a random sample."
        )
    if diverged and not trained:
        notes.append(
            f"The learner diverged under {count(diverged, 'candidate')}: its values blew up. "
            "Such a candidate has no fitness and is never ranked."
        )
    return notes
