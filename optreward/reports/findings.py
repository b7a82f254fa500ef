"""What a reader should know of a search or an evaluation, besides its table."""

from optreward.machines.machine import MISREAD
from optreward.reports.wording import count, few, mattering, number, ranked_by, value, with_interval
from optreward.runs import StoredRun
from optreward.runs.run import POLICY


def _edges(run: StoredRun) -> list[str]:
    """Where the search looked beyond its grid, and where its winner is at an end of the range."""
    notes, best = [], run.summary["best"]
    if grown := run.summary.get("grown"):
        ranges = [f"{term} from {value(min(to))} to {value(max(to))}" for term, to in grown.items()]
        notes.append(f"A step beyond the grid did better, so the grid grew to {few(ranges)}.")
    if ends := run.summary.get("edges"):
        values = best["reward"] | best["learner"]
        parts = [
            f"{name} ({value(values[name])}) at its {side} end"
            for name, side in ends.items()
            if name in values
        ]
        notes.append(
            f"The winner is on the edge of the range that was searched, with {few(parts)}. A "
            "wider range may hold a better one."
        )
    return notes


def _choosing(run: StoredRun) -> list[str]:
    """How much luck had to do with which candidate won."""
    alike = len(run.candidates) > 1 and run.candidates["mean"].nunique(dropna=False) == 1
    if alike and not run.summary.get("winning_control"):
        return ["All candidates scored the same, so the winner is merely the first of them."]
    why = run.summary["explanation"]
    rivals, excess, notes = why["rivals"], why["overstatement"], []
    chosen, environments = excess["chosen"], len(run.record["environments"])
    if excess["low"] is not None and excess["low"] > 0:
        notes.append(
            f"Luck flattered the winner on the {count(chosen['n'], 'lifetime')} that chose it, by "
            f"{with_interval(excess)}. Its fitness here is from fresh ones."
        )
    if chosen["n"] < environments:
        notes.append(
            f"The {count(chosen['n'], 'lifetime')} that chose the winner did not meet all "
            f"{environments:,} environments, so a reward that pays off in the others may be "
            f"better. Raise search.lifetimes to {4 * environments:,} to meet each at least twice."
        )
    if (audit := run.summary.get("audit")) and audit["overturned"]:
        notes.append(
            "The race dropped a candidate that its audit then found to be better than the leader. "
            "Gains here may be rare, and it may have dropped others. Raise search.lifetimes, or "
            "try every candidate in full with search.method = 'exhaustive'."
        )
    if rivals["compared"]:
        tried = [*why["terms"].values(), *why.get("parts", ())]
        lifetimes = rivals.get("lifetimes") or tried[0]["worth"]["n"]
        tested, level = count(lifetimes, "fresh lifetime"), len(rivals["candidates"])
        notes.append(
            f"The best {rivals['compared']} runners-up lived {tested}, and {level} of them may be "
            "as good as the winner."
            if level
            else f"On {tested}, the winner beat the best {rivals['compared']} runners-up."
        )
    return notes


def of_run(run: StoredRun) -> list[str]:
    """What a reader should know besides the table, a sentence or two each."""
    summary, trained = run.summary, run.has("trainings")
    notes = []
    if "merit" in run.finalists:
        notes.append(f"Candidates are ranked by their merit, which is the {ranked_by(run)}.")
    if "explanation" in summary:
        notes += mattering(run) + _edges(run) + _choosing(run)
    if (run.finalists["low"].isna() & (run.finalists["sd"] >= 0)).any():
        notes.append(
            "Every lifetime scored the same, so nothing shows what else could happen, and there is "
            "no interval. To get one, state the range of fitness in fitness.range."
        )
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
