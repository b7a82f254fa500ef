"""`plan`: what a command would cost, without starting it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import optreward
from optreward.core.errors import InputError, quote, suggest
from optreward.kinds.capabilities import Evolves
from optreward.kinds.registry import resolve
from optreward.reports.plans import as_mapping
from optreward.runs.records import is_trained_by_hand
from optreward.workflows.dry_run import cost_of

COMMANDS = "search", "evaluate", "evolve", "contest", "sweep", "reproduce", "analyse", "ask"


def plan(spec: Any, *arguments: Any, command: str | None = None, **options: Any) -> dict[str, Any]:
    """Check a run's input, and say what it would cost. It makes no run, and starts no training.

    It gives `lifetimes`, `steps`, `core_seconds`, `disk_bytes` and `most_cores`. `ranges` has the
    least and the most for each, and `notes` says what is a guess. A trainer's `core_seconds` is
    None, unless `out` holds some of its trainings. If the plan's `device` is "cuda", they are the
    seconds of one GPU.

    Args:
        spec, arguments, options: those of the command's own function.
        command: "search", "evaluate", "evolve", "contest", "sweep", "reproduce", "analyse" or
            "ask". By default it is "evolve" for the ecology, "ask" for training by hand, and else
            "search". A sweep's own `command` follows after a space, as in "sweep evaluate".
    """
    command = command or _usual_command(spec, options.get("settings"))
    if command.startswith("sweep "):
        command, options["command"] = command.split(maxsplit=1)
    if command not in COMMANDS:
        raise InputError(f"Unknown --command {quote(command)}. {suggest(command, COMMANDS)}")
    call: Callable[..., object] = getattr(optreward, command)
    return as_mapping(command, cost_of(partial(call, spec, *arguments, **options)))


def _usual_command(spec: Any, settings: Any) -> str:
    experiment = resolve(spec, settings)
    if isinstance(experiment, Evolves):
        return "evolve"
    return "ask" if is_trained_by_hand({"spec": experiment.spec.resolved()}) else "search"
