"""The user's own environment variables, on a Ray node that we started with others.

Ray gets a home folder and variables of its own, and adds more. So whoever starts a node first saves
the user's in a file, as `env -0` prints them, and users' code gets those back.
"""

import os
from collections.abc import Mapping
from pathlib import Path

SAVED = "OPTREWARD_USER_ENVIRONMENT"
"""The variable that names that file."""


def save(environment: Mapping[str, str], private_folder: Path) -> str:
    """Gives the value for `SAVED`."""
    path = private_folder / "environment"
    entries = (f"{name}={value}\0" for name, value in environment.items())
    path.write_bytes(os.fsencode("".join(entries)))
    return str(path)


def restored() -> dict[str, str]:
    """On a node that the user started, it is the node's own."""
    if SAVED not in os.environ:
        return dict(os.environ)
    entries = os.fsdecode(Path(os.environ[SAVED]).read_bytes()).split("\0")
    pairs = (entry.partition("=") for entry in entries)
    return {name: value for name, _, value in pairs if name}
