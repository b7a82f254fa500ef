"""The links at the top of a page: to the run that holds it, to its claims, and to its replays."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.runs.records import holder_of, read_json

NO_LINKS: dict[str, Any] = {"up": None, "claims": [], "replays": []}


def links_of(folder: Path) -> dict[str, Any]:
    links = NO_LINKS | {"replays": sorted(path.name for path in folder.glob("replay-*.html"))}
    holder = holder_of(folder)
    if holder is None:
        return links
    home, record = holder
    name = folder.relative_to(home)
    whole = "The sweep" if record["command"] == "sweep" else "The published claims"
    href = "../" * len(name.parts) + "report.html"
    links["up"] = {"href": href, "text": f"{whole} of which this run is a part"}
    with suppress(InputError):  # The claims are written last.
        claims = read_json(home / "summary.json").get("claims", ())
        links["claims"] = [
            claim | {"anchor": f"claim-{number}"}
            for number, claim in enumerate(claims)
            if name.as_posix() in claim.get("evidence", ())
        ]
    return links


def from_here(path: Path) -> Path:
    """A path as the terminal shows it: from the working folder, if it lies in that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
