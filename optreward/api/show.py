"""`show`: the presets, or the keys of one spec."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from optreward.kinds.registry import presets, resolve
from optreward.spec.reading import Source
from optreward.spec.writing import applies, meaning


def show(spec: Source | None = None, *, settings: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """The presets with their descriptions, or each key of one spec with its value and meaning."""
    if spec is None:
        rows = [(name, description) for name, (description, _) in presets().items()]
        return pd.DataFrame(rows, columns=["preset", "description"]).set_index("preset")
    keys = [
        (f"{name}.{key}".lstrip("."), value, meaning(section, key))
        for name, section in resolve(spec, settings).spec.sections.items()
        for key, value in section
        if applies(section, key)
    ]
    return pd.DataFrame(keys, columns=["key", "value", "meaning"]).set_index("key")
