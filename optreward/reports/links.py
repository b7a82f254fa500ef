"""The links at the top of a page: to the run that holds it, to its claims, and to its replays."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.runs.run import holder_of, read_json

NO_LINKS: dict[str, Any] = {"up": None, "claims": [], "replays": []}


def links_of(folder: Path) -> dict[str, Any]:
    found = NO_LINKS | {"replays": sorted(path.name for path in folder.glob("replay-*.html"))}
    if not (held := holder_of(folder)):
        return found
    home, record = held
    name = folder.relative_to(home)
    text = "The sweep" if record["command"] == "sweep" else "The published claims"
    href = "../" * len(name.parts) + "report.html"
    found["up"] = {"href": href, "text": f"{text} of which this run is a part"}
    with suppress(InputError):  # They are written last.
        for number, claim in enumerate(read_json(home / "summary.json").get("claims", ())):
            if name.as_posix() in claim.get("evidence", ()):
                found["claims"] = [*found["claims"], claim | {"anchor": f"claim-{number}"}]
    return found
