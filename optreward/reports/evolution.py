"""An `evolve` run in words and one table, the same on the page and in the terminal."""

from typing import Any

from optreward.reports import evolution_figures, facts
from optreward.reports.sheets import Brief, Sheet, flattened
from optreward.reports.wording import count, listing, number
from optreward.runs import StoredRun

HEADINGS = ["strategy", "lasted", "95% interval", "median\nsteps", "agents", "carnivores", "births"]


def overview(run: StoredRun) -> Brief:
    """A row for each strategy."""
    steps = run.record["spec"]["evolution"]["steps"]
    rows = []
    for strategy, outcome in run.summary["strategies"].items():
        worlds = run.replicates[run.replicates["strategy"] == strategy]
        lasting = worlds[~worlds["extinct"]]
        median = outcome["median_steps"]
        rows.append(
            [
                strategy,
                f"{len(lasting):,}/{len(worlds):,}",
                f"{outcome['lasted']['low']:.0%}-{outcome['lasted']['high']:.0%}",
                f">{steps:,}" if median is None else f"{median:,}",
                number(lasting["agents"].mean()),
                number(lasting["carnivores"].mean()),
                f"{worlds['births'].sum():,}",
            ]
        )
    return Brief(HEADINGS, rows)


def findings(run: StoredRun) -> list[str]:
    """What a reader should know besides the table."""
    worlds = run.replicates
    spec = run.record["spec"]
    extinct = worlds["steps"][worlds["extinct"]]
    notes = []
    if len(extinct):
        notes.append(
            f"Agents went extinct in {len(extinct):,} of {count(len(worlds), 'world')}, "
            f"first at step {extinct.min():,}."
        )
    if len(extinct) < len(worlds):
        notes.append(
            f"Agents and carnivores are means at step {spec['evolution']['steps']:,}, over the "
            "worlds that lasted."
        )
    limits = {"full_steps": "The world was full, with no free cell,"}
    for species in ("agent", "carnivore"):
        key = f"{species}_limit"
        limits[f"{key}_steps"] = (
            f"{species.capitalize()}s reached their population limit "
            f"(domain.{key} = {spec['domain'][key]:,})"
        )
    for column, what in limits.items():
        if steps := int(worlds[column].sum()):
            where = count(int((worlds[column] > 0).sum()), "world")
            notes.append(f"{what} in {where}, for {count(steps, 'step')} in all.")
    if diverged := int(worlds["diverged"].sum()):
        notes.append(
            f"The learned weights of {count(diverged, 'creature')} diverged, after which it always "
            "chose the same action, or by chance. Genes are not affected. Use smaller rewards or "
            "learning rates."
        )
    notes.append(f"{worlds['agent_steps'].sum():,} agent-steps in all.")
    return notes


def lead(run: StoredRun) -> list[str]:
    strategies = run.summary["strategies"]
    if all(outcome["extinct"] == outcome["replicates"] for outcome in strategies.values()):
        return [f"Every world died out, the last at step {run.replicates['steps'].max():,}."]
    lasting = []
    for strategy, outcome in strategies.items():
        worlds = outcome["replicates"]
        lasting.append(
            f"{worlds - outcome['extinct']:,} of {count(worlds, 'world')} under {strategy}"
        )
    steps = run.record["spec"]["evolution"]["steps"]
    return [f"Agents lasted all {count(steps, 'step')} in {listing(lasting)}."]


def about(run: StoredRun) -> list[str]:
    learner = run.record["spec"]["learner"]["name"]
    sentences = [f"Nothing but breeding scores an agent. The learner is {learner}."]
    if "about" in run.record:
        sentences.insert(0, run.record["about"]["domain"])
    return sentences


def content(run: StoredRun) -> dict[str, Any]:
    return {
        "findings": findings(run),
        "overview": overview(run),
        "survival": evolution_figures.survival(run),
        "strategies": {
            name: evolution_figures.of_strategy(run, name) for name in run.summary["strategies"]
        },
        "rerun": "optreward evolve spec.toml",
        "spec": facts.spec_text(run),
    }


def sheets(run: StoredRun) -> list[Sheet]:
    rows = [{"strategy": name, **outcome} for name, outcome in run.summary["strategies"].items()]
    return [Sheet("strategies", "Survival by strategy", flattened(rows))]


def brief(run: StoredRun) -> tuple[list[Brief], list[str]]:
    return [overview(run)], findings(run)
