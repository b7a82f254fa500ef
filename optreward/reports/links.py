"""The links at the top of a page: to the runs that it belongs with, its claims, and its replays."""

import html
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from optreward.core.errors import InputError
from optreward.runs.files import as_json, write_whole
from optreward.runs.records import holder_of, read_json, read_record

WINNERS_REPLAY = "replay-winner.html"
ANALYSES = "analyses.json"
"""In a run's folder, the paths from there to the latest analyses of it."""
MAX_LINKED = 10
HEAD = 2000  # characters of a replay, within which it describes itself

NO_LINKS: dict[str, Any] = {"up": None, "claims": [], "replays": [], "analyses": [], "sources": []}


class Link(NamedTuple):
    href: str
    text: str


def links_of(folder: Path) -> dict[str, Any]:
    links = NO_LINKS | {
        "replays": list(map(_replay, sorted(folder.glob("replay-*.html")))),
        "analyses": _reports_in(folder, _analyses_of(folder)),
        "sources": _reports_in(folder, _sources_of(folder)[:MAX_LINKED]),
    }
    holder = holder_of(folder)
    if holder is None:
        return links
    home, record = holder
    name = folder.relative_to(home)
    whole = "The sweep" if record["command"] == "sweep" else "The published claims"
    href = "../" * len(name.parts) + "report.html"
    links["up"] = Link(href, f"{whole} of which this run is a part")
    with suppress(InputError):  # The claims are written last.
        claims = read_json(home / "summary.json").get("claims", ())
        links["claims"] = [
            claim | {"anchor": f"claim-{number}"}
            for number, claim in enumerate(claims)
            if name.as_posix() in claim.get("evidence", ())
        ]
    return links


def _replay(path: Path) -> Link:
    """One of a release up to 0.2 does not describe itself."""
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
        if found := re.search('<meta name="description" content="(.*?)">', file.read(HEAD)):
            return Link(path.name, html.unescape(found[1]))
    return Link(path.name, path.stem.removeprefix("replay-").replace("-", " "))


def _reports_in(folder: Path, others: list[Path]) -> list[Link]:
    links = []
    for other in others:
        if (other / "report.html").is_file():
            with suppress(ValueError):  # No path leads from one of Windows' drives to another.
                links.append(Link(href_of(other / "report.html", folder), other.name))
    return links


def href_of(page: Path, folder: Path) -> str:
    """The address of a page, from one in `folder`."""
    return Path(os.path.relpath(page.resolve(), folder.resolve())).as_posix()


def _sources_of(folder: Path) -> list[Path]:
    """What the analysis in a folder has read."""
    with suppress(InputError):
        record = read_record(folder)
        if record["command"] == "analyse":
            return list(map(Path, record["identity"]["paths"]))
    return []


def _analyses_of(folder: Path) -> list[Path]:
    with suppress(InputError, TypeError):
        paths = [(folder / path).resolve() for path in read_json(folder / ANALYSES)]
        return [path for path in paths if _sources_of(path)]
    return []


def note_analysis(analysis: Path) -> list[Path]:
    """Have the runs that an analysis read link to it, if they can be written. Gives those."""
    noted = []
    for folder in _sources_of(analysis):
        if not ((folder / "run.json").is_file() and (folder / "report.html").is_file()):
            continue
        others = [path for path in _analyses_of(folder) if path != analysis.resolve()]
        with suppress(OSError, ValueError):
            paths = [href_of(path, folder) for path in [*others, analysis][-MAX_LINKED:]]
            write_whole(folder / ANALYSES, as_json(paths), synced=False)
            noted.append(folder)
    return noted


def from_here(path: Path) -> Path:
    """A path as the terminal shows it: from the working folder, if it lies in that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
