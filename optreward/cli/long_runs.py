"""The commands for a long run: its cost beforehand, how it stands, and ending it early."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

import optreward
from optreward.cli.flags import (
    AsJson,
    Device,
    Json,
    Out,
    Ray,
    Sets,
    Spec,
    Stored,
    Workers,
    parse_settings,
)

if TYPE_CHECKING:
    from optreward.runs import StoredRun


def print_run_of(
    as_json: bool, call: Callable[..., "StoredRun"], *arguments: Any, **options: Any
) -> None:
    with redirect_stdout(sys.stderr):  # Ray, and users' domains, may print.
        run = call(*arguments, **options, progress=True)
    if as_json and run.finished:
        sys.stdout.write((run.folder / "summary.json").read_text(encoding="utf-8"))
    elif as_json:
        _print_json(run.so_far)
    else:
        from optreward.cli.tables import print_run

        print_run(run)


def print_plan_of(as_json: bool, *arguments: Any, **options: Any) -> None:
    from optreward.cli.tables import print_plan

    with redirect_stdout(sys.stderr):
        found = optreward.plan(*arguments, **options)
    if as_json:
        _print_json(found)
    else:
        print_plan(found)


def _print_json(value: Any) -> None:
    from optreward.runs.files import as_json

    sys.stdout.write(as_json(value))


def plan(
    spec: Spec, sets: Sets = None, out: Out = None, device: Device = None, as_json: AsJson = False
) -> None:
    """Say what a search, or evolving the ecology, would cost. See also --dry-run."""
    settings = parse_settings(sets) | ({"device": device} if device else {})
    print_plan_of(as_json, spec, settings=settings, out=out)


def status(run: Stored, as_json: AsJson = False) -> None:
    """Show how a run stands: its leaders, failures and time left, and whether it is going."""
    if as_json:
        _print_json(optreward.status(run))
        return
    from optreward.cli.tables import print_run

    loaded = optreward.load(run.expanduser())
    if loaded.finished:
        print("This run is finished.")
    print_run(loaded)


def finish(
    run: Stored, sets: Sets = None, workers: Workers = None, ray: Ray = None, as_json: Json = False
) -> None:
    """End a search's choosing where it stands, and confirm its leader."""
    settings = parse_settings(sets)
    print_run_of(as_json, optreward.finish, run, settings=settings, workers=workers, ray=ray)
