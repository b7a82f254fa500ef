"""`reproduce`: published claims beside measured ones."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import plain
from optreward.domains.lifetime import Lifetime
from optreward.execution import connected
from optreward.kinds.registry import resolve
from optreward.papers import (
    ackley_littman_1991,
    booth_2023,
    dubey_2022,
    niekum_2010,
    predpreygrass,
    singh_2009,
    sorg_2010,
    toro_icarte_2022,
)
from optreward.papers.claims import Findings
from optreward.papers.lab import Lab, Paper
from optreward.papers.rehearsal import Rehearsal, unheard
from optreward.reports.pages import renew_links, try_report
from optreward.reports.run import Run
from optreward.runs.folder import check, claim
from optreward.spec.reader import dotted
from optreward.workflows.dry_run import Cost, stop_if_dry
from optreward.workflows.lifecycle import Options

PAPERS = {
    "singh-2009": singh_2009.PAPER,
    "booth-2023": booth_2023.PAPER,
    "ackley-littman-1991": ackley_littman_1991.PAPER,
    "predpreygrass": predpreygrass.PAPER,
    "sorg-2010": sorg_2010.PAPER,
    "toro-icarte-2022": toro_icarte_2022.PAPER,
    "dubey-2022": dubey_2022.PAPER,
    "niekum-2010": niekum_2010.PAPER,
}

_COLUMNS = ("paper", "claim", "published", "measured", "verdict")


def reproduce(
    papers: str | Iterable[str] | None = None,
    *,
    full: bool = False,
    parts: str | Iterable[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Run:
    """Test the claims of some papers, by default all. The run's `claims` has the verdicts.

    Args:
        papers: names such as "singh-2009".
        full: work at the published sizes, which takes far longer.
        parts: only these studies, such as "knock-outs". Others can be added to the same `out`.
        settings: changes to every run, such as `{"seed": 1}`. `search.lifetimes` sets the
            lifetimes on which rewards are chosen, and `search.confirm` those that test claims.
        out, workers, ray, progress: as for `search`.
    """
    Options(out, workers, ray, progress)
    names = list(dict.fromkeys([papers] if isinstance(papers, str) else papers or PAPERS))
    changes = json.loads(json.dumps(plain(dotted(settings)), default=str))  # Paths and machines.
    chosen = [parts] if isinstance(parts, str) else list(parts or ())
    _check(names, changes, chosen)

    record = {
        "command": "reproduce",
        "title": "papers" if len(names) > 2 else " ".join(names),
        "spec": changes,
        "identity": {"papers": names, "--full": full, **changes},
        "rerun": _command(names, full, changes, chosen),
    }
    stop_if_dry(lambda dry: _cost(names, changes, full, chosen), check(out, record))
    options = {"workers": workers, "ray": ray, "progress": progress}
    with connected(ray, workers), claim(out, record) as folder:
        claims = []
        pages = []
        for name in names:
            paper = PAPERS[name]
            studies = _studies(paper, chosen)
            if chosen and not studies:
                continue
            lab = Lab(folder.path / name, _changes_for(paper, changes), options, full, studies)
            found = paper.test(lab)
            claims += [tested.row(name, paper.unpublished) for tested in found.claims]
            pages.append(_page(name, found, lab.runs))
        folder.write_table("claims", {key: [row[key] for row in claims] for key in _COLUMNS})
        folder.write_json("papers", pages)
        folder.write_json("summary", {"claims": claims, "full": full, "changed": changes})
        try_report(Run(folder.path))
        for path in {path for row in claims for path in row["evidence"]}:
            renew_links(folder.path / path)
    return Run(folder.path)


def _cost(names: list[str], changes: dict[str, Any], full: bool, chosen: list[str]) -> Cost:
    costs: list[Cost] = []
    options = {"workers": None, "ray": None, "progress": False}
    with TemporaryDirectory() as home, unheard():
        for name in names:
            paper = PAPERS[name]
            studies = _studies(paper, chosen)
            if studies or not chosen:
                lab = Rehearsal(
                    Path(home, name), _changes_for(paper, changes), options, full, studies
                )
                paper.test(lab)
                costs += lab.costs.values()
    return Cost.of_all(costs).noting(
        f"It makes {len(costs):,} runs, in turn. The time leaves out analyses and reports."
    )


def _command(names: list[str], full: bool, changes: dict[str, Any], parts: list[str]) -> list[str]:
    """The words of the command that does the same."""
    words = ["optreward", "reproduce", *names]
    if full:
        words.append("--full")
    for key, value in changes.items():
        words += ["--set", f"{key}={json.dumps(value)}"]
    return words + [f"--part={part}" for part in parts]


def _studies(paper: Paper, chosen: list[str]) -> list[str]:
    """A paper's parts that are to be run, which is all of them if none is chosen."""
    return [part for part in paper.parts if not chosen or part in chosen]


def _page(name: str, found: Findings, runs: list[str]) -> dict[str, Any]:
    """What the report shows of a paper, besides its claims."""
    paper = PAPERS[name]
    return {
        "name": name,
        "citation": paper.citation,
        "method": f"{paper.background} {found.method}",
        "charts": list(map(asdict, found.charts)),
        "sheets": [sheet.to_dict() for sheet in found.sheets],
        "policies": found.policies,
        "runs": runs,
    }


def _check(names: list[str], changes: dict[str, Any], parts: list[str]) -> None:
    for name in names:
        if name not in PAPERS:
            raise InputError(f"Unknown paper {quote(name)}. {suggest(name, PAPERS)}")
    papers = [PAPERS[name] for name in names]
    keys = dict.fromkeys(key for paper in papers for key in paper.keys)
    for key in changes:
        if key not in keys:
            raise InputError(f"reproduce cannot change {quote(key)}. {suggest(key, keys)}")
    known = [part for paper in papers for part in paper.parts]
    for part in parts:
        if part not in known:
            mend = suggest(part, known) if known else "These papers are one study each."
            raise InputError(f"Unknown --part {quote(part)}. {mend}")
    for paper in papers:
        for preset in paper.presets:
            if preset in paper.parts and preset not in _studies(paper, parts):
                continue
            settings = _changes_for(paper, changes)
            if preset == "ecology":
                settings.pop("lifetime.steps", None)
            resolve(preset, settings)
    Lifetime.parse("lifetime", {"steps": changes.get("lifetime.steps", 1)})


def _changes_for(paper: Paper, changes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in changes.items() if key in paper.keys}
