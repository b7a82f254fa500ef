"""Finding a domain by the name in a spec."""

import functools

from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import discover
from optreward.domains import user_files
from optreward.domains.imported import PREFIX, Imported
from optreward.domains.interface import Domain

OTHERS = (f"{PREFIX}ID", "my_file.py:Name")


@functools.cache
def built_in() -> dict[str, type[Domain]]:
    return discover("optreward.domains", Domain, "name")


def knows(name: str) -> bool:
    return name in built_in() or name.startswith(PREFIX) or bool(user_files.source_file(name))


def find(name: str) -> type[Domain]:
    file = user_files.source_file(name)
    if file is None:
        return Imported if name.startswith(PREFIX) else built_in()[name]
    domains = {
        key: item
        for key, item in user_files.run("domain.name", file)[0].items()
        if isinstance(item, type) and issubclass(item, Domain) and item is not Domain
    }
    wanted = name.rpartition(":")[2]
    if wanted not in domains:
        mend = suggest(wanted, domains) if domains else "Subclass optreward.Domain in it."
        raise InputError(f"domain.name: {file} has no domain {quote(wanted)}. {mend}")
    return domains[wanted]
