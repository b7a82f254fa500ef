"""What the names of a run's own problem mean, as far as it said."""

from collections.abc import Collection, Mapping
from typing import Any

Record = Mapping[str, Any]


def _by_kind(record: Record) -> Mapping[str, Mapping[str, str]]:
    """Runs of releases up to 0.2 stored none."""
    words: Mapping[str, Mapping[str, str]] = record.get("about", {}).get("words", {})
    return words


def meanings(record: Record, *kinds: str) -> dict[str, str]:
    """By name, those of some kinds, such as "events", or else of all."""
    words = _by_kind(record)
    return {
        name: meaning
        for kind in kinds or words
        for name, meaning in words.get(kind, {}).items()
        if meaning
    }


def of_terms(record: Record) -> dict[str, str]:
    """In the ecology a term is an event, or a channel whose rise is paid."""
    channels = meanings(record, "channels")
    if not channels:
        return meanings(record, "terms")
    rises = {name: f"a rise in {meaning}" for name, meaning in channels.items()}
    return meanings(record, "events") | rises


def of_measures(record: Record) -> dict[str, str]:
    """A simulator also counts the amount of each term, and its episodes."""
    amounts = {
        f"term_{term}": f"the sum of {term}, which is {meaning}"
        for term, meaning in meanings(record, "terms").items()
    }
    tallies = {"episodes": "the episodes that ended", "episode_fitness": "the sum of their fitness"}
    return amounts | (tallies if amounts else {}) | meanings(record, "events", "measures")


def among(record: Record, names: Collection[str]) -> dict[str, str]:
    return {name: meaning for name, meaning in meanings(record).items() if name in names}


def named(name: str, known: Mapping[str, str]) -> str:
    """Such as "eating (meal)", or "reaching the goal", which has the name in it."""
    if name not in known:
        return name
    return known[name] if name in known[name].split() else f"{known[name]} ({name})"
