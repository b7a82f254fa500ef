"""`sweep`: one run for each value of some settings, compared in one table."""

import hashlib
import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from optreward.analysis import treatments
from optreward.analysis.discovery import worlds_of
from optreward.analysis.means import Sample
from optreward.api.evaluate import evaluate
from optreward.api.evolve import evolve
from optreward.api.search import search
from optreward.core.errors import InputError, quote, refuse_past, suggest
from optreward.core.settings import plain
from optreward.estimation.goals import PREFIX
from optreward.execution import connected
from optreward.kinds.capabilities import Evolves
from optreward.kinds.registry import resolve
from optreward.reports.facts import goal
from optreward.reports.measures import UNKNOWN
from optreward.reports.run import Run
from optreward.runs.folder import GROWING, Folder, check, claim
from optreward.runs.records import has_worlds, read_record
from optreward.spec.reader import Source, dotted
from optreward.spec.spec import EXTENSIBLE
from optreward.workflows.dry_run import Cost, DryRun, cost_of, stop_if_dry
from optreward.workflows.given import gather
from optreward.workflows.lifecycle import Options, finish, with_device

MAX_RUNS = 1000
COMMANDS = ("search", "evaluate", "evolve")

Cases = list[dict[str, Any]]


def sweep(
    spec: Source,
    vary: Mapping[str, Any],
    *,
    command: str | None = None,
    rewards: Any = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    ray: str | None = None,
    device: str | None = None,
    progress: bool = False,
) -> Run:
    """Run a spec with each combination of some settings. The run's `sweep` compares the results.

    Args:
        vary: the values of each key, such as `{"domain.slip": [0, 0.1, 0.2]}`. The first key is
            the plot's axis. Values can be added to the same `out`.
        command: "search", "evaluate" or "evolve". By default it is "evaluate" if there are
            `rewards`, "evolve" for the ecology, and else "search".
        spec, rewards, settings, out, workers, ray, device, progress: as for `evaluate`.
    """
    Options(out, workers, ray, progress)
    settings = with_device(settings, device)
    cases, labels = _cases(dotted(vary), settings)
    rewards = _reusable(rewards)
    experiments = [resolve(spec, settings | case) for case in cases]
    usual = "evolve" if isinstance(experiments[0], Evolves) else "search"
    command = command or (usual if rewards is None else "evaluate")
    if command not in COMMANDS:
        raise InputError(f"Unknown --command {quote(command)}. {suggest(command, COMMANDS)}")
    if rewards is not None and command != "evaluate":
        raise InputError(f"Rewards are for evaluate, but the command is {command}. Remove one.")
    if rewards is not None:
        for each, case in zip(experiments, cases, strict=True):
            gather(each, rewards, settings | case)
    record: dict[str, Any] = {
        "command": "sweep",
        "title": experiments[0].spec.title,
        "spec": {"settings": _as_json(settings), "cases": labels},
        "identity": {
            "--command": command,
            "--vary": list(cases[0]),
            "title": experiments[0].spec.title,
        },
    }
    free = (*EXTENSIBLE, "device")  # Each run says for itself whether it may change its device.
    record["identity"] |= {k: v for k, v in _as_json(settings).items() if k not in free}
    resolved = dotted(experiments[0].spec.resolved())
    record["identity"] |= {key: resolved.get(key) for key in GROWING if key not in cases[0]}
    calls: dict[str, Any] = {"search": search, "evaluate": evaluate, "evolve": evolve}
    given = [rewards] if command == "evaluate" else []

    def cost(dry: DryRun) -> Cost:
        runs = (partial(calls[command], spec, *given, settings=settings | case) for case in cases)
        return Cost.of_all(cost_of(run, dry.seconds / len(cases)) for run in runs)

    stop_if_dry(cost, check(out, record))
    with connected(ray, workers), claim(out, record) as folder:
        rows = []
        for case, label in zip(cases, labels, strict=True):
            name = _folder_name(label)
            place = {
                "out": folder.path / name,
                "workers": workers,
                "ray": ray,
                "progress": progress,
            }
            run = calls[command](spec, *given, settings=settings | case, **place)
            rows += [{**label, **row, "run": name} for row in _rows(run, case)]
        table = pd.DataFrame(rows)
        for key in table.select_dtypes(include=["object", "string"]):
            if not all(isinstance(value, str) for value in table[key].dropna()):
                table[key] = table[key].map(_in_words, na_action="ignore")
        folder.write_table("sweep", table)
        summary = {"varied": list(cases[0]), "rows": rows}
        runs = [folder.path / _folder_name(label) for label in labels]
        return finish(folder, summary | (_genes(folder, runs) if command == "evolve" else {}))


