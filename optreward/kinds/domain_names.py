"""What a spec's `domain.name` stands for, where that decides which kind the spec is of."""

from typing import Any, NamedTuple

from optreward.core.errors import InputError, quote, suggest
from optreward.domains.interface import Domain
from optreward.interop import imported_domain
from optreward.interop.imported_domain import PREFIX, Imported
from optreward.learners.catalogue import learners
from optreward.simulators.interface import Simulator
from optreward.spec.drafts import Draft
from optreward.usercode import loader

OTHERS = (f"{PREFIX}ID", "my_file.py:Name")

_BASES = Domain, Simulator


class Named(NamedTuple):
    title: str
    kind: Any
    """A subclass of `Domain` or of `Simulator`. None for a Gymnasium environment to be stepped."""
    neighbours: loader.Neighbours | None = None
    """The modules that its code may import."""


def outside_domain(draft: Draft) -> Named | None:
    """Unless it is built in or unknown. The draft's name gets its absolute path."""
    if "domain" not in draft.found:
        draft.found["domain"] = _found(draft)
    named: Named | None = draft.found["domain"]
    return named


def _is_domain(item: Any) -> bool:
    return isinstance(item, type) and issubclass(item, _BASES) and item not in _BASES


def _found(draft: Draft) -> Named | None:
    given = draft.given["domain"]
    if _is_domain(name := given.get("name")):
        given["name"] = loader.name_of(name)
        return Named(name.__name__, name)
    if not isinstance(name, str):
        return None
    title = name.rpartition(":")[2]
    if name.startswith(PREFIX):
        given["name"] = imported_domain.located(name, draft.home)
        return Named(title, Imported if _uses_table(draft) else None)
    given["name"] = loader.located(name, draft.home)
    if (file := loader.source_file(given["name"])) is None:
        return None
    neighbours = loader.Neighbours(file.parent)
    names = neighbours.run("domain.name", file)
    domains = {key: item for key, item in names.items() if _is_domain(item)}
    if title not in domains:
        mend = "Subclass optreward.Domain or optreward.Simulator in it."
        mend = suggest(title, domains) if domains else mend
        raise InputError(f"domain.name: {file} has no domain {quote(title)}. {mend}")
    return Named(title, domains[title], neighbours)


def _uses_table(draft: Draft) -> bool:
    """Whether a Gymnasium environment is to be read from its transition table."""
    given = draft.given["domain"]
    learner = draft.given["learner"].get("name")
    if "state_terms" in given:
        return True
    if "labels" in given:
        return False
    if str(given.get("tasks")).lower() != "none" and imported(draft).has_table():
        return True
    if isinstance(learner, str) and learner in learners():
        return not learners()[learner].approximates
    return imported(draft).has_table()


def imported(draft: Draft) -> Imported:
    """The draft's Gymnasium environment, whatever else its `[domain]` says."""
    given = draft.given["domain"]
    return Imported.parse(
        "domain", {key: given[key] for key in ("name", "options") if key in given}
    )
