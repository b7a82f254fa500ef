"""How the winner of a search stands against its controls, and what to try next."""

import json
from collections.abc import Mapping
from typing import Any

from optreward.processes.outputs import command_line
from optreward.reports import formula_section, wording
from optreward.reports.wording import control, has_formulas, listing, number
from optreward.runs import StoredRun
from optreward.runs.run import merit_of

RETUNED = "retuned"
PLAINER = dict.fromkeys(("weighted", RETUNED, "shifted"), ("shifted", "baseline"))
"""The controls that each has among its candidates."""


def winning(run: StoredRun) -> str | None:
    """The plainest control that is the winner itself."""
    return next((name for name in reversed(names(run)) if wording.is_winner(run, name)), None)


def names(run: StoredRun) -> list[str]:
    return list(run.summary.get("gain_over", ()))


def strongest(run: StoredRun) -> str | None:
    """The control with which the winner is most fairly compared."""
    sound = [name for name in names(run) if not run.summary[name]["diverged"]]
    return max(reversed(sound), key=lambda name: merit_of(run.summary[name]), default=None)


def leads(run: StoredRun) -> dict[str, int]:
    """For each other control: 1 if the winner is shown to be better, -1 if worse, and else 0."""
    others = (name for name in names(run) if not wording.is_winner(run, name))
    return {name: _lead(run.summary, name) for name in others}


def headline(run: StoredRun, spec: str = "spec.toml") -> list[str]:
    """Empty if the winner beat every control. `spec` is the way to the run's own."""
    found, notes = leads(run), []
    if name := winning(run):
        notes.append(
            f"The search found no reward that is better than a control, so the winner is "
            f"{_named(run, [name])}. {_outdone(run)}{_to_find_better(run)}"
        )
    if ahead := [name for name, lead in found.items() if lead < 0 and name != RETUNED]:
        notes.append(f"A control beat the best reward that the search found: {_named(run, ahead)}.")
    if found.get(RETUNED, 1) < 0:
        notes.append(
            "Tuning the learner gains more than the reward did. With "
            f"{_retuned_settings(run)}, {wording.baseline(run)} plus a constant (retuned) reaches "
            f"{number(merit_of(run.summary[RETUNED]))}, and the winner "
            f"{number(merit_of(run.summary['best']))}."
        )
    if level := [name for name, lead in found.items() if lead == 0]:
        notes.append(_undecided(run, level))
    if found.get(RETUNED, 1) <= 0 and merit_of(run.summary[RETUNED]) > merit_of(
        run.summary["best"]
    ):
        notes += _searching_both(run, spec)
    return notes


def _named(run: StoredRun, controls: list[str]) -> str:
    return " or ".join(f"{name} ({control(run, name)})" for name in controls)


def _undecided(run: StoredRun, controls: list[str]) -> str:
    summary = run.summary
    said = f"Whether the winner is better than {_named(run, controls)} is undecided."
    gains = [summary["gain_over"][name] for name in controls]
    if "merit" in summary["best"]:
        said += f" About {wording.count(4 * gains[0]['n'], 'lifetime')} would halve the intervals."
    else:
        said += " " + wording.would_decide(min(gains, key=lambda gain: abs(gain["mean"])))
    return f"{said} {wording.to_draw_more(run, 'confirm')}"


def _outdone(run: StoredRun) -> str:
    if not (pick := run.summary.get("outdone")):
        return ""
    values = [f"{term} = {wording.value(value)}" for term, value in pick["reward"].items()]
    what = wording.few(values) if values else pick.get("formula", "other machines")
    fitness = pick["fitness"]
    lived = wording.count(fitness["n"], "lifetime")
    return f"The search's own best had {what}, and scored {wording.mean(fitness)} over {lived}. "


def _to_find_better(run: StoredRun) -> str:
    search = run.record["spec"]["search"]
    if shift := run.summary["best"]["learner"].get("reward_shift"):
        return (
            f"To let other rewards add its constant, use --set 'learner.reward_shift=[0, {shift}]'."
        )
    if search.get("total_lifetimes"):
        return "To look further, raise search.total_lifetimes, or search fewer terms."
    if has_formulas(run):
        further = (
            "raise search.generations" if search["method"] == "program" else "try another formula"
        )
        return f"To look further, {further}."
    key = "values" if search["method"] in ("race", "exhaustive") else "bounds"
    return f"To look further, try other terms or other reward.{key}."


