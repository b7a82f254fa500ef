"""Published claims beside measured ones, on a page, in tables and in the terminal."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from optreward.processes.outputs import command_line
from optreward.reports.charts import BLUE, GREEN, KEPT, Chart, ChartAxis
from optreward.reports.policies import panels
from optreward.reports.sheets import Brief, Sheet
from optreward.reports.wording import count, listing
from optreward.runs import StoredRun

TOO_SHORT = "The study is too short"
SHORTENING = {"lifetime.steps", "evolution.steps"}
COLUMNS = ("paper", "number", "claim", "published", "our_range", "measured", "length", "verdict")

Claim = dict[str, Any]
"""As a summary holds it."""


def _claims(run: StoredRun) -> list[Claim]:
    """Releases up to 0.2 stored our range as `published`, and nothing of what the source says."""
    claims = []
    for place, claim in enumerate(run.summary["claims"]):
        if "our_range" not in claim:
            unknown = dict.fromkeys(("says", "published", "published_figure", "length"), "")
            claim = claim | unknown | {"our_range": claim["published"], "number": place + 1}
        absent = {"ours": False, "quantities": [], "chart": None, "reason": "", "evidence": []}
        claims.append(
            {**absent, "command": None, "sample": "", **claim, "anchor": f"claim-{place}"}
        )
    return claims


def _cautions(run: StoredRun) -> list[str]:
    """What limits the verdicts: studies that were too short, and settings that were changed."""
    changed = run.summary["changed"]
    too_short = sum(TOO_SHORT in claim["reason"] for claim in _claims(run))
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


def _tally(claims: list[Claim], whose: str) -> str:
    verdicts = Counter(claim["verdict"] for claim in claims)
    outcomes = {
        "reproduced": "held",
        "differs": "came out otherwise",
        "inconclusive": "could not be decided",
    }
    told = [f"{verdicts[name]} {words}" for name, words in outcomes.items() if verdicts[name]]
    return f"Of {count(len(claims), 'claim')} {whose}, {listing(told)}."


def lead(run: StoredRun) -> list[str]:
    claims = _claims(run)
    groups = {
        "from the sources": [claim for claim in claims if not claim["ours"]],
        "of our own": [claim for claim in claims if claim["ours"]],
    }
    if not claims[0]["says"]:
        groups = {"put to the test here": claims}
    tallies = [_tally(group, whose) for whose, group in groups.items() if group]
    return [" ".join(tallies), *_cautions(run)]


def against_range(claim: Claim) -> Chart | None:
    """The measured interval, on the range that the claim has to lie in."""
    mean, low, high = (claim["estimate"][key] for key in ("mean", "low", "high"))
    if None in (mean, low, high):
        return None
    ends = [end for end in claim["range"] if end is not None]
    margin = 0.15 * (max(high, *ends) - min(low, *ends)) or 1
    left, right = claim["range"]
    left = min(low, *ends) - margin if left is None else left
    right = max(high, *ends) + margin if right is None else right
    x = ChartAxis(include=[min(low, *ends) - margin, max(high, *ends) + margin])
    chart = Chart("", x, ChartAxis(names=[""]), height=76)
    chart.add("area", [left, right, right, left], np.repeat([-0.5, 0.5], 2), GREEN, "our range")
    chart.add("strokes", [low, high], 0, BLUE)
    chart.add("dots", mean, 0, BLUE, "measured, with its 95% interval")
    return chart


def content(run: StoredRun) -> dict[str, Any]:
    papers = run.document("papers")
    for paper in papers:
        charts = list(map(Chart.from_dict, paper["charts"]))
        paper["charts"] = charts
        paper["claims"] = [claim for claim in _claims(run) if claim["paper"] == paper["name"]]
        firsts: dict[str, Claim] = {}
        for claim in paper["claims"]:  # A chart that several claims share is drawn for the first.
            claim["chart_with"] = firsts.setdefault(claim["chart"], claim)["number"]
            claim["command"] = claim["command"] and command_line(claim["command"])
        paper["sheets"] = list(map(Sheet.from_dict, paper["sheets"]))
        paper["policies"] = [
            policy | {"drawn": panels(policy, KEPT["best"])} for policy in paper["policies"]
        ]
    rerun = command_line(run.record["rerun"])
    return {"papers": papers, "against_range": against_range, "rerun": rerun}


def sheets(run: StoredRun) -> list[Sheet]:
    claims = _claims(run)
    found = [Sheet("claims", "Claims", pd.DataFrame(claims, columns=list(COLUMNS)))]
    quantities = [
        {key: claim[key] for key in ("paper", "number", "counted", "length")}
        | {"of": quantity["name"], "mean": quantity["mean"]}
        | {f"mean_{end}": quantity[end] for end in ("low", "high")}
        for claim in claims
        for quantity in claim["quantities"]
    ]
    if quantities:
        found.append(Sheet("quantities", "What the claims compare", pd.DataFrame(quantities)))
    for paper in run.document("papers"):
        found += map(Sheet.from_dict, paper["sheets"])
    return found


def brief(run: StoredRun) -> tuple[list[Brief], list[str]]:
    """A lone claim is shown with its evidence."""
    claims = _claims(run)
    has_papers = len({claim["paper"] for claim in claims}) > 1
    rows = []
    for claim in claims:
        name = f"{claim['paper']} {claim['number']}" if has_papers else claim["number"]
        title = f"{name}. {claim['claim']}{' (ours)' if claim['ours'] else ''}"
        measured = f"{claim['measured']}. {claim['reason']}".removesuffix(". ")
        rows.append([title, claim["our_range"], measured, claim["verdict"]])
    tables = [Brief(["claim", "our range", "measured", "verdict"], rows, worded=4)]
    if len(claims) > 1 or not claims[0]["quantities"]:
        return tables, []
    (claim,) = claims
    rows = [[quantity["name"], quantity["measured"]] for quantity in claim["quantities"]]
    tables.append(Brief(["", f"{claim['counted']} (95% interval)"], rows))
    says = claim["says"] if claim["ours"] else f"What the source says: {claim['says']}"
    measure = f"Our measure: {claim['measure']} It was measured in {claim['length']}."
    return tables, [says, measure]
