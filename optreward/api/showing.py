"""Presets and specs, for people to read."""

import json
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from optreward.api.places import renamed
from optreward.api.sources import Source, presets
from optreward.api.spec import UNSET, Spec, resolve
from optreward.core.settings import Settings


def show(spec: Source | None = None, *, settings: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """The presets with their descriptions, or each key of one spec with its value and meaning."""
    if spec is None:
        rows = [(name, description) for name, (description, _) in presets().items()]
        return pd.DataFrame(rows, columns=["preset", "description"]).set_index("preset")
    keys = [
        (f"{name}.{key}".lstrip("."), value, _meaning(section, key))
        for name, section in resolve(spec, settings).sections().items()
        for key, value in section
    ]
    return pd.DataFrame(keys, columns=["key", "value", "meaning"]).set_index("key")


def as_toml(spec: Spec, files: Mapping[str, str] = {}) -> str:
    """A commented spec file that resolves to `spec`. It may have other names for some `files`."""
    lines = [
        f"# Terms: {', '.join(map(_key, spec.space.terms))}",
        f"# Actions: {', '.join(map(_key, spec.domain.actions))}",
    ]
    for name, section in spec.sections().items():
        lines += ["", f"[{name}]"] if name else [""]
        for key, value in renamed(section.model_dump(mode="json"), files).items():
            if value is None:
                examples = type(section).model_fields[key].examples
                line = f"# {key} = {_value(examples[0]) if examples else '...'}"
            else:
                single = name == "learner" and isinstance(value, list) and len(value) == 1
                line = f"{key} = {_value(value[0] if single else value, exact=name == 'domain')}"
            meaning = _meaning(section, key)
            lines.append(f"{line:<26} # {meaning}" if meaning else line)
        if spec.unset and not name:
            lines.append(
                f"{UNSET} = {_value(list(spec.unset))}  # no value, whatever their defaults"
            )
    return "\n".join(lines) + "\n"


def _meaning(section: Settings, key: str) -> str:
    """A field's description, which a subclass keeps when it only changes the default."""
    fields = (getattr(kind, "model_fields", {}).get(key) for kind in type(section).__mro__)
    return " ".join(next((f.description for f in fields if f and f.description), "").split())


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: Any, exact: bool = False) -> str:
    """A whole float is written without its point, unless it must stay `exact`ly a float."""
    if isinstance(value, dict):
        pairs = (f"{_key(key)} = {_value(item, exact)}" for key, item in value.items())
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return f"[{', '.join(_value(item, exact) for item in value)}]"
    if isinstance(value, float) and not exact and float(short := f"{value:g}") == value:
        return short
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