def _changes(run: StoredRun) -> dict[str, Any]:
    """The settings of `retuned` that the spec does not list."""
    listed = run.record["spec"]["learner"]
    settings = run.summary[RETUNED]["learner"]
    return {key: value for key, value in settings.items() if value not in (listed[key] or [value])}


def _retuned_settings(run: StoredRun) -> str:
    changes = {key: value for key, value in _changes(run).items() if key != "reward_shift"}
    return listing([f"{key} = {wording.value(value)}" for key, value in changes.items()]) or (
        "the same settings"
    )


def _searching_both(run: StoredRun, spec: str) -> list[str]:
    listed = run.record["spec"]["learner"]
    settings = {f"learner.{key}": [*listed[key], value] for key, value in _changes(run).items()}
    if has_formulas(run) and (constant := formula_section.added_constant(run.summary[RETUNED])):
        settings["learner.reward_shift"] = [*(listed["reward_shift"] or [0]), constant]
    if not settings:
        return []
    if run.record.get("python_only"):
        return [f"To search the reward and the learner together, add the settings {settings}."]
    words = ["optreward", "search", spec]
    for key, values in settings.items():
        words += ["--set", f"{key}={json.dumps(values, separators=(',', ':'))}"]
    where = " in this report's folder" if spec == "spec.toml" else ""
    return [f"To search the reward and the learner together, run this{where}:", command_line(words)]


def unseen_gains(found: Mapping[str, Any]) -> dict[str, Any]:
    """Releases up to 0.2 took only the baseline to other environments."""
    return dict(found.get("gain_over") or {"baseline": found["gain"]})


def unseen(run: StoredRun) -> list[str]:
    """Of the environments that the search left out."""
    found = run.summary.get("explanation", {}).get("other_environments")
    if not found:
        return []
    gains = unseen_gains(found)
    scores = [f"{name} {wording.with_interval(found[name])}" for name in ("best", *gains)]
    said = f"In the environments that the search never saw, the fitness is: {'; '.join(scores)}."
    others = {name: gain for name, gain in gains.items() if not wording.is_winner(run, name)}
    decided = {name: gain for name, gain in others.items() if not wording.is_undecided(gain)}
    for verb, sign in (("beats", 1), ("loses to", -1)):
        if those := [name for name, gain in decided.items() if gain["mean"] * sign > 0]:
            said += f" There the winner {verb} {listing(those)}."
    if level := [
        name for name in others if name not in decided and others[name]["mean"] is not None
    ]:
        nearest = min((others[name] for name in level), key=lambda gain: abs(gain["mean"]))
        said += f" Against {listing(level)} it is undecided. {wording.would_decide(nearest)}"
    return [said]


def undertuned(run: StoredRun) -> list[str]:
    """Of controls that did worse than a plainer one, which they could have been."""
    means = {name: run.summary[name]["fitness"] for name in names(run)}
    ends = {name: _ends(fitness) for name, fitness in means.items() if fitness["mean"] is not None}
    behind = [
        name
        for name, plainer in PLAINER.items()
        if name in ends and any(ends[name][1] < ends[each][0] for each in plainer if each in ends)
    ]
    if not behind or "merit" in run.summary["best"]:
        return []
    wider = ", or widen reward.bounds" if "weighted" in behind else ""
    return [
        f"The search failed in tuning {listing(behind)}, which did worse than a plainer control, "
        f"so the winner's lead there means little. Raise search.lifetimes{wider}."
    ]


def _lead(summary: Mapping[str, Any], name: str) -> int:
    best, other = summary["best"], summary[name]
    if other["diverged"]:
        return 1
    if "merit" in best:  # Merits do not compare in pairs, so their intervals must lie apart.
        (our_low, our_high), (their_low, their_high) = (_ends(c["merit"]) for c in (best, other))
        return (our_low > their_high) - (our_high < their_low)
    low, high = _ends(summary["gain_over"][name])
    return (low > 0) - (high < 0)


def _ends(estimate: Mapping[str, Any]) -> tuple[float, float]:
    """Without an interval, it could be anything."""
    if estimate["low"] is None or estimate["high"] is None:
        return -float("inf"), float("inf")
    return estimate["low"], estimate["high"]
