"""The headline of a search whose winner did not beat every control."""

from collections.abc import Mapping
from typing import Any

from optreward.reports.wording import control, has_formulas, listing
from optreward.runs import Run

PLAINER = dict.fromkeys(("weighted", "retuned", "shifted"), ("shifted", "baseline"))
"""The controls that each has among its candidates."""


def headline(run: Run) -> list[str]:
    """Which controls beat or tie the winner, and last what to try. Empty if it beat them all."""
    summary = run.summary
    leads = {name: _lead(summary, name) for name in summary.get("gain_over", ())}
    named = {name: f"{name} ({control(run, name)})" for name in leads}
    ahead = " and ".join(named[name] for name, lead in leads.items() if lead < 0)
    level = " and ".join(named[name] for name, lead in leads.items() if lead == 0)
    notes = []
    if ahead:
        notes.append(f"A control beat the best reward that the search found: {ahead}.")
    if level:
        notes.append(f"The best reward that the search found ties with a control: {level}.")
    if not notes:
        return []
    best = summary["best"]
    for name in leads:
        if all(best.get(key) == summary[name].get(key) for key in ("reward", "learner", "formula")):
            return [*notes, f"The winner is that very control, {name}. Try other rewards or terms."]
    search, gains = run.record["spec"]["search"], summary["gain_over"]
    total = search.get("total_lifetimes")
    if not ahead and any(gains[name].get("warning") == "few lifetimes" for name in leads):
        also = ", and search.total_lifetimes with it" if total else ""
        return [*notes, f"So few lifetimes show only large gains. Raise search.confirm{also}."]
    if has_formulas(run) and all(lead > 0 for name, lead in leads.items() if name != "retuned"):
        return [
            *notes,
            "The winner beat the other controls, but changing the learner's settings gains as much "
            "or more. To see whether a formula still adds anything, search again with the settings "
            "of retuned.",
        ]
    on_grid = search["method"] in ("race", "exhaustive")
    wider = f"widen reward.{'values' if on_grid else 'bounds'} around its values"
    if shift := (summary["shifted"] or {}).get("learner", {}).get("reward_shift"):
        wider = f"let the search add a constant too, with --set 'learner.reward_shift=[0, {shift}]'"
    if has_formulas(run):
        evolved = search["method"] == "program"
        wider = "raise search.generations" if evolved else "try another formula"
    surer = "search.lifetimes, to choose better" if ahead else "search.confirm, to tell them apart"
    if ahead and total:
        surer = "search.total_lifetimes, to choose better"
    return [*notes, f"Use the control, or {wider}, or raise {surer}."]


def undertuned(run: Run) -> list[str]:
    """Of controls that did worse than a plainer one, which they could have been."""
    means = {name: run.summary[name]["fitness"] for name in run.summary.get("gain_over", ())}
    sound = {name: own for name, own in means.items() if own["mean"] is not None}
    ends = {name: _ends({"value": own["mean"], **own}) for name, own in sound.items()}
    behind = [
        name
        for name, plainer in PLAINER.items()
        if name in ends and any(ends[name][1] < ends[own][0] for own in plainer if own in ends)
    ]
    if not behind or "merit" in run.summary["best"]:
        return []
    wider = ", or widen reward.bounds" if "weighted" in behind else ""
    return [
        f"The search failed in tuning {listing(behind)}, which did worse than a plainer control, "
        f"so the winner's lead there means little. Raise search.lifetimes{wider}."
    ]


def _lead(summary: Mapping[str, Any], name: str) -> int:
    """1 if the winner is shown to be better than a control, -1 if worse, and otherwise 0."""
    best, other = summary["best"], summary[name]
    if other["diverged"]:
        return 1
    if "merit" in best:  # Merits do not compare in pairs, so their intervals must lie apart.
        (our_low, our_high), (their_low, their_high) = (_ends(c["merit"]) for c in (best, other))
        return (our_low > their_high) - (our_high < their_low)
    gain = summary["gain_over"][name]
    low, high = _ends({"value": gain["mean"], **gain})
    return (low > 0) - (high < 0)


def _ends(estimate: Mapping[str, Any]) -> tuple[float, float]:
    """Without an interval, the value itself is all that there is to go by."""
    if estimate["low"] is None or estimate["high"] is None:
        return estimate["value"], estimate["value"]
    return estimate["low"], estimate["high"]
