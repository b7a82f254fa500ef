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
        name: (str(own.__doc__), {"domain": {"name": name}}) for name, own in built_in().items()
    }


def find(draft: Draft) -> Named | None:
    """The spec's domain, if it is stepped."""
    if isinstance(name := draft.given["domain"].get("name"), str) and name in built_in():
        return Named(name, built_in()[name])
    named = outside_domain(draft)
    return named if named and (not named.kind or issubclass(named.kind, Simulator)) else None
