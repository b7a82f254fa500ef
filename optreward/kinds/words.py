"""A problem's own words, each with what it means: its terms, events, channels and so on."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from optreward.core.errors import InputError, nearest, quote

MAX_MEANING = 500  # characters
MISSPELT = 0.8  # the likeness of two names, from which one is taken for a slip

Words = dict[str, dict[str, str]]
"""By their kind, such as "terms", the names with their meanings. One that has none has ""."""


def explained(
    owner: str, meanings: Any, ours: Mapping[str, str] = {}, **names: Iterable[str]
) -> Words:
    """Each kind's `names` with the `meanings` that their owner gives, or else with `ours`.

    A meaning for any other name is passed over, since names may depend on settings.
    """
    given = checked(owner, meanings)
    known = {**ours, **given}
    words = {kind: {name: known.get(name, "") for name in each} for kind, each in names.items()}
    used = {name for each in words.values() for name in each}
    unexplained = sorted(used - known.keys())
    for name in given.keys() - used:
        if guess := nearest(name, unexplained, MISSPELT):
            logging.getLogger(__name__).warning(
                "%s explains %s, which it does not have. Did you mean %r?",
                *(owner, quote(name), guess),
            )
    return {kind: each for kind, each in words.items() if each}


def checked(owner: str, meanings: Any) -> dict[str, str]:
    """Each as a phrase on one line, which can stand within a sentence."""
    are_phrases = isinstance(meanings, Mapping) and all(
        isinstance(name, str) and isinstance(meaning, str) and len(meaning) <= MAX_MEANING
        for name, meaning in meanings.items()
    )
    if not are_phrases:
        raise InputError(
            f"{owner}: meanings = {quote(meanings)} must give a phrase of up to {MAX_MEANING} "
            'characters for each name, as in {"goal": "reaching the goal"}.'
        )
    return {name: _on_one_line(meaning).removesuffix(".") for name, meaning in meanings.items()}


def _on_one_line(text: str) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
