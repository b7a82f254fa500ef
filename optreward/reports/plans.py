"""A plan as a mapping, and in words."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from rich.filesize import decimal

from optreward.core.devices import CUDA
from optreward.core.guesses import Guess
from optreward.reports.sheets import Brief

if TYPE_CHECKING:
    from optreward.workflows.dry_run import Cost

_TIMES = (3600, "core-hours"), (60, "core-minutes"), (1, "core-seconds")


def as_mapping(command: str, cost: "Cost") -> dict[str, Any]:
    guesses = {
        "lifetimes": cost.lifetimes,
        "steps": cost.steps,
        "core_seconds": cost.core_seconds,
        "most_cores": Guess.exactly(cost.most_cores),
        "disk_bytes": cost.disk_bytes,
    }
    plan: dict[str, Any] = {"command": command, "device": cost.device}
    ranges = {}
    for name, guess in guesses.items():
        kind: Callable[[float], float] = float if name == "core_seconds" else round
        plan[name] = guess and kind(guess.likely)
        ranges[name] = guess and [kind(guess.low), kind(guess.high)]
    return plan | {"ranges": ranges, "notes": list(cost.notes)}


def _roughly(amount: float) -> str:
    rounded = float(f"{amount:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:.2g}"


def brief(plan: Mapping[str, Any]) -> tuple[list[Brief], list[str]]:
    def row(label: str, name: str, words: Callable[[float], str]) -> list[str]:
        if plan[name] is None:
            return [label, "unknown", ""]
        low, high = plan["ranges"][name]
        if low == high:
            return [label, f"{plan[name]:,}", "exactly"]
        return [label, words(plan[name]), f"{words(low)} to {words(high)}"]

    seconds = plan["core_seconds"] or 0
    unit, label = next((each for each in _TIMES if seconds >= each[0]), _TIMES[-1])
    if plan["device"] == CUDA:
        label = label.replace("core", "GPU")
    rows = [
        row("lifetimes", "lifetimes", _roughly),
        row("steps", "steps", _roughly),
        row(label, "core_seconds", lambda amount: _roughly(amount / unit)),
        row("disk", "disk_bytes", lambda amount: decimal(round(amount), precision=0)),
    ]
    if plan["device"] != CUDA:
        rows.append(["the most cores that it can use", f"{plan['most_cores']:,}", ""])
    table = Brief(["", "likely", "range"], rows, f"A plan for {plan['command']}")
    return [table], [*plan["notes"], "Nothing was started."]
