"""Published claims beside measured ones, on a page, in tables and in the terminal."""

from collections import Counter
from typing import Any

from optreward.processes.outputs import command_line
from optreward.reports.charts import KEPT, Chart
from optreward.reports.policies import panels
from optreward.reports.sheets import Brief, Sheet
from optreward.reports.wording import count
from optreward.runs import StoredRun

TOO_SHORT = "The study is too short"
SHORTENING = {"lifetime.steps", "evolution.steps"}


def _verdicts(run: StoredRun) -> Counter[str]:
    return Counter(claim["verdict"] for claim in run.summary["claims"])


def _cautions(run: StoredRun) -> list[str]:
    """What limits the verdicts: studies that were too short, and settings that were changed."""
    changed = run.summary["changed"]
    too_short = sum(TOO_SHORT in claim.get("reason", "") for claim in run.summary["claims"])
    notes = []
    if too_short:
        note = f"For {count(too_short, 'claim')}, the study was too short to give a verdict."
        if SHORTENING.isdisjoint(changed):
            note += " With --full, every study is long enough."
        notes.append(note)
    if changed:
        changes = ", ".join(f"{key} = {value}" for key, value in changed.items())
        notes.append(f"Changed from the defaults: {changes}.")
    return notes


def findings(run: StoredRun) -> list[str]:
    totals = ", ".join(f"{verdict}: {total}" for verdict, total in _verdicts(run).most_common())
    return [f"{totals.capitalize()}.", *_cautions(run)]


def lead(run: StoredRun) -> list[str]:
    verdicts = _verdicts(run)
    return [
        f"Of {count(verdicts.total(), 'claim')} put to the test here, {verdicts['reproduced']} "
        f"held, {verdicts['differs']} came out otherwise, and {verdicts['inconclusive']} could "
        "not be decided.",
        *_cautions(run),
    ]


def content(run: StoredRun) -> dict[str, Any]:
    papers = run.document("papers")
    for paper in papers:
        paper["charts"] = list(map(Chart.from_dict, paper["charts"]))
        paper["sheets"] = list(map(Sheet.from_dict, paper["sheets"]))
        paper["policies"] = [
            policy | {"drawn": panels(policy, KEPT["best"])} for policy in paper["policies"]
        ]
    rerun = command_line(run.record["rerun"])
    return {"findings": findings(run), "papers": papers, "rerun": rerun}


def sheets(run: StoredRun) -> list[Sheet]:
    found = [Sheet("claims", "Claims", run.claims)]
    for paper in run.document("papers"):
        found += map(Sheet.from_dict, paper["sheets"])
    return found


def brief(run: StoredRun) -> tuple[list[Brief], list[str]]:
    table = run.claims.drop(columns="paper")
    reasons = [claim.get("reason") for claim in run.summary["claims"]]
    table["measured"] = [
        f"{measured}. {reason}" if reason else measured
        for measured, reason in zip(table["measured"], reasons, strict=True)
    ]
    if run.claims["paper"].nunique() > 1:
        table["claim"] = run.claims["paper"] + ": " + table["claim"]
    return [Brief(list(table.columns), table.to_numpy().tolist(), worded=4)], findings(run)
