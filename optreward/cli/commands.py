"""The commands. Each is a thin call of the function of the same name."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import optreward
from optreward.cli import by_hand, long_runs
from optreward.cli.flags import (
    AsJson,
    Device,
    DryRun,
    Force,
    Formulas,
    Json,
    Out,
    Ray,
    Replicate,
    Reward,
    Rewards,
    Sets,
    Spec,
    Stored,
    Strategy,
    Winners,
    Workers,
    given_rewards,
    parse_numbers,
    parse_settings,
)

if TYPE_CHECKING:
    from optreward.runs import StoredRun

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)


def dispatch() -> None:
    """Run the command in `sys.argv`. Typer would turn Ctrl-C into a silent exit."""
    try:
        typer.main.get_command(app).main(prog_name="optreward")
    except SystemExit as leaving:
        cause = leaving.__context__
        while cause is not None and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__context__
        raise cause or leaving from None


def _make(
    as_json: bool, dry_run: bool, call: Callable[..., "StoredRun"], *arguments: Any, **options: Any
) -> None:
    """Call a function of the API, and print the run that it gives, or else its plan."""
    if dry_run:
        command = " ".join(filter(None, [call.__name__, options.pop("command", None)]))
        long_runs.print_plan_of(as_json, *arguments, command=command, **options)
    else:
        long_runs.print_run_of(as_json, call, *arguments, **options)


def _version(asked: bool) -> None:
    if asked:
        print(f"optreward {optreward.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find the reward under which a learning agent ends up fittest."""


@app.command()
def search(
    spec: Spec,
    sets: Sets = None,
    out: Out = None,
    workers: Workers = None,
    ray: Ray = None,
    device: Device = None,
    as_json: Json = False,
    dry_run: DryRun = False,
) -> None:
    """Find the best reward, and confirm it on fresh lifetimes."""
    settings = parse_settings(sets)
    _make(
        as_json,
        dry_run,
        optreward.search,
        spec,
        settings=settings,
        out=out,
        workers=workers,
        ray=ray,
        device=device,
    )


@app.command()
def evaluate(
    spec: Spec,
    reward: Reward = None,
    rewards: Rewards = None,
    winners: Winners = None,
    formulas: Formulas = None,
    lifetimes: Annotated[
        int | None, typer.Option(metavar="N", help="For each reward. [default: search.lifetimes]")
    ] = None,
    sets: Sets = None,
    out: Out = None,
    workers: Workers = None,
    ray: Ray = None,
    device: Device = None,
    as_json: Json = False,
    dry_run: DryRun = False,
) -> None:
    """Score given rewards, or else the baseline."""
    settings = parse_settings(sets)
    _make(
        as_json,
        dry_run,
        optreward.evaluate,
        spec,
        given_rewards(reward, formulas, rewards, winners),
        lifetimes=lifetimes,
        settings=settings,
        out=out,
        workers=workers,
        ray=ray,
        device=device,
    )


app.command()(long_runs.plan)
app.command()(long_runs.status)
app.command()(long_runs.finish)
app.command()(by_hand.ask)
app.command()(by_hand.tell)


@app.command()
def evolve(
    spec: Spec = "ecology",
    sets: Sets = None,
    out: Out = None,
    workers: Workers = None,
    ray: Ray = None,
    as_json: Json = False,
    dry_run: DryRun = False,
) -> None:
    """Run the ecology, in which agents inherit their rewards."""
    settings = parse_settings(sets)
    _make(
        as_json,
        dry_run,
        optreward.evolve,
        spec,
        settings=settings,
        out=out,
        workers=workers,
        ray=ray,
    )


