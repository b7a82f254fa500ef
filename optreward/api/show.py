"""`show`: the presets, or the keys of one spec."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from optreward.core.errors import InputError
from optreward.kinds.capabilities import Enumerated
from optreward.kinds.interface import Experiment
from optreward.kinds.registry import presets, resolve
from optreward.kinds.search_defaults import in_units
from optreward.kinds.words import Words
from optreward.spec.reader import Source
from optreward.spec.writer import applies, meaning


def show(spec: Source | None = None, *, settings: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """The presets with their descriptions, or each key of one spec with its value and meaning.

    A spec's `attrs["meanings"]` says what its terms, events and channels mean, by their kind.
    """
    if spec is None:
        rows = [(name, description) for name, (description, _) in presets().items()]
        return pd.DataFrame(rows, columns=["preset", "description"]).set_index("preset")
    experiment = shown(spec, settings)
    keys = [
        (f"{name}.{key}".lstrip("."), value, meaning(section, key))
        for name, section in experiment.spec.sections.items()
        for key, value in section
        if applies(section, key)
    ]
    table = pd.DataFrame(keys, columns=["key", "value", "meaning"]).set_index("key")
    table.attrs["meanings"] = words_of(experiment)
    return table


def words_of(experiment: Experiment) -> Words:
    """Those of a domain that is not yet right may be unknown, and it still has keys to show."""
    with suppress(InputError):
        return experiment.words()
    return {}


def shown(spec: Source, settings: Mapping[str, Any] | None) -> Experiment:
    """With the grid that a search would try, where that takes no compiling to find out."""
    experiment = resolve(spec, settings)
    if isinstance(experiment, Enumerated):
        with suppress(InputError):  # A domain that is not yet right still has keys to show.
            return in_units(experiment)
    return experiment
