"""What a spec says, unchecked: a preset, a TOML file or a mapping, and the changes to it."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from optreward.core.errors import InputError, quote, refuse_past, suggest
from optreward.core.settings import MAX_DEPTH, listed, plain
from optreward.interop.imported_domain import PREFIX
from optreward.spec.places import refound
from optreward.usercode import loader

MAX_BYTES = 16_000_000
UNSET = "unset"
"""The key that lists those that are to have no value."""
NONE = {"none": True}
"""TOML has no null. This table stands for one, also where the word "none" would be text."""

Source = str | Path | Mapping[str, Any] | type
"""A preset's name, a TOML file, what such a file would hold, `gymnasium:ID` or a domain's class."""
Presets = dict[str, tuple[str, dict[str, Any]]]
"""By name, each one's description and spec."""


def dotted(settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """Settings by dotted key, also where a section was given as a mapping."""
    flat: dict[str, Any] = {}
    for key, value in (settings or {}).items():
        if "." not in str(key) and isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": item for inner, item in value.items()}
        else:
            flat[str(key)] = value
    return flat


def read(source: Source, presets: Presets) -> tuple[str, dict[str, Any], Path]:
    """A spec's title, its content, and the folder at which its paths start."""
    if isinstance(source, Mapping):
        return "", plain(source), Path()
    if isinstance(source, str) and source in presets:
        return source, presets[source][1], Path()
    if isinstance(source, type) or (isinstance(source, str) and source.startswith(PREFIX)):
        return "", {"domain": {"name": source}}, Path()
    if isinstance(source, BaseModel):
        raise InputError(
            f"Give the class {type(source).__name__} itself, not an instance of it. Its settings "
            'go in settings={"domain.NAME": VALUE}.'
        )
    if not isinstance(source, str | os.PathLike) or loader.source_file(str(source)):
        raise InputError(
            f"{quote(source)} is not a spec. A domain of your own lives in a file, which a spec "
            'names under [domain]: name = "my_file.py:Name".'
        )
    path = Path(source).expanduser()
    try:
        if not path.exists():
            raise InputError(
                f"{quote(str(source))} is neither a preset nor a file. {suggest(source, presets)}"
            )
        refuse_past(MAX_BYTES, path.stat().st_size, f"The bytes in {path}", "Is it a spec?")
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the spec {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    if path.name == "spec.toml":
        return "", refound(content, path.parent), path.parent
    return path.stem, content, path.parent


def changed(given: dict[str, Any], settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """Apply `settings` to a spec. Those for a single term come back, to wait for the terms."""
    given.update(_with_nones(given))
    by_term = {}
    changes = dotted(settings)
    unset = [*listed(given.pop(UNSET, [])), *listed(plain(changes.pop(UNSET, [])))]
    for key, value in (dict.fromkeys(map(str, unset)) | changes).items():
        if key.startswith(("reward.values.", "reward.bounds.")):
            by_term[key] = value
        else:
            _assign(given, key, _with_nones(plain(value)))
    return by_term


def _with_nones(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:  # It is refused later.
        return value
    if isinstance(value, list):
        return [_with_nones(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == NONE.keys() and value["none"] is True:
        return None
    return {key: _with_nones(item, depth + 1) for key, item in value.items()}


def _assign(given: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        given = given.setdefault(parent, {})
        if not isinstance(given, dict):
            raise InputError(f"Cannot set {quote(key)}: {parent} is a value, not a section.")
    given[last] = value