@app.command()
def contest(
    spec: Spec = "ecology",
    reward: Reward = None,
    rewards: Rewards = None,
    winners: Winners = None,
    genomes: Annotated[
        list[Path] | None,
        typer.Option(metavar="RUN", help="An evolve run's whole genomes. Repeats."),
    ] = None,
    shares: Annotated[
        str | None,
        typer.Option(
            metavar="N,N,...",
            help="Of the founders, in the order of the flags above. [default: equal]",
        ),
    ] = None,
    rare: Annotated[
        float, typer.Option(metavar="SHARE", help="Of an invader; 0 skips invasions.")
    ] = 0.1,
    worlds: Annotated[int | None, typer.Option(metavar="N", help="[default: 200]")] = None,
    sets: Sets = None,
    out: Out = None,
    workers: Workers = None,
    ray: Ray = None,
    as_json: Json = False,
    dry_run: DryRun = False,
) -> None:
    """Set rewards or evolved genomes against each other in shared worlds."""
    _make(
        as_json,
        dry_run,
        optreward.contest,
        spec,
        given_rewards(reward, None, rewards, winners),
        genomes=genomes,
        shares=None if shares is None else parse_numbers(shares, "--shares"),
        rare=rare,
        worlds=worlds,
        settings=parse_settings(sets),
        out=out,
        workers=workers,
        ray=ray,
    )


@app.command()
def sweep(
    spec: Spec,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="SECTION.KEY=[V,V,...]", help="A run for each value. Repeats."),
    ] = None,
    command: Annotated[
        str | None,
        typer.Option(
            metavar="search|evaluate|evolve",
            help="[default: evaluate given rewards, evolve the ecology, else search]",
        ),
    ] = None,
    reward: Reward = None,
    rewards: Rewards = None,
    winners: Winners = None,
    formulas: Formulas = None,
    sets: Sets = None,
    out: Out = None,
    workers: Workers = None,
    ray: Ray = None,
    device: Device = None,
    as_json: Json = False,
    dry_run: DryRun = False,
) -> None:
    """Vary a setting, and compare the runs in one table and one plot."""
    _make(
        as_json,
        dry_run,
        optreward.sweep,
        spec,
        parse_settings(vary, "--vary"),
        command=command,
        rewards=given_rewards(reward, formulas, rewards, winners),
        settings=parse_settings(sets),
        out=out,
        workers=workers,
        ray=ray,
        device=device,
    )


@app.command()
def analyse(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Run folders, CSV logs, or folders of them."),
    ],
    censored: Annotated[
        str, typer.Option(metavar="include|exclude", help="Lifetimes that had not ended.")
    ] = "include",
    stretch: Annotated[
        int | None, typer.Option(metavar="STEPS", help="A stretch of time. [default: 5% or more]")
    ] = None,
    strategy: Strategy = None,
    replicate: Replicate = None,
    ancestry: Annotated[
        bool, typer.Option("--ancestry", help="Find common ancestors and founders' shares.")
    ] = False,
    descent: Annotated[
        list[str] | None, typer.Option(metavar="[LOG:]ID", help="Trace a line of descent. Repeats.")
    ] = None,
    draws: Annotated[
        int | None,
        typer.Option(metavar="N", help="Imaginary genes to test against, or 0. [default: 999]"),
    ] = None,
    difference: Annotated[
        float, typer.Option(metavar="SIZE", help="Between treatments, for the worlds needed.")
    ] = 0.2,
    colour: Annotated[
        str | None, typer.Option(metavar="GENE", help="Of the trees. [default: the most selected]")
    ] = None,
    out: Out = None,
    workers: Workers = None,
    as_json: Json = False,
    dry_run: DryRun = False,
) -> None:
    """Analyse lineage logs: selection against drift, treatments, survival and ancestry."""
    _make(
        as_json,
        dry_run,
        optreward.analyse,
        paths,
        censored=censored,
        stretch=stretch,
        strategy=strategy,
        replicate=replicate,
        ancestry=ancestry,
        descent=descent or (),
        draws=draws,
        difference=difference,
        colour=colour,
        out=out,
        workers=workers,
    )


app.command("analyze", hidden=True)(analyse)


