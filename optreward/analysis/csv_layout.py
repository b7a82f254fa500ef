"""The columns of PredPreyGrass's lineage logs, and where a given file has them."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

from optreward.analysis.logs import NEUTRAL
from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.sheets import Header, plain_name
from optreward.ecology.settings import Ecology

FACTS = {
    "agent_id": "id",
    "generation": "generation",
    "born_step": "born",
    "death_step": "died",
    "lifespan": "lifespan",
    "offspring_count": "offspring",
    "censored": "censored",
}
"""Their names, and ours."""

WEIGHT, BIAS = "eval_weight_", "eval_bias"
MAX_CHANNELS = 256

NUMBERED = {
    len(channels := Ecology(typed_vision=typed, alarm_calls=alarm).channels): channels
    for typed in (False, True)
    for alarm in (False, True)
}
"""The channels that so many numbered weights stand for."""


class Layout(NamedTuple):
    path: Path
    header: Header
    places: dict[str, int]
    """Of each column that is read, by our name."""
    channels: list[str]
    decimal: str = "."

    @property
    def assumed(self) -> bool:
        """Whether the channels' names come from nothing but their number."""
        first = plain_name(self.header.names[self.places[self.channels[0]]])
        return first == f"{WEIGHT}0" and self.channels in NUMBERED.values()


def weight_columns(channels: list[str]) -> list[str]:
    """The ecology's weights are numbered. Others keep their names."""
    suffixes = range(len(channels)) if NUMBERED.get(len(channels)) == channels else channels
    return [f"{WEIGHT}{suffix}" for suffix in suffixes]


def layout_of(path: Path, header: Header) -> Layout:
    where = f"{path}, line {header.line}"
    found: dict[str, int] = {}
    for place, name in enumerate(map(plain_name, header.names)):
        if name in (*FACTS, BIAS) or name.startswith(WEIGHT):
            if name in found:
                raise InputError(f"{where}: two columns are named {name!r}. Remove one.")
            found[name] = place
    suffixes = [name.removeprefix(WEIGHT) for name in found if name.startswith(WEIGHT)]
    if {"0", "1"} <= set(suffixes):  # Beside numbered weights, eval_weight_sum is a user's own.
        suffixes = [suffix for suffix in suffixes if re.fullmatch("[0-9]{1,3}", suffix)]
    refuse_past(MAX_CHANNELS, len(suffixes), f"{where}: the weights", "Keep fewer.")
    needed = dict(FACTS)
    if all(re.fullmatch("[0-9]{1,3}", suffix) for suffix in suffixes):
        count = max(min(NUMBERED), len(suffixes), *(int(suffix) + 1 for suffix in suffixes))
        numbered = [f"{WEIGHT}{number}" for number in range(count)]
        channels = NUMBERED.get(count, numbered)
        needed |= {**dict(zip(numbered, channels, strict=True)), BIAS: NEUTRAL}
    else:
        names = {WEIGHT + s: header.names[found[WEIGHT + s]][len(WEIGHT) :] for s in suffixes}
        names = {key: key if n in (*FACTS.values(), NEUTRAL) else n for key, n in names.items()}
        channels = list(names.values())
        needed |= names | ({BIAS: NEUTRAL} if BIAS in found else {})
    if missing := [name for name in needed if name not in found]:
        raise InputError(
            f"{where}: no column {', '.join(missing[:8])}. A lineage log has "
            f"{', '.join(FACTS)}, {WEIGHT}0 to {WEIGHT}6 and {BIAS}; or in the ALife format, id "
            "and ancestor_list."
        )
    read = {found[name] for name in needed}
    others = [name for place, name in enumerate(header.names) if place not in read]
    if others := [name for name in others if not re.fullmatch(r"(Unnamed: \d+|index)?", name)]:
        logging.getLogger(__name__).warning("%s: ignoring the columns %s.", where, quote(others))
    return Layout(path, header, {ours: found[name] for name, ours in needed.items()}, channels)
