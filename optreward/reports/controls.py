"""How the winner of a search stands against its controls, and what to try next."""

import json
import math
from collections.abc import Mapping
from typing import Any, Literal

from optreward.processes.outputs import command_line
from optreward.reports import facts, formula_section, goals, wording
from optreward.reports.wording import Estimate, listing, number, with_interval
from optreward.runs import StoredRun
from optreward.runs.records import merit_of

FEWEST_TO_LOOK_PLAIN = 5  # lifetimes
RETUNED = "retuned"
TUNED = ("weighted", RETUNED, "shifted")
PLAINER = ("shifted", "baseline")
"""The controls that each of the `TUNED` ones has among its candidates."""

Standing = Literal["ahead", "behind", "undecided"]
"""Where the winner is shown to be, against a control."""


def names(run: StoredRun) -> list[str]:
    """A search's controls, the plainest last."""
    return list(run.summary.get("gain_over", ()))


def _within_limits(run: StoredRun) -> list[str]:
    return [name for name in names(run) if not facts.breaks_a_limit(run, name)]


def winning(run: StoredRun) -> str | None:
    """The plainest control that is the winner itself."""
    return next((name for name in reversed(names(run)) if facts.is_winner(run, name)), None)


def rival(run: StoredRun) -> str | None:
    """The strongest control that is not the winner, with which that is most fairly compared."""
    sound = [
        name
        for name in _within_limits(run)
        if not (run.summary[name]["diverged"] or facts.is_winner(run, name))
    ]
    return max(reversed(sound), key=lambda name: merit_of(run.summary[name]), default=None)


def standings(run: StoredRun) -> dict[str, Standing]:
    """The winner's standing against each control that keeps any limits, and is not the winner."""
    others = (name for name in _within_limits(run) if not facts.is_winner(run, name))
    return {name: _standing(run.summary, name) for name in others}


def _standing(summary: Mapping[str, Any], name: str) -> Standing:
    best, other = summary["best"], summary[name]
    if other["diverged"]:
        return "ahead"
    if "merit" in best:  # Merits do not compare in pairs, so their intervals must lie apart.
        low, high = _ends(best["merit"])
        rival_low, rival_high = _ends(other["merit"])
    else:
        low, high = _ends(summary["gain_over"][name])
        rival_low = rival_high = 0
    if low > rival_high:
        return "ahead"
    return "behind" if high < rival_low else "undecided"


def _ends(estimate: Estimate) -> tuple[float, float]:
    """The ends of an interval. An estimate without one could be anything."""
    if estimate["low"] is None or estimate["high"] is None:
        return -math.inf, math.inf
    return estimate["low"], estimate["high"]


def headline(run: StoredRun, spec: str = "spec.toml") -> list[str]:
    """What to say first, unless the winner beat every control. `spec` is the path of the run's."""
    standing = standings(run)
    notes = []
    winner = winning(run)
    if winner and facts.breaks_a_limit(run, winner):
        notes.append(f"That nearest one is {_named(run, [winner])}. {_outdone(run)}".rstrip())
    elif winner:
        notes.append(
            "The search found no reward that is better than a control, so the winner is "
            f"{_named(run, [winner])}. {_outdone(run)}{_to_find_better(run)}"
        )
    better = [name for name in standing if standing[name] == "behind" and name != RETUNED]
    if better:
        notes.append(
            f"A control beat the best reward that the search found: {_named(run, better)}."
        )
    if standing.get(RETUNED) == "behind":
        notes.append(
            "Tuning the learner gains more than the reward did. With "
            f"{_retuned_settings(run)}, {facts.baseline(run)} plus a constant (retuned) reaches "
            f"{number(merit_of(run.summary[RETUNED]))}, and the winner "
            f"{number(merit_of(run.summary['best']))}."
        )
    level = [name for name in standing if standing[name] == "undecided"]
    if level:
        notes.append(_undecided(run, level))
    may_trail_retuned = standing.get(RETUNED) in ("behind", "undecided")
    if may_trail_retuned and merit_of(run.summary[RETUNED]) > merit_of(run.summary["best"]):
        notes += _searching_both(run, spec)
    return notes


def _named(run: StoredRun, controls: list[str]) -> str:
    return " or ".join(f"{name} ({facts.control(run, name)})" for name in controls)


def _undecided(run: StoredRun, controls: list[str]) -> str:
    gains = [run.summary["gain_over"][name] for name in controls]
    if "merit" in run.summary["best"]:
        needed = f"About {wording.count(4 * gains[0]['n'], 'lifetime')} would halve the intervals."
    else:
        needed = wording.would_decide(min(gains, key=lambda gain: abs(gain["mean"])))
    return (
        f"Whether the winner is better than {_named(run, controls)} is undecided. "
        f"{_ahead_in_nearly_all(run, controls)}{needed} "
        f"{facts.to_draw_more(run, 'confirm')}"
    )


def _ahead_in_nearly_all(run: StoredRun, controls: list[str]) -> str:
    """Why a lead that looks plain is not yet decided."""
    if len(controls) > 1 or "merit" in run.summary["best"]:
        return ""
    by_finalist = run.lifetimes.pivot(index="lifetime", columns="candidate", values="fitness")
    ahead = int((by_finalist["best"] > by_finalist[controls[0]]).sum())
    if len(by_finalist) < FEWEST_TO_LOOK_PLAIN or ahead < 0.8 * len(by_finalist):
        return ""
    return (
        f"It was ahead in {ahead:,} of the {len(by_finalist):,} fresh lifetimes, but the interval "
        "allows for rare ones as bad as any that the run met. "
    )


