"""`reproduce`: published claims beside measured ones."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from optreward.api import report
from optreward.api.running import Options
from optreward.api.sources import dotted
from optreward.api.spec import resolve
from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import plain
from optreward.execution import connected
from optreward.papers import booth_2023, singh_2009
from optreward.papers.lab import Lab
from optreward.runs import Run
from optreward.runs.folder import check, claim

PAPERS = {"singh-2009": singh_2009.PAPER, "booth-2023": booth_2023.PAPER}

OPEN_KEYS = (
    "seed",
    "domain.slip",
    "lifetime.steps",
    "learner.q_init",
    "learner.q_noise",
    "learner.ties",
    "search.lifetimes",
    "search.confirm",
)
"""What `settings` may change. Other keys are what the claims are about."""

_COLUMNS = ("paper", "claim", "published", "measured", "verdict")


def reproduce(
    papers: str | Iterable[str] | None = None,
    *,
    full: bool = False,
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
        settings: changes to every run, such as `{"seed": 1}`. `search.lifetimes` sets the
            lifetimes on which rewards are chosen, and `search.confirm` those that test claims.
        out, workers, ray, progress: as for `search`.
    """
    Options(out, workers, ray, progress)
    names = list(dict.fromkeys([papers] if isinstance(papers, str) else papers or PAPERS))
    changes = plain(dotted(settings))
    _check(names, changes)
    sets = [word for key, v in changes.items() for word in ("--set", f"{key}={json.dumps(v)}")]
    record = {
        "command": "reproduce",
        "title": " ".join(names),
        "spec": changes,
        "identity": {"papers": names, "--full": full, **changes},
        "rerun": ["optreward", "reproduce", *names, *["--full"] * full, *sets],
    }
    check(out, record)
    options = {"workers": workers, "ray": ray, "progress": progress}
    with connected(ray, workers), claim(out, record) as folder:
        claims, pages = [], []
        for name in names:
            paper = PAPERS[name]
            lab = Lab(folder.path / name, changes, options, full)
            found = paper.test(lab)
            claims += [each.row(name, paper.unpublished) for each in found.claims]
            pages.append(
                {
                    "name": name,
                    "citation": paper.citation,
                    "method": found.method,
                    "charts": list(map(asdict, found.charts)),
                    "policies": found.policies,
                    "runs": lab.runs,
                }
            )
        folder.write_table("claims", {key: [each[key] for each in claims] for key in _COLUMNS})
        folder.write_json("papers", pages)
        folder.write_json("summary", {"claims": claims, "full": full, "changed": changes})
        report(folder.path)
    return Run(folder.path)


def _check(names: list[str], changes: dict[str, Any]) -> None:
    for key in changes:
        if key not in OPEN_KEYS:
            raise InputError(f"reproduce cannot change {quote(key)}. {suggest(key, OPEN_KEYS)}")
    for name in names:
        if name not in PAPERS:
            raise InputError(f"Unknown paper {quote(name)}. {suggest(name, PAPERS)}")
        for preset in PAPERS[name].presets:
            resolve(preset, changes)
