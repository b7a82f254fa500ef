"""Finding a domain by the name in a spec."""

import functools
import runpy
import sys
import traceback
from pathlib import Path

from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import discover
from optreward.domains.interface import Domain


@functools.cache
def built_in() -> dict[str, type[Domain]]:
    return discover("optreward.domains", Domain, "name")


def source_file(name: str) -> Path | None:
    """The file of a name such as `my_file.py:Name`."""
    file = name.rpartition(":")[0]
    return Path(file) if file.endswith(".py") else None


def line_of(error: Exception, file: Path | None) -> str:
    """Where in a user's file an error arose, as the end of a message."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
    return f" ({file.name}, line {lines[-1]})" if file and lines else ""


def find(name: str) -> type[Domain]:
    """A built-in domain, or a user's. A user's file is run, as any Python program would be."""
    file = source_file(name)
    if file is None:
        return built_in()[name]
    if not file.is_file():
        raise InputError(f"domain.name: there is no file {file}. Paths start at the spec's folder.")
    sys.path.insert(0, str(file.parent))  # As for a script, so that it can import its neighbours.
    try:
        names = runpy.run_path(str(file))
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        if getattr(error, "code", None) == "model-field-missing-annotation":
            cause += " Annotate a setting with its type, and a constant with ClassVar."
        raise InputError(f"domain.name: {file} raised {cause}{line_of(error, file)}") from error
    finally:
        sys.path.remove(str(file.parent))
    domains = {
        key: item
        for key, item in names.items()
        if isinstance(item, type) and issubclass(item, Domain) and item is not Domain
    }
    wanted = name.rpartition(":")[2]
    if wanted not in domains:
        mend = suggest(wanted, domains) if domains else "Subclass optreward.Domain in it."
        raise InputError(f"domain.name: {file} has no domain {quote(wanted)}. {mend}")
    return domains[wanted]
