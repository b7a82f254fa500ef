"""Finding a simulator by the name in a spec."""

import functools

from optreward.core.settings import discover
from optreward.kinds.domain_names import Named, outside_domain
from optreward.simulators.interface import Simulator
from optreward.spec.drafts import Draft
from optreward.spec.reader import Presets


@functools.cache
def built_in() -> dict[str, type[Simulator]]:
    return discover("optreward.simulators", Simulator, "name")


def presets() -> Presets:
    return {
        name: (str(simulator.__doc__), {"domain": {"name": name}})
        for name, simulator in built_in().items()
    }


def find(draft: Draft) -> Named | None:
    """The spec's domain, if it is stepped."""
    name = draft.given["domain"].get("name")
    if isinstance(name, str) and name in built_in():
        return Named(name, built_in()[name])
    named = outside_domain(draft)
    if named and named.kind and not issubclass(named.kind, Simulator):
        return None
    return named
