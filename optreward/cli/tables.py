"""The closing output: a small table that a person can read."""

from contextlib import suppress
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from optreward.reports import evolution, wording
from optreward.runs import Run

MAX_ROWS = 20


def print_run(run: Run) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    builders = {"search": _search, "evaluate": _evaluate, "evolve": _evolve, "reproduce": _claims}
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    notes = builders[run.record["command"]](run, table)
    console.print(table)
    for note in notes:
        console.print(note)
    page = run.folder / "report.html"
    with suppress(ValueError):
        page = page.relative_to(Path.cwd())
    console.print(f"Report: {page}", soft_wrap=True)


def _search(run: Run, table: Table) -> list[str]:
    names = list(run.finalists.index)
    chosen = [run.summary[name] for name in names]
    table.add_column("", overflow="fold")
    for name in names:
        table.add_column(name, justify="right", overflow="fold")
    for term in run.record["terms"]:
        table.add_row(term, *(wording.value(each["reward"][term]) for each in chosen))
    for key in wording.varied_settings(run):
        table.add_row(key, *(wording.value(each["learner"][key]) for each in chosen))
    table.add_section()
    table.add_row("fitness", *(wording.mean(each["fitness"]) for each in chosen), style="bold")
    table.add_row("95% interval", *(wording.interval(each["fitness"]) for each in chosen))
    return wording.findings(run)


def _evaluate(run: Run, table: Table) -> list[str]:
    candidates = dict(enumerate(run.summary["candidates"]))
    notes = wording.findings(run)
    if len(candidates) > MAX_ROWS:
        notes.insert(0, f"These are the best of {len(candidates):,}; --json prints all.")
        candidates = {number: candidates[number] for number in run.finalists.index}
    varied = wording.varied_settings(run)
    table.add_column("#", justify="right")
    table.add_column(", ".join(run.record["terms"]), overflow="fold", max_width=34)
    for heading in (*varied, "fitness", "95% interval"):
        table.add_column(heading, justify="right", overflow="fold")
    for number, each in candidates.items():
        table.add_row(
            str(number),
            ", ".join(map(wording.value, each["reward"].values())),
            *(wording.value(each["learner"][key]) for key in varied),
            wording.mean(each["fitness"]),
            wording.interval(each["fitness"]),
        )
    return notes


def _evolve(run: Run, table: Table) -> list[str]:
    headings, rows = evolution.overview(run)
    for heading in headings:
        table.add_column(heading, justify="right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return evolution.findings(run)


def _claims(run: Run, table: Table) -> list[str]:
    table.leading = 1
    several = len({claim["paper"] for claim in run.summary["claims"]}) > 1
    for heading in ("claim", "published", "measured", "verdict"):
        table.add_column(heading, overflow="fold", no_wrap=heading == "verdict")
    for claim in run.summary["claims"]:
        title = f"{claim['paper']}: {claim['claim']}" if several else claim["claim"]
        table.add_row(title, claim["published"], claim["measured"], claim["verdict"])
    return wording.findings(run)