def _genes(folder: Folder, runs: list[Path]) -> dict[str, Any]:
    """Compare each gene between the treatments."""
    worlds = worlds_of({run: read_record(run) for run in runs})
    tables = treatments.tables(worlds, treatments.DIFFERENCE)
    for name in ("shifts", "differences"):
        (folder.path / f"{name}.parquet").unlink(missing_ok=True)
        if len(table := tables.get(name, pd.DataFrame())):
            folder.write_table(name, table)
    differences = tables.get("differences", pd.DataFrame())
    return {"differences": differences.replace({float("nan"): None}).to_dict("records")}


def _reusable(rewards: Any) -> Any:
    """Every run reads the rewards, which a generator would give only to the first."""
    return list(map(_reusable, rewards)) if isinstance(rewards, Iterator | list) else rewards


def _cases(vary: Mapping[str, Any], settings: Mapping[str, Any]) -> tuple[Cases, Cases]:
    """The settings of each run, and the same as a table holds them."""
    if not vary:
        raise InputError("There is nothing to vary. Add, say, --vary 'domain.slip=[0, 0.1]'.")
    lists = {}
    for key, given in vary.items():
        if not isinstance(values := plain(given), list) or not values:
            raise InputError(f"--vary {key}={quote(given)} needs a list, such as [0, 0.1, 0.2].")
        if key in settings:
            raise InputError(f"{key} is both set and varied. Remove one.")
        lists[key] = _labelled(values)
    refuse_past(MAX_RUNS, math.prod(map(len, lists.values())), "The runs of a sweep", "Vary less.")
    cases = [dict(zip(lists, case, strict=True)) for case in itertools.product(*lists.values())]
    settings_of = [{key: value for key, (value, _) in case.items()} for case in cases]
    labels = [{key: label for key, (_, label) in case.items()} for case in cases]
    return settings_of, labels


def _labelled(values: list[Any]) -> list[tuple[Any, Any]]:
    """Each value once, with its label. Different functions of one name get a number."""
    namesakes: dict[str, list[Any]] = defaultdict(list)
    found = []
    for value in values:
        if value not in (earlier := namesakes[_in_words(value)]):
            earlier.append(value)
            number = len(earlier)
            found.append((value, f"{_in_words(value)} {number}" if number > 1 else _as_json(value)))
    return found


def _as_json(value: Any) -> Any:
    def name(item: Any) -> str:
        return getattr(item, "__name__", type(item).__name__) if callable(item) else str(item)

    return json.loads(json.dumps(plain(value), default=name))


def _in_words(value: Any) -> str:
    plain_value = _as_json(value)
    return plain_value if isinstance(plain_value, str) else json.dumps(plain_value)


def _folder_name(case: Mapping[str, Any]) -> str:
    """Values that a file's name cannot hold as they are get a hash, so that names differ."""
    name = ",".join(f"{key}={_in_words(value)}" for key, value in case.items())
    safe = re.sub(r"[^a-zA-Z0-9_.,=+-]+", "_", name)[:100]
    return name if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _rows(run: Run, case: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    summary = run.summary
    if has_worlds(run.record):
        steps = run.record["spec"]["evolution"]["steps"]
        for strategy, worlds in run.replicates.groupby("strategy", sort=False):
            most = run.record["spec"]["domain"]["agent_limit"]
            (agents,) = Sample.of(worlds["agent_steps"] / steps, 0, most).mean().rows()
            lasted = int((~worlds["extinct"]).sum())
            counts = {"worlds": len(worlds), "lasted": lasted}
            yield {"strategy": strategy, **_columns("agents", agents), **counts}
        return
    named = {name: summary[name] for name in run.finalists.index if name in summary}
    for name, each in (named or dict(enumerate(summary["candidates"]))).items():
        row = {"candidate": name, **_columns("fitness", each["fitness"])}
        if merit := each.get("merit"):
            row |= _columns("merit", {"mean": merit["value"], **merit})
        for measure in goal(run).measures:
            row |= _columns(PREFIX + measure, each["measures"].get(measure, UNKNOWN))
        if "feasible" in each:
            row["feasible"] = each["feasible"]
        row["ceiling"] = summary["ceiling"]
        taken = {*row, *case, "run"}
        terms = {f"term_{t}" if t in taken else t: value for t, value in each["reward"].items()}
        if "formula" in each:
            row["formula"] = each["formula"]
        yield row | terms | each["learner"]


def _columns(name: str, found: Mapping[str, Any]) -> dict[str, Any]:
    return {name: found["mean"], f"{name}_low": found["low"], f"{name}_high": found["high"]}