def _outdone(run: StoredRun) -> str:
    """A sentence on the candidate that the search chose, where a control then did better."""
    chosen = run.summary.get("outdone")
    if not chosen:
        return ""
    if chosen["reward"]:
        what = wording.few(wording.assignments(chosen["reward"]))
    else:
        what = chosen.get("formula", "other machines")
    fitness = chosen["fitness"]
    lived = wording.count(fitness["n"], "lifetime")
    note = f"The search's own best had {what}, and scored {wording.mean(fitness)} over {lived}. "
    return note if chosen.get("feasible", True) else f"{note}It {goals.breaking(run, chosen)}. "


def _to_find_better(run: StoredRun) -> str:
    search = run.record["spec"]["search"]
    if shift := run.summary["best"]["learner"].get("reward_shift"):
        return (
            f"To let other rewards add its constant, use --set 'learner.reward_shift=[0, {shift}]'."
        )
    if search.get("total_lifetimes"):
        return "To look further, raise search.total_lifetimes, or search fewer terms."
    if search["method"] == "program":
        return "To look further, raise search.generations."
    if facts.has_formulas(run):
        return "To look further, try another formula."
    key = "values" if search["method"] in ("race", "exhaustive") else "bounds"
    return f"To look further, try other terms or other reward.{key}."


def _unlisted_settings(run: StoredRun) -> dict[str, Any]:
    """The settings of `retuned` that the spec does not list."""
    listed = run.record["spec"]["learner"]
    settings = run.summary[RETUNED]["learner"]
    return {
        key: value for key, value in settings.items() if listed[key] and value not in listed[key]
    }


def _retuned_settings(run: StoredRun) -> str:
    changes = _unlisted_settings(run)
    changes.pop("reward_shift", None)
    return listing(wording.assignments(changes)) if changes else "the same settings"


def _searching_both(run: StoredRun, spec: str) -> list[str]:
    """The command that searches the reward with the settings of `retuned` among the learner's."""
    listed = run.record["spec"]["learner"]
    settings = {
        f"learner.{key}": [*listed[key], value] for key, value in _unlisted_settings(run).items()
    }
    if facts.has_formulas(run):
        constant = formula_section.added_constant(run.summary[RETUNED])
        if constant:
            shifts = listed["reward_shift"] or [0]
            settings["learner.reward_shift"] = [*shifts, constant]
    if not settings:
        return []
    if run.record.get("python_only"):
        return [f"To search the reward and the learner together, add the settings {settings}."]
    words = ["optreward", "search", spec]
    for key, values in settings.items():
        words += ["--set", f"{key}={json.dumps(values, separators=(',', ':'))}"]
    where = " in this report's folder" if spec == "spec.toml" else ""
    return [f"To search the reward and the learner together, run this{where}:", command_line(words)]


def gains(run: StoredRun) -> list[str]:
    """What the winner gains on each control after its `rival`, the strongest first."""
    gain_over = run.summary.get("gain_over", {})
    others = [
        name
        for name, gain in gain_over.items()
        if gain["mean"] is not None and not facts.is_winner(run, name) and name != rival(run)
    ]
    notes = []
    for name in sorted(others, key=lambda name: gain_over[name]["mean"]):
        what = wording.capitalised(facts.control(run, name))
        fitness = wording.mean(run.summary[name]["fitness"])
        gives = f"{what} ({name}) gives a fitness of {fitness}"
        if facts.breaks_a_limit(run, name):
            gives += f", but {goals.breaking(run, run.summary[name])}"
        notes.append(f"{gives}. {verdict(gain_over[name])}")
    return notes


def verdict(gain: Estimate) -> str:
    if wording.is_undecided(gain):
        told = f"What the winner adds to that is undecided: {with_interval(gain)}."
        if gain["mean"] < 0:
            told += " It trailed here, but that may be chance."
        return told
    if gain["mean"] < 0:
        loss = {**gain, "mean": -gain["mean"], "low": -gain["high"], "high": -gain["low"]}
        return f"The winner is {with_interval(loss)} behind it."
    return f"The winner adds {with_interval(gain)} to that."


def undertuned(run: StoredRun) -> list[str]:
    """A note on the controls that did worse than a plainer one, which they could have been."""
    fitness = {name: run.summary[name]["fitness"] for name in names(run)}
    ends = {name: _ends(fitness[name]) for name in fitness if fitness[name]["mean"] is not None}
    floor = max((ends[name][0] for name in PLAINER if name in ends), default=-math.inf)
    behind = [name for name in TUNED if name in ends and ends[name][1] < floor]
    if not behind or "merit" in run.summary["best"] or facts.goal(run).limits:
        return []
    wider = ", or widen reward.bounds" if "weighted" in behind else ""
    return [
        f"The search failed in tuning {listing(behind)}, which did worse than a plainer control, "
        f"so the winner's lead there means little. Raise search.lifetimes{wider}."
    ]
