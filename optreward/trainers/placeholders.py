"""The placeholders in a trainer's command, and what they become for one lifetime."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError, suggest

OF_LIFE = ("seed", "steps", "folder", "formula")
OF_A_TERM = ("term", "value")
"""An item that has one of these two is repeated for each term. A term or a learner setting hides
any of the six that has its name."""


def _pattern(names: Iterable[str]) -> re.Pattern[str]:
    """`{name}`, `{name:format}` for a known name, or `{{name}}`. Other braces are plain text."""
    known = "|".join(map(re.escape, names))
    word = r"[^\W\d][\w.-]*"
    return re.compile(
        rf"\{{\{{(?P<kept>{known}|{word})\}}\}}|\{{(?P<name>{known})(?::(?P<format>[^{{}}]*))?\}}"
        rf"|\{{(?P<unknown>{word})\}}"
    )


def has_placeholder(words: Sequence[str], name: str) -> bool:
    return any(match["name"] for word in words for match in _pattern([name]).finditer(word))


def told_names(words: Sequence[str], terms: Collection[str], settings: Collection[str]) -> set[str]:
    """The names whose values the command is given. An unknown placeholder is refused."""
    names = [*terms, *settings]
    known = [*names, *OF_LIFE, *OF_A_TERM]
    found = [match for word in words for match in _pattern(known).finditer(word)]
    for match in found:
        if unknown := match["unknown"]:
            raise InputError(
                f"trainer.command: the placeholder {match[0]} names no term or learner setting. "
                f"{suggest(unknown, known)} For that text itself, write {{{match[0]}}}."
            )
    told = {match["name"] for match in found}
    if "value" in told and "value" not in names:
        return told | set(terms)
    if "value" in told and "term" in told and "term" not in names:
        raise InputError(
            "trainer.command repeats an item for each {term}, but {value} there is the term or "
            "setting of that name. Rename it, or write an item for each term."
        )
    return told


def filled(
    words: Sequence[str],
    reward: Mapping[str, float],
    learner: Mapping[str, Any],
    of_life: Mapping[str, Any],
) -> list[str]:
    """`of_life` needs only those of `OF_LIFE` that the command uses."""
    values = {**of_life, **reward, **learner}
    repeating = [name for name in OF_A_TERM if name not in values]
    items = []
    for word in words:
        if any(has_placeholder([word], name) for name in repeating):
            for term, weight in reward.items():
                items.append(_filled(word, {"term": term, "value": weight} | values))
        else:
            items.append(_filled(word, values))
    return items


def _filled(word: str, values: Mapping[str, Any]) -> str:
    def text(match: re.Match[str]) -> str:
        if match["kept"]:
            return f"{{{match['kept']}}}"
        if match["unknown"]:
            return match[0]
        value = values[match["name"]]
        if not match["format"]:
            return _as_argument(value)
        try:
            return format(value, match["format"])
        except (TypeError, ValueError) as error:
            raise InputError(f"trainer.command: {match[0]} is wrong: {error}.") from None

    return _pattern(values).sub(text, word)


def _as_argument(value: Any) -> str:
    if isinstance(value, str | Path):
        return str(value)
    if not isinstance(value, float):
        return json.dumps(value)
    # Without an exponent, since argparse takes -3e-05 for a flag, and YAML takes it for text.
    digits = format(Decimal(json.dumps(value)), "f")
    return digits if "." in digits else f"{digits}.0"
