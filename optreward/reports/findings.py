"""What a reader should know of a search or an evaluation, besides its table."""

from optreward.machines.machine import MISREAD
from optreward.reports import facts
from optreward.reports.variations import mattering, matters
from optreward.reports.wording import count, few, number, value, with_interval
from optreward.runs import StoredRun
from optreward.runs.records import is_trained_by_hand
from optreward.runs.run import POLICY

DOMINANT = 0.3  # the share of the variance from which a term's importance is told


def of_run(run: StoredRun) -> list[str]:
    """The notes, of a sentence or two each."""
    notes = []
    if "merit" in run.finalists:
        notes.append(f"Candidates are ranked by their merit, which is the {facts.ranked_by(run)}.")
    if "explanation" in run.summary:
        notes += mattering(run) + _importance(run) + _edges(run) + _choosing(run)
    if (run.finalists["low"].isna() & (run.finalists["sd"] >= 0)).any():
        notes.append(
            "Every lifetime scored the same, so nothing shows what else could happen, and there is "
            "no interval. To get one, state the range of fitness in fitness.range."
        )
    return notes + _kept_policy(run) + _misread(run) + _ceiling(run) + _effort(run) + _diverged(run)


def _importance(run: StoredRun) -> list[str]:
    """A term may set good candidates apart from bad ones, and yet do little near the winner."""
    explanation = run.summary["explanation"]
    shares = explanation.get("importance")
    if not shares or len(shares) < 2 or max(shares.values()) < DOMINANT:
        return []
    name = max(shares, key=shares.get)
    note = (
        f"Among all the candidates that were tried, {name} made the most difference: by the "
        f"search's model it has a part in {shares[name]:.0%} of the variance of their fitness."
    )
    term = explanation["terms"].get(name)
    if term and not matters(term):
        note += " That is over its whole range, and the test above is of one move from the winner."
    return [note]


def _edges(run: StoredRun) -> list[str]:
    """Where the search looked beyond its grid, and where its winner is at an end of the range."""
    notes = []
    if grown := run.summary.get("grown"):
        ranges = [
            f"{term} from {value(min(values))} to {value(max(values))}"
            for term, values in grown.items()
        ]
        notes.append(
            f"A value past those listed did better, so the search also tried {few(ranges)}."
        )
    if sides := run.summary.get("edges"):
        winner = run.summary["best"]["reward"] | run.summary["best"]["learner"]
        at_ends = [
            f"{name} at its {side}est value ({value(winner[name])})"
            for name, side in sides.items()
            if name in winner
        ]
        notes.append(
            f"The winner is on the edge of the range that was searched, with {few(at_ends)}. A "
            "wider range may hold a better one."
        )
    return notes


def _choosing(run: StoredRun) -> list[str]:
    """How much luck had to do with which candidate won."""
    alike = len(run.candidates) > 1 and run.candidates["mean"].nunique(dropna=False) == 1
    if alike and not run.summary.get("winning_control"):
        return ["All candidates scored the same, so the winner is merely the first of them."]
    excess = run.summary["explanation"]["overstatement"]
    lived = excess["chosen"]["n"]
    environments = len(run.record["environments"])
    audit = run.summary.get("audit")
    notes = []
    if excess["low"] is not None and excess["low"] > 0:
        notes.append(
            f"Luck flattered the winner on the {count(lived, 'lifetime')} that chose it, by "
            f"{with_interval(excess)}. Its fitness here is from fresh ones."
        )
    if 0 < lived < environments:
        notes.append(
            f"The {count(lived, 'lifetime')} that chose the winner did not meet all "
            f"{environments:,} environments, so a reward that pays off in the others may be "
            f"better. Raise search.lifetimes to {4 * environments:,} to meet each at least twice."
        )
    if audit and audit["overturned"]:
        notes.append(
            "The race dropped a candidate that its audit then found to be better than the leader. "
            "Gains here may be rare, and it may have dropped others. Raise search.lifetimes, or "
            "try every candidate in full with search.method = 'exhaustive'."
        )
    return notes + _runners_up(run)


