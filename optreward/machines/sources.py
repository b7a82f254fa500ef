"""How a spec names machines: by a built-in name, a file or a pattern of files, or in full."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer

from optreward.core.errors import InputError, quote, refuse_past, suggest
from optreward.core.settings import listed
from optreward.core.texts import files_named
from optreward.machines.edges import MAX_EDGES
from optreward.machines.machine import MAX_STATES, Machine

Named = Annotated[
    list[Any],
    Field(min_length=1),
    BeforeValidator(listed),
    PlainSerializer(lambda names: list(map(str, names)), when_used="json"),
]


def resolve_machines(
    key: str, given: Any, built_in: Mapping[str, Machine], home: Path
) -> list[tuple[Any, Machine]]:
    """Each machine, after what names it in a resolved spec."""
    found: list[tuple[Any, Machine]] = []
    for name in listed(given):
        if isinstance(name, Machine):
            found.append((name, name))
        elif not isinstance(name, str | Path):
            raise InputError(f"{key} holds {quote(name)}, which is neither a name nor a file.")
        elif name in built_in:
            found.append((name, built_in[str(name)]))
        elif "\n" in str(name):
            found.append((name, Machine.parse(str(name), f"{key}, machine {len(found) + 1}")))
        else:
            for path in files_named(name, home):
                if not os.path.exists(path):  # noqa: PTH110
                    mend = suggest(name, built_in) if built_in else ""
                    raise InputError(f"{key}: there is no file {path}, and no such task. {mend}")
                found.append((str(path), Machine.read(path)))
        states = sum(len(machine.states) for _, machine in found)
        edges = sum(len(machine.edges) for _, machine in found)
        refuse_past(MAX_STATES, states, f"The states of {key}", "Use fewer or smaller machines.")
        refuse_past(MAX_EDGES, edges, f"The edges of {key}", "Use fewer or smaller machines.")
    return found