@app.command()
def reproduce(
    papers: Annotated[
        list[str] | None, typer.Argument(metavar="[PAPER]...", help="By default, all of them.")
    ] = None,
    sets: Sets = None,
    out: Out = None,
    workers: Workers = None,
    ray: Ray = None,
    full: Annotated[bool, typer.Option("--full", help="At the published sizes.")] = False,
    parts: Annotated[
        list[str] | None, typer.Option("--part", metavar="NAME", help="Only this study. Repeats.")
    ] = None,
    claim: Annotated[
        int | None, typer.Option(metavar="N", help="Only the paper's claim of this number.")
    ] = None,
    as_json: Json = False,
    dry_run: DryRun = False,
) -> None:
    """Set published claims beside measured ones."""
    settings = parse_settings(sets)
    _make(
        as_json,
        dry_run,
        optreward.reproduce,
        papers,
        full=full,
        parts=parts,
        claim=claim,
        settings=settings,
        out=out,
        workers=workers,
        ray=ray,
    )


@app.command()
def report(run: Stored) -> None:
    """Write a run's HTML page again, from its stored tables."""
    print(optreward.report(run))


@app.command()
def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder, or a lineage file.")],
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="csv or latex: the report's tables. svg, pdf or png: its figures. "
            "json: a search's winner. arguments: a trainer's command with it filled in. "
            "predpreygrass or alife: the lineage, as CSV. newick: the survivors' tree. Repeats. "
            "[default: csv, latex, svg, json and arguments]",
        ),
    ] = None,
    strategy: Strategy = None,
    replicate: Replicate = None,
    gzip: Annotated[bool, typer.Option("--gzip", help="Compress the lineage.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: RUN/export]")] = None,
    force: Force = False,
) -> None:
    """Write a run's tables, figures or lineage in other formats."""
    paths = optreward.export(
        run, formats, strategy=strategy, replicate=replicate, gzip=gzip, out=out, force=force
    )
    print(*paths, sep="\n")


@app.command()
def replay(
    run: Stored,
    strategy: Annotated[str | None, typer.Option(metavar="NAME", help="[default: first]")] = None,
    replicate: Annotated[int | None, typer.Option(metavar="N", help="[default: longest]")] = None,
    candidates: Annotated[
        list[str] | None,
        typer.Option("--candidate", metavar="NAME", help="Repeats. [default: the best]"),
    ] = None,
    lifetime: Annotated[int | None, typer.Option(metavar="N", help="[default: typical]")] = None,
    start: Annotated[int | None, typer.Option(metavar="STEP", help="[default: 0]")] = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", help="[default: 500; of a world 5000]")
    ] = None,
    every: Annotated[int | None, typer.Option(metavar="N", help="Steps between frames.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: in RUN]")] = None,
    sets: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=CODE", help="Name the code of another's run. Repeats."),
    ] = None,
    force: Force = False,
) -> None:
    """Write a page that plays an agent's lifetime, or one world of an evolve run."""
    path = optreward.replay(
        run,
        strategy,
        replicate,
        candidates=candidates,
        lifetime=lifetime,
        settings=parse_settings(sets),
        start=start,
        steps=steps,
        every=every,
        out=out,
        force=force,
        progress=True,
    )
    print(path)


@app.command()
def show(
    preset: Annotated[
        str | None, typer.Argument(metavar="[PRESET]", help="A preset or a TOML file.")
    ] = None,
    sets: Sets = None,
    as_json: AsJson = False,
) -> None:
    """List the presets, or print one as a commented spec."""
    from optreward.api.show import shown, words_of
    from optreward.runs.files import as_json as to_json
    from optreward.spec.writer import as_toml

    if preset is not None:
        experiment = shown(preset, parse_settings(sets))
        if as_json:
            sys.stdout.write(to_json(experiment.spec.resolved()))
        else:
            sys.stdout.write(as_toml(experiment.spec, experiment.space.terms, words_of(experiment)))
        return
    presets = optreward.show()["description"].to_dict()
    lines = (f"{name:<18}{description}\n" for name, description in presets.items())
    sys.stdout.write(to_json(presets) if as_json else "".join(lines))


@app.command()
def slurm() -> None:
    """Print the batch script that runs any command on a SLURM cluster."""
    sys.stdout.buffer.write(optreward.slurm().encode())  # With Unix's line ends, even on Windows.
