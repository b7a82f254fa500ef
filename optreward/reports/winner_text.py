"""A search's winner as text to paste: JSON, Python, or a trainer's own command."""

import json
from typing import Any

from optreward.core.errors import InputError
from optreward.processes.outputs import command_line
from optreward.runs import StoredRun
from optreward.trainers.life import Life
from optreward.trainers.placeholders import filled

FOLDER = "winner"
"""In the run's folder, what stands for {folder}. In the trainer's, it would stop a resume."""


def _best(run: StoredRun) -> dict[str, Any] | None:
    """Its winner, or its leader so far."""
    if run.finished:
        return run.summary.get("best")
    return next(iter(run.so_far["leaders"]), None) if run.record["command"] == "search" else None


def as_json(run: StoredRun) -> str | None:
    best = _best(run)
    if not best:
        return None
    parts = {key: best[key] for key in ("formula", "reward", "learner") if best.get(key)}
    if not best.get("feasible", True):
        parts["feasible"] = False
    if not run.finished:
        parts["confirmed"] = False
    return json.dumps(parts, indent=2, ensure_ascii=False)


def as_python(run: StoredRun) -> str | None:
    """For a trainer: lines that give a script the winner's values."""
    best = _best(run)
    if not (best and "trainer" in run.record.get("spec", {})):
        return None
    names = [key for key in ("formula", "reward", "learner") if best.get(key)]
    return "\n".join(f"{name} = {best[name]!r}" for name in names)


def as_command(run: StoredRun) -> str | None:
    """With the seed 0, as it is typed in the trainer's folder."""
    spec = run.record.get("spec", {})
    words = spec.get("trainer", {}).get("command")
    best = _best(run)
    if not (words and best):
        return None
    life = Life.planned(best, 0, spec["lifetime"]["steps"])
    folder = run.folder / FOLDER
    of_life = {"seed": life.seed, "steps": life.steps, "folder": folder, "formula": life.formula}
    unused = dict.fromkeys(spec["reward"].get("constants") or (), 0.0)
    try:
        return command_line(filled(words, unused | best["reward"], best["learner"], of_life))
    except InputError:
        return None
