"""Finding a domain by the name in a spec."""

import functools
from pathlib import Path

from optreward.core import user_code
from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import discover
from optreward.domains.interface import Domain
from optreward.interop import importing
from optreward.interop.importing import PREFIX, Imported
from optreward.spec.reading import Presets

OTHERS = (f"{PREFIX}ID", "my_file.py:Name")


@functools.cache
def built_in() -> dict[str, type[Domain]]:
    return discover("optreward.domains", Domain, "name")


def presets() -> Presets:
    return {
        name: (
            own.description,
            {"domain": {"name": domain, **own.settings}, "search": {"method": own.method}},
        )
        for domain, kind in built_in().items()
        for name, own in kind.presets.items()
    }


def knows(name: object) -> bool:
    if not isinstance(name, str):
        return False
    return name in built_in() or name.startswith(PREFIX) or bool(user_code.source_file(name))


def located(name: str, home: Path) -> str:
    """The same name with an absolute path, if it names a file or a module of the user's."""
    return (
        importing.located(name, home) if name.startswith(PREFIX) else user_code.located(name, home)
    )


def find(name: str) -> tuple[type[Domain], user_code.Neighbours | None]:
    """With the modules that its code may import, if it is the user's."""
    if name.startswith(PREFIX):
        return Imported, None
    if (file := user_code.source_file(name)) is None:
        return built_in()[name], None
    neighbours = user_code.Neighbours(file.parent)
    domains = {
        key: item
        for key, item in neighbours.run("domain.name", file).items()
        if isinstance(item, type) and issubclass(item, Domain) and item is not Domain
    }
    wanted = name.rpartition(":")[2]
    if wanted not in domains:
        mend = suggest(wanted, domains) if domains else "Subclass optreward.Domain in it."
        raise InputError(f"domain.name: {file} has no domain {quote(wanted)}. {mend}")
    return domains[wanted], neighbours
