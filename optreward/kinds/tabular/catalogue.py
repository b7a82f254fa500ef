"""Finding a domain by the name in a spec."""

import functools

from optreward.core.settings import discover
from optreward.domains.interface import Domain
from optreward.kinds.domain_names import Named, outside_domain
from optreward.spec.drafts import Draft
from optreward.spec.reader import Presets


@functools.cache
def built_in() -> dict[str, type[Domain]]:
    return discover("optreward.domains", Domain, "name")


def presets() -> Presets:
    return {
        name: (
            preset.description,
            {"domain": {"name": domain, **preset.settings}, "search": {"method": preset.method}},
        )
        for domain, kind in built_in().items()
        for name, preset in kind.presets.items()
    }


def find(draft: Draft) -> Named | None:
    """The spec's domain, if it is tabular."""
    if isinstance(name := draft.given["domain"].get("name"), str) and name in built_in():
        return Named(name, built_in()[name])
    named = outside_domain(draft)
    return named if named and named.kind and issubclass(named.kind, Domain) else None
