"""A contest in words, tables and a chart, the same on the page and in the terminal."""

import re
from typing import Any

from optreward.analysis.contests import GROWTH_STEPS
from optreward.reports import facts, own_words
from optreward.reports.charts import WIDE, Chart, ChartAxis, colours_of
from optreward.reports.selection import SIGNIFICANT
from optreward.reports.sheets import P_VALUES, Brief, Sheet, flattened
from optreward.reports.wording import count, listing
from optreward.runs import StoredRun

MAX_TOLD = 3  # contenders that gained


def lead(run: StoredRun) -> list[str]:
    contenders = [
        f"The founders of {contender['name']} have {contender['is']}."
        for contender in run.summary["contenders"]
    ]
    return [
        " ".join(_head_to_head(run.summary)),
        *_when_rare(run.summary),
        " ".join(contenders),
        f"The learner is {facts.learner(run.record)}.",
    ]


def _gain(contender: dict[str, Any]) -> float:
    """How far its mean share of the agents rose from its share of the founders."""
    return float(contender["share"]["mean"] - contender["founders"])


def _head_to_head(summary: dict[str, Any]) -> list[str]:
    worlds = count(summary["worlds"], "world")
    gaining = [
        contender
        for contender in summary["contenders"]
        if contender["p_holm"] <= SIGNIFICANT and _gain(contender) > 0
    ]
    if not gaining:
        return [f"No contender was shown to gain on the rest in {worlds}."]
    sentences = []
    for contender in sorted(gaining, key=_gain, reverse=True)[:MAX_TOLD]:
        share = contender["share"]
        sentences.append(
            f"The contender {contender['name']} gained on the rest: it took over "
            f"{contender['takes_over']['mean']:.0%} of {worlds}, and its mean share went from "
            f"{contender['founders']:.0%} to {share['mean']:.0%} ({share['low']:.0%} to "
            f"{share['high']:.0%})."
        )
    return sentences


def _when_rare(summary: dict[str, Any]) -> list[str]:
    """Whether each contender invades the others."""
    if not summary["rare"]:
        return []
    sentences = []
    undecided = []
    for contender in summary["contenders"]:
        invasion = contender["invasion"]
        share = invasion["share"]
        if invasion["p_holm"] > SIGNIFICANT:
            undecided.append(contender["name"])
            continue
        invades = share["mean"] > summary["rare"]
        sentences.append(
            f"When rare, {contender['name']} {'invades' if invades else 'does not invade'}: in "
            f"{count(summary['invasion_steps'], 'step')} its mean share "
            f"{'grew' if invades else 'fell'} from {100 * summary['rare']:.3g}% to "
            f"{100 * share['mean']:.3g}% ({100 * share['low']:.3g}% to {100 * share['high']:.3g}%)."
        )
    if undecided:
        sentences.append(
            f"Whether {listing(undecided, 'or')} invades when rare is undecided. More --worlds "
            "may decide it."
        )
    return [" ".join(sentences)]


def meanings(run: StoredRun) -> dict[str, str]:
    """Of the terms that the contenders' descriptions name."""
    named = set(re.findall(r"\w+", " ".join(each["is"] for each in run.summary["contenders"])))
    return {term: each for term, each in own_words.of_terms(run.record).items() if term in named}


def about(run: StoredRun) -> list[str]:
    return [
        run.record["about"]["domain"],
        "In a contest, each founder of a world gets one contender's reward. Agents learn, and a "
        "child is a copy of its parent, so a contender spreads only by leaving more descendants.",
    ]


def findings(run: StoredRun) -> list[str]:
    summary = run.summary
    steps = run.record["spec"]["evolution"]["steps"]
    ends = []
    if summary["decided"]:
        half = f"half of them by step {summary['median_steps']:,.0f}"
        ends.append(f"{summary['decided']:,} were taken over ({half})")
    if summary["extinct"]:
        ends.append(f"{summary['extinct']:,} died out before any takeover")
    if summary["undecided"]:
        ends.append(f"{summary['undecided']:,} still had several contenders at step {steps:,}")
    notes = [f"Of {count(summary['worlds'], 'world')}, {listing(ends)}."]
    if summary["diverged"]:
        notes.append(
            f"The learned weights of {count(summary['diverged'], 'creature')} diverged, after "
            "which it acted blindly. Use smaller rewards or learning rates."
        )
    return notes


def sheets(run: StoredRun) -> list[Sheet]:
    summary = run.summary
    columns = "founders", "takes_over", "share", "p_holm"
    rows = [
        {"contender": contender["name"], **{key: contender[key] for key in columns}}
        for contender in summary["contenders"]
    ]
    note = (
        "A contender takes over a world when only its agents are left. Its share is that of the "
        "agents at a world's end, or just before they died out, averaged over the worlds. If "
        "rewards made no difference, that would equal its share of the founders, and the "
        "p-value tests this, with Holm's correction. Intervals are 95%, and are not corrected."
    )
    found = [Sheet("contenders", "Head to head", flattened(rows), note, headings=P_VALUES)]
    if summary["rare"]:
        rows = [
            {"contender": contender["name"], **contender["invasion"]}
            for contender in summary["contenders"]
        ]
        note = (
            f"Each contender in turn has {summary['rare']:.3g} of the founders, and its share is "
            f"taken after {count(summary['invasion_steps'], 'step')}. Growth is the rise in the "
            f"log odds of that share for each {GROWTH_STEPS:,} steps, so it is 0 if rewards make "
            "no difference."
        )
        table = flattened(rows).drop(columns="p")
        dash = "A dash means that there is no bound."
        found.append(Sheet("invasions", "When rare", table, note, headings=P_VALUES, dash=dash))
    return found


def _shares(run: StoredRun) -> Chart:
    """Each contender's mean share over time, until nearly all worlds have ended."""
    table = run.table("shares")
    last = run.table("worlds")["steps"].quantile(0.98)
    y = ChartAxis("%", include=[0, 100])
    chart = Chart("Mean shares of the agents", ChartAxis("step"), y, width=WIDE, height=320)
    colours = colours_of(table["contender"])
    for name, course in table.groupby("contender", sort=False):
        shown = course.head(int((course["step"] < last).sum()) + 1)
        percentages = 100 * shown[["mean", "low", "high"]]
        chart.add_estimates(shown["step"], percentages, colours[name], str(name))
    return chart


def content(run: StoredRun) -> dict[str, Any]:
    return {
        "heading": "A contest in",
        "findings": findings(run),
        "sheets": sheets(run),
        "charts": {"contenders": [_shares(run)]},
        "rerun": None,
    }


def brief(run: StoredRun) -> tuple[list[Brief], list[str]]:
    return [sheet.brief() for sheet in sheets(run)], findings(run)
