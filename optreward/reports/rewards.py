"""What a search or an evaluation found, in the sentences that its page and the terminal share."""

from optreward.reports import controls, facts, formula_section, goals, trainings, unseen, wording
from optreward.reports.figures import name_of
from optreward.reports.findings import of_run
from optreward.runs import StoredRun

MAX_RIVALS_NAMED = 4


def lead(run: StoredRun) -> list[str]:
    if facts.is_search(run):
        return _winner(run) + goals.of_the_winner(run) + controls.headline(run)
    return leader(run)


def findings(run: StoredRun) -> list[str]:
    notes = controls.undertuned(run) + controls.gains(run) + goals.findings(run)
    notes += unseen.findings(run)
    notes += formula_section.findings(run) + of_run(run)
    if facts.has_trainer(run):
        notes += trainings.findings(run)
    return notes


def _winner(run: StoredRun) -> list[str]:
    """The fitness of a search's winner, of its strongest control and of the baseline."""
    summary = run.summary
    reached = facts.in_units(run, summary["best"]["fitness"]["mean"])
    notes = [f"Agents that learn from the best reward found reach a mean fitness of {reached}."]
    if not summary.get("feasible", True):
        notes = [f"No reward keeps the limits. The nearest gives a mean fitness of {reached}."]
    strongest = controls.strongest(run)
    if strongest and strongest != "baseline" and not facts.is_winner(run, strongest):
        notes.append(
            f"The strongest control is {facts.control(run, strongest)} ({strongest}), under which "
            f"they reach {wording.mean(summary[strongest]['fitness'])}."
        )
    if summary["baseline"] and not facts.is_winner(run, "baseline"):
        fitness = wording.mean(summary["baseline"]["fitness"])
        notes.append(f"They reach {fitness} under {facts.baseline(run)}.")
    return notes


def leader(run: StoredRun) -> list[str]:
    """Which candidate of an evaluation did best, and which others may be as good."""
    candidates = run.summary["candidates"]
    sound = [place for place, candidate in enumerate(candidates) if not candidate["diverged"]]
    if not sound:
        return ["No reward has a fitness, since its lifetimes diverged or failed."]
    best = candidates.index(run.best)
    name = name_of(candidates, best)
    reached = facts.in_units(run, candidates[best]["fitness"]["mean"])
    if len(candidates) == 1:
        note = f"Agents that learn from this reward reach a mean fitness of {reached}."
        return [note, *goals.of_an_evaluation(run)]
    notes = [f"Of {len(candidates):,} rewards, {name} did best, with a mean fitness of {reached}."]
    notes += goals.of_an_evaluation(run)
    if run.best.get("feasible"):
        sound = [place for place in sound if candidates[place]["feasible"]]

    diagnosis = candidates[best].get("diagnosis") or {}
    gaps = diagnosis.get("differences")
    if not gaps:
        return notes
    level = [place for place in sound if place != best and _is_open(gaps[place])]
    if not level:
        return notes
    if len(level) <= MAX_RIVALS_NAMED:
        rivals = wording.listing([name_of(candidates, place) for place in level], "or")
    else:
        rivals = f"{len(level)} of the others"
    nearest = min((gaps[place] for place in level), key=lambda gap: abs(gap["mean"]))
    notes.append(f"Whether {name} is better than {rivals} is undecided.")
    notes.append(wording.would_decide(nearest))
    return notes


def _is_open(gap: wording.Estimate) -> bool:
    """Whether a difference is undecided, and is not that of a reward that was given twice."""
    return wording.is_undecided(gap) and not gap["low"] == gap["high"] == 0
