"""The request, from `finish`, that a search end its choosing.

It is a file in the run's folder, so it reaches a driver on any host. It lapses when the run is
given another spec.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.runs.files import as_json, write_whole, writing
from optreward.runs.records import read_json

FILE = "finish.json"


def ask(folder: Path, record: dict[str, Any], results: int | None = None) -> None:
    """Where results are told by hand, only the first so many may choose."""
    with writing(folder / FILE):
        write_whole(folder / FILE, as_json({"spec": record["spec"], "results": results}))


def request(folder: Path, record: dict[str, Any]) -> dict[str, Any] | None:
    with suppress(InputError):
        found = read_json(folder / FILE)
        if isinstance(found, dict) and found.get("spec") == record["spec"]:
            return found
    return None


def withdraw(folder: Path) -> None:
    (folder / FILE).unlink(missing_ok=True)
