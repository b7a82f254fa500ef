"""The commands for a trainer that the user runs by hand."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import optreward
from optreward.cli.flags import DryRun, Out, Sets, Stored, parse_settings
from optreward.cli.long_runs import print_plan_of


def ask(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="A TOML file, or the run's folder.")],
    count: Annotated[
        int | None, typer.Argument(metavar="[N]", help="The most to give. [default: search.batch]")
    ] = None,
    sets: Sets = None,
    out: Out = None,
    dry_run: DryRun = False,
) -> None:
    """Print the next trainings to do by hand, as CSV. With none left, finish the run."""
    if dry_run:
        print_plan_of(False, spec, count, command="ask", settings=parse_settings(sets), out=out)
        return
    from optreward.cli.tables import print_run
    from optreward.reports.exports import csv_text
    from optreward.reports.links import from_here

    with redirect_stdout(sys.stderr):
        trainings = optreward.ask(spec, count, settings=parse_settings(sets), out=out)
        folder = trainings.attrs["run"]
        if trainings.empty:
            print_run(optreward.load(folder))
        else:
            print(
                f"Add a column fitness, and tell it to the run {from_here(folder)}. It has "
                f"{trainings.attrs['told']:,} result(s) so far."
            )
    sys.stdout.write(csv_text(trainings))


def tell(
    run: Stored,
    results: Annotated[
        Path, typer.Argument(metavar="FILE.csv", help="Columns id, fitness and any measures.")
    ],
    correct: Annotated[
        bool, typer.Option("--correct", help="Replace what was told under the same ids.")
    ] = False,
) -> None:
    """Give a run the results of trainings that `ask` printed."""
    print(f"Stored {optreward.tell(run, results, correct=correct):,} new result(s).")
