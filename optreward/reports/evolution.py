"""An `evolve` run in words and one table, the same on the page and in the terminal."""

from typing import Any

from optreward.reports import evolution_figures
from optreward.reports.sheets import Brief, Sheet, flattened
from optreward.reports.wording import count, listing, number, spec_text
from optreward.runs import StoredRun


def overview(run: StoredRun) -> tuple[list[str], list[list[str]]]:
    """Headings, and a row for each strategy."""
    headings = ["strategy", "lasted", "95% interval", "median\nsteps", "agents", "carnivores"]
    rows, steps = [], run.record["spec"]["evolution"]["steps"]
    for strategy, each in run.summary["strategies"].items():
        own = run.replicates[run.replicates["strategy"] == strategy]
        lasting, median = own[~own["extinct"]], each["median_steps"]
        rows.append(
            [
                strategy,
                f"{len(lasting):,}/{len(own):,}",
                f"{each['lasted']['low']:.0%}-{each['lasted']['high']:.0%}",
                f">{steps:,}" if median is None else f"{median:,}",
                *(number(lasting[column].mean()) for column in headings[4:]),
                f"{own['births'].sum():,}",
            ]
        )
    return [*headings, "births"], rows


def findings(run: StoredRun) -> list[str]:
    """What a reader should know besides the table."""
    worlds, spec = run.replicates, run.record["spec"]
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
    limits = {
        "full_steps": "The world was full, with no free cell,",
        **{
            f"{species}_limit_steps": f"{species.capitalize()}s reached their population limit "
            f"(domain.{species}_limit = {spec['domain'][f'{species}_limit']:,})"
            for species in ("agent", "carnivore")
        },
    }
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
    steps, strategies = run.record["spec"]["evolution"]["steps"], run.summary["strategies"]
    parts = [
        f"{own['replicates'] - own['extinct']:,} of {count(own['replicates'], 'world')} under {key}"
        for key, own in strategies.items()
    ]
    if all(own["extinct"] == own["replicates"] for own in strategies.values()):
        return [f"Every world died out, the last at step {run.replicates['steps'].max():,}."]
    return [f"Agents lasted all {count(steps, 'step')} in {listing(parts)}."]


def about(run: StoredRun) -> list[str]:
    learner = run.record["spec"]["learner"]["name"]
    told = [run.record["about"]["domain"]] if "about" in run.record else []
    return [
        *told,
        f"Nothing but breeding scores an agent. The learner is {learner}.",
    ]


def content(run: StoredRun) -> dict[str, Any]:
    return {
        "findings": findings(run),
        "overview": overview(run),
        "survival": evolution_figures.survival(run),
        "strategies": {
            name: evolution_figures.of_strategy(run, name) for name in run.summary["strategies"]
        },
        "rerun": "optreward evolve spec.toml",
        "spec": spec_text(run),
    }


def sheets(run: StoredRun) -> list[Sheet]:
    rows = [{"strategy": name, **each} for name, each in run.summary["strategies"].items()]
    return [Sheet("strategies", "Survival by strategy", flattened(rows))]


def brief(run: StoredRun) -> tuple[list[Brief], list[str]]:
    return [Brief(*overview(run))], findings(run)
