"""`reproduce`: published claims beside measured ones."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from numbers import Integral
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
from optreward.runs import folder as folders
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

_COLUMNS = ("paper", "claim", "published", "measured", "verdict", "number", "our_range", "length")


def reproduce(
    papers: str | Iterable[str] | None = None,
    *,
    full: bool = False,
    parts: str | Iterable[str] | None = None,
    claim: int | None = None,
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
        claim: only the claim of one paper that has this number in its report.
        settings: changes to every run, such as `{"seed": 1}`. `search.lifetimes` sets the
            lifetimes on which rewards are chosen, and `search.confirm` those that test claims.
        out, workers, ray, progress: as for `search`.
    """
    Options(out, workers, ray, progress)
    names = list(dict.fromkeys([papers] if isinstance(papers, str) else papers or PAPERS))
    changes = json.loads(json.dumps(plain(dotted(settings)), default=str))  # Paths and machines.
    chosen = [parts] if isinstance(parts, str) else list(parts or ())
    _check_names(names)
    if claim is not None:
        chosen = [_study_of(claim, names, chosen)]
    _check(names, changes, chosen)

    record = {
        "command": "reproduce",
        "title": "papers" if len(names) > 2 else " ".join(names),
        "spec": changes,
        "identity": {"papers": names, "--full": full, **changes},
        "rerun": _command(names, full, changes, chosen, claim),
    }
    stop_if_dry(lambda dry: _cost(names, changes, full, chosen), folders.check(out, record))
    options = {"workers": workers, "ray": ray, "progress": progress}
    with connected(ray, workers), folders.claim(out, record) as folder:
        claims = []
        pages = []
        for name in names:
            paper = PAPERS[name]
            studies = _studies(paper, chosen)
            if chosen and not studies:
                continue
            lab = Lab(folder.path / name, _changes_for(paper, changes), options, full, studies)
            found, numbers = _test(paper, lab)
            if claim is not None:
                found, numbers = Findings([found.claims[numbers.index(claim)]]), [int(claim)]
            for number, tested in zip(numbers, found.claims, strict=True):
                alone = _command([name], full, _changes_for(paper, changes), [], number)
                row = tested.row(name, paper.unpublished)
                claims.append({**row, "number": number, "command": alone})
            pages.append(_page(name, found, lab))
        folder.write_table("claims", {key: [row[key] for row in claims] for key in _COLUMNS})
        folder.write_json("papers", pages)
        folder.write_json("summary", {"claims": claims, "full": full, "changed": changes})
        try_report(Run(folder.path))
        for path in {path for row in claims for path in row["evidence"]}:
            renew_links(folder.path / path)
    return Run(folder.path)


def _test(paper: Paper, lab: Lab) -> tuple[Findings, list[int]]:
    """What its studies find, and the number of each claim."""
    found = Findings()
    numbers: list[int] = []
    for part in lab.parts:
        paper.studies[part].test(lab, found)
        numbers += paper.numbers()[part]
    return found, numbers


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
                _test(paper, lab)
                costs += lab.costs.values()
    return Cost.of_all(costs).noting(
        f"It makes {len(costs):,} runs, in turn. The time leaves out analyses and reports."
    )


def _command(
    names: list[str], full: bool, changes: dict[str, Any], parts: list[str], claim: int | None
) -> list[str]:
    """The words of the command that does the same."""
    words = ["optreward", "reproduce", *names]
    if full:
        words.append("--full")
    for key, value in changes.items():
        words += ["--set", f"{key}={json.dumps(value)}"]
    if claim is not None:
        return [*words, "--claim", str(claim)]
    return words + [f"--part={part}" for part in parts]


def _studies(paper: Paper, chosen: list[str]) -> list[str]:
    """A paper's parts that are to be run, which is all of them if none is chosen."""
    return [part for part in paper.studies if not chosen or part in chosen]


def _page(name: str, found: Findings, lab: Lab) -> dict[str, Any]:
    """What the report shows of a paper, besides its claims."""
    paper = PAPERS[name]
    charts = {claim.chart.title: claim.chart for claim in found.claims if claim.chart}
    return {
        "name": name,
        "citation": paper.citation,
        "method": f"{paper.background} {paper.method(lab)}",
        "charts": list(map(asdict, [*charts.values(), *found.charts])),
        "sheets": [sheet.to_dict() for sheet in found.sheets],
        "policies": found.policies,
        "runs": lab.runs,
    }


def _check_names(names: list[str]) -> None:
    for name in names:
        if name not in PAPERS:
            raise InputError(f"Unknown paper {quote(name)}. {suggest(name, PAPERS)}")


def _study_of(claim: int, names: list[str], parts: list[str]) -> str:
    if len(names) > 1 or parts:
        raise InputError("--claim is a number within one paper. Name that paper, and no --part.")
    numbers = PAPERS[names[0]].numbers()
    for part, held in numbers.items():
        if isinstance(claim, Integral) and claim in held:
            return part
    last = sum(map(len, numbers.values()))
    raise InputError(f"{names[0]} has no claim {quote(claim)}. Its claims are 1 to {last}.")


def _check(names: list[str], changes: dict[str, Any], parts: list[str]) -> None:
    papers = [PAPERS[name] for name in names]
    keys = dict.fromkeys(key for paper in papers for key in paper.keys)
    for key in changes:
        if key not in keys:
            raise InputError(f"reproduce cannot change {quote(key)}. {suggest(key, keys)}")
    known = [part for paper in papers for part in paper.studies]
    for part in parts:
        if part not in known:
            raise InputError(f"Unknown --part {quote(part)}. {suggest(part, known)}")
    for paper in papers:
        for preset in paper.presets:
            if preset in paper.studies and preset not in _studies(paper, parts):
                continue
            settings = _changes_for(paper, changes)
            if preset == "ecology":
                settings.pop("lifetime.steps", None)
            resolve(preset, settings)
    Lifetime.parse("lifetime", {"steps": changes.get("lifetime.steps", 1)})


def _changes_for(paper: Paper, changes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in changes.items() if key in paper.keys}