def _runners_up(run: StoredRun) -> list[str]:
    explanation = run.summary["explanation"]
    rivals = explanation["rivals"]
    if not rivals["compared"]:
        return []
    lifetimes = rivals.get("lifetimes")
    if not lifetimes:  # In earlier releases they lived as many as the winner's variations did.
        variations = [*explanation["terms"].values(), *explanation.get("parts", ())]
        lifetimes = variations[0]["worth"]["n"]
    lived = count(lifetimes, "fresh lifetime")
    if rivals["candidates"]:
        return [
            f"The best {rivals['compared']} runners-up lived {lived}, and "
            f"{len(rivals['candidates'])} of them may be as good as the winner."
        ]
    return [f"On {lived}, the winner beat the best {rivals['compared']} runners-up."]


def _kept_policy(run: StoredRun) -> list[str]:
    kept = run.summary.get("kept_policy")
    if not kept:
        return []
    where = ""
    if kept.get("environment") is not None and len(run.record["environments"]) > 1:
        where = f", in environment {kept['environment']}"
    return [
        f"The run's {POLICY} holds what the winner's median agent learned{where}. Its fitness was "
        f"{number(kept['fitness'])}."
    ]


def _misread(run: StoredRun) -> list[str]:
    """A warning about the first of the winner's machines that other programs would misread."""
    if facts.is_search(run) and run.has("machines"):
        for task, machine in enumerate(run.document("machines")["best"], 1):
            if machine.get("misread"):
                return [f"Of best-{task}.txt: {MISREAD}."]
    return []


def _ceiling(run: StoredRun) -> list[str]:
    ceiling = run.summary["ceiling"]
    if ceiling is None:
        if facts.has_trainer(run) or facts.is_stepped(run) or facts.is_ecology(run):
            return []  # These never have one.
        return [f"There is no ceiling: {run.summary['ceiling_reason']}."]
    note = (
        f"The ceiling is {number(ceiling)}: even an agent that knew everything could expect no "
        "more."
    )
    if run.has("machines") and len(run.document("machines")["tasks"]) > 1:
        note += " Such an agent may fail a long task on purpose, to reach a short one sooner."
    return [note]


def _effort(run: StoredRun) -> list[str]:
    summary = run.summary
    lifetimes = int(run.finalists["n"].iloc[0])
    if facts.is_search(run):
        how = (
            f"The winner was chosen from {count(summary['searched'], 'candidate')}, then scored on "
            f"{count(lifetimes, 'fresh lifetime')}"
        )
    else:
        how = f"Each reward was scored on {count(lifetimes, 'lifetime')}"
    if facts.has_trainer(run):
        spent = count(summary["lifetimes"], "lifetime")
    else:
        spent = count(summary["steps"], "step")
    notes = [f"{how}. The run took {spent} in all."]
    if summary.get("cut_short"):
        mend = "repeat the search in the same folder"
        if is_trained_by_hand(run.record):
            mend = "raise search.total_lifetimes and ask again"
        notes.append(
            "The choosing was ended early by `finish`, so a better reward may have been missed. "
            f"To go on with it, {mend}."
        )
        if summary.get("controls_cut_short"):
            notes.append(
                "It ended while the controls were being chosen, so they are not at their best "
                "either, and the search itself tried only its first few candidates."
            )
    elif summary.get("skipped"):
        notes.append(
            f"The budget left {count(summary['skipped'], 'candidate')} of the grid untried; "
            "those tried are a random sample."
        )
    if summary.get("unlisted"):
        notes.append(
            f"The race was too large to list every candidate, so its tables and charts have only "
            f"the {len(run.candidates):,} that lasted longest."
        )
    return notes


def _diverged(run: StoredRun) -> list[str]:
    if facts.is_search(run):
        diverged = run.summary["diverged"]
    else:
        diverged = sum(candidate["diverged"] for candidate in run.summary["candidates"])
    if not diverged or facts.has_trainer(run):
        return []
    return [
        f"The learner diverged under {count(diverged, 'candidate')}: its values blew up. "
        "Such a candidate has no fitness and is never ranked."
    ]
