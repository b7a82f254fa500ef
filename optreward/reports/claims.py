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


def findings(run: StoredRun) -> list[str]:
    verdicts = Counter(claim["verdict"] for claim in run.summary["claims"])
    notes = [", ".join(f"{name}: {n}" for name, n in verdicts.most_common()).capitalize() + "."]
    if short := sum(TOO_SHORT in claim.get("reason", "") for claim in run.summary["claims"]):
        notes.append(f"For {count(short, 'claim')}, the study was too short to give a verdict.")
        if not SHORTENING & set(run.summary["changed"]):
            notes[-1] += " With --full, every study is long enough."
    if changed := ", ".join(f"{key} = {to}" for key, to in run.summary["changed"].items()):
        notes.append(f"Changed from the defaults: {changed}.")
    return notes


def lead(run: StoredRun) -> list[str]:
    verdicts, total = (
        Counter(claim["verdict"] for claim in run.summary["claims"]),
        len(run.summary["claims"]),
    )
    return [
        f"Of {count(total, 'claim')} put to the test here, {verdicts['reproduced']} held, "
        f"{verdicts['differs']} came out otherwise, and "
        f"{verdicts['inconclusive']} could not be decided.",
        *findings(run)[1:],
    ]


def about(run: StoredRun) -> list[str]:
    return []


def content(run: StoredRun) -> dict[str, Any]:
    papers = run.document("papers")
    for paper in papers:
        paper["charts"] = list(map(Chart.from_dict, paper["charts"]))
        paper["sheets"] = list(map(Sheet.from_dict, paper["sheets"]))
        paper["policies"] = [
            own | {"drawn": panels(own, KEPT["best"])} for own in paper["policies"]
        ]
    rerun = command_line(run.record["rerun"])
    return {"findings": findings(run), "papers": papers, "rerun": rerun}


def sheets(run: StoredRun) -> list[Sheet]:
    own = (Sheet.from_dict(sheet) for paper in run.document("papers") for sheet in paper["sheets"])
    return [Sheet("claims", "Claims", run.claims), *own]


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
