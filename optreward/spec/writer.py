"""A spec as a commented file that reads back as the same spec."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit

from optreward.core.settings import Settings
from optreward.spec.places import renamed
from optreward.spec.reader import NONE, UNSET
from optreward.spec.spec import Spec

_UNWRITTEN = {
    "reward": "Unless you write it, it is fitted to the domain and to the other keys.",
    "search": "Unless you write it, more are drawn where they are cheap and needed.",
}


def as_toml(
    spec: Spec,
    terms: Sequence[str],
    words: Mapping[str, Mapping[str, str]] = {},
    files: Mapping[str, str] = {},
) -> str:
    """The text of its file, with the new names that `files` gives for some.

    A key without a value is a comment. So is an automatic one, since writing it would fix it.
    `words` has the meanings of the problem's own names, by their kind.
    """
    actions = getattr(spec.sections.get("domain"), "actions", ())
    lines = [
        f"# {heading}: {', '.join(tomlkit.key(name).as_string() for name in names)}"
        for heading, names in {"Terms": terms, "Actions": actions}.items()
        if names
    ]
    for kind, meanings in words.items():
        if any(meanings.values()):
            lines += ["#", f"# What the {kind} mean:"]
            for name, phrase in meanings.items():
                entry = f"{tomlkit.key(name).as_string()}: {phrase or 'not explained'}"
                lines += textwrap.wrap(
                    entry, 100, initial_indent="#   ", subsequent_indent="#     "
                )
    if spec.unset:
        lines += [
            "",
            "# These keys have no value, whatever their defaults.",
            _line(UNSET, spec.unset),
        ]
    for name, section in spec.sections.items():
        lines.append("")
        if name:
            lines.append(f"[{name}]")
        for key, value in renamed(section.as_json(), files).items():
            if applies(section, key):
                comment = meaning(section, key)
                lines += textwrap.wrap(comment, 100, initial_indent="# ", subsequent_indent="# ")
                lines += _assignment(spec, name, key, value)
    return "\n".join(lines) + "\n"


def _assignment(spec: Spec, section_name: str, key: str, value: Any) -> list[str]:
    section = spec.sections[section_name]
    if value is None:
        examples = type(section).model_fields[key].examples
        return [f"# {_line(key, examples[0])}" if examples else f"# {key} = ..."]
    if f"{section_name}.{key}" in spec.automatic:
        return [f"# {_UNWRITTEN[section_name]}", f"# {_line(key, value)}"]
    if section_name == "learner" and _is_one_choice(value):
        value = value[0]
    none = NONE if _takes_any_text(section, key) else "none"
    return [_line(key, value, none)]


def applies(section: Settings, key: str) -> bool:
    """Whether a key is shown. A section may list some that it inherits as `unused`."""
    return key not in getattr(type(section), "unused", ())


def meaning(section: Settings, key: str) -> str:
    """A field's description, which a subclass keeps when it only changes the default."""
    for kind in type(section).__mro__:
        field = getattr(kind, "model_fields", {}).get(key)
        if field and field.description:
            return " ".join(field.description.split())
    return ""


def _is_one_choice(value: Any) -> bool:
    """Whether it is a list of one choice, which would mean the same without its brackets."""
    return isinstance(value, list) and len(value) == 1 and not isinstance(value[0], list)


def _takes_any_text(section: Settings, key: str) -> bool:
    """Whether the word "none" would be read back as text."""
    field = type(section).model_fields.get(key)
    return field is None or "Any" in str(field.annotation)


def _line(key: str, value: Any, none: Any = "none") -> str:
    return tomlkit.dumps({key: _inline(value, none)}).strip()


def _inline(value: Any, none: Any) -> Any:
    """Tables stay on their key's line. `none` is what stands for None."""
    if value is None:
        value = none
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item, none) for key, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(_inline(item, none) for item in value)
        return array
    return value
