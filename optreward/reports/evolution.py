"""An `evolve` run in words and one table, the same on the page and in the terminal."""

from typing import Any

import pandas as pd

from optreward.ecology.settings import STRATEGIES, Ecology
from optreward.reports import evolution_figures, facts, own_words
from optreward.reports.sheets import Brief, Sheet, flattened
from optreward.reports.wording import count, listing, number
from optreward.runs import StoredRun

HEADINGS = [
    *("strategy", "lasted", "95% interval", "median\nsteps"),
    *("agents", "fewest\nagents", "carnivores", "births"),
]
GENES_TOLD = 3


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
                number(lasting["agents"].min()),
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
            "worlds that lasted. Fewest agents are those of the smallest of them."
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
    return [_lasting(run), *_inherited(run), f"The learner is {facts.learner(run.record)}."]


def _lasting(run: StoredRun) -> str:
    worlds = run.replicates
    if worlds["extinct"].all():
        return f"Every world died out, the last at step {worlds['steps'].max():,}."
    shares = []
    for strategy, outcome in run.summary["strategies"].items():
        total = outcome["replicates"]
        shares.append(f"{total - outcome['extinct']:,} of {count(total, 'world')} under {strategy}")
    steps = run.record["spec"]["evolution"]["steps"]
    agents = worlds["agents"][~worlds["extinct"]]
    ending = count(int(agents.max()), "agent")
    if agents.min() < agents.max():
        ending = f"between {agents.min():,} and {ending}"
    return (
        f"Agents lasted all {count(steps, 'step')} in {listing(shares)}. "
        f"{'Those worlds' if len(agents) > 1 else 'That world'} ended with {ending}."
    )


def _inherited(run: StoredRun) -> list[str]:
    """What the survivors' reward weighs most, under the first strategy that learns from it."""
    worlds = run.replicates[~run.replicates["extinct"]]
    learning = [name for name in worlds["strategy"].unique() if STRATEGIES[name].learns]
    domain = run.record["spec"]["domain"]
    paid = {f"{event}_reward": event for event in domain.get("evolved_rewards", ())}
    if domain["evaluation"]:
        paid |= {channel: channel for channel in Ecology.of_run(run.record).channels}
    if not (learning and paid):
        return []
    strategy = learning[0]
    replicates = worlds["replicate"][worlds["strategy"] == strategy]
    averaged = replicates.head(evolution_figures.WORLDS_AVERAGED)
    by_world = [run.table("survivors", strategy, number)[list(paid)].mean() for number in averaged]
    means = pd.DataFrame(by_world).astype(float).mean()
    terms = own_words.of_terms(run.record)
    weights = []
    for gene in means.abs().nlargest(GENES_TOLD).index:
        amount = f"{gene} = {number(means[gene])}"
        verb = "pays" if means[gene] > 0 else "charges"
        weights.append(f"{verb} for {terms.get(paid[gene], paid[gene])} ({amount})")
    first = "the first " if len(averaged) < len(replicates) else ""
    return [
        f"Over {first}{count(len(averaged), 'lasting world')} under {strategy}, the survivors' "
        f"mean reward has these as its largest weights. It {'; it '.join(weights)}. That may be "
        "drift, which the command analyse tests."
    ]


def about(run: StoredRun) -> list[str]:
    sentences = ["Nothing but breeding scores an agent."]
    if "about" in run.record:
        sentences.insert(0, run.record["about"]["domain"])
    return sentences


def meanings(run: StoredRun) -> dict[str, str]:
    return own_words.meanings(run.record, "channels", "genes")


def content(run: StoredRun) -> dict[str, Any]:
    return {
        "findings": findings(run),
        "overview": overview(run),
        "cloning": [name for name in run.summary["strategies"] if not STRATEGIES[name].evolves],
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
