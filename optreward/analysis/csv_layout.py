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

WEIGHT = "eval_weight_"
BIAS = "eval_bias"
MAX_CHANNELS = 256

_ECOLOGIES = [
    Ecology(typed_vision=typed, alarm_calls=alarm)
    for typed in (False, True)
    for alarm in (False, True)
]
NUMBERED = {len(ecology.channels): ecology.channels for ecology in _ECOLOGIES}
"""The channels that so many numbered weights stand for."""


class CsvLayout(NamedTuple):
    path: Path
    header: Header
    places: dict[str, int]
    """Where each column that is read stands, by our name for it."""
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


def layout_of(path: Path, header: Header) -> CsvLayout:
    where = f"{path}, line {header.line}"
    places: dict[str, int] = {}
    for place, name in enumerate(map(plain_name, header.names)):
        if name in FACTS or name == BIAS or name.startswith(WEIGHT):
            if name in places:
                raise InputError(f"{where}: two columns are named {name!r}. Remove one.")
            places[name] = place
    suffixes = [name.removeprefix(WEIGHT) for name in places if name.startswith(WEIGHT)]
    if "0" in suffixes and "1" in suffixes:  # Beside these, eval_weight_sum is a user's addition.
        suffixes = list(filter(_is_number, suffixes))
    refuse_past(MAX_CHANNELS, len(suffixes), f"{where}: the weights", "Keep fewer.")

    is_numbered = all(map(_is_number, suffixes))
    weights = _numbered(suffixes) if is_numbered else _named(suffixes, header, places)
    needed = FACTS | weights
    if is_numbered or BIAS in places:
        needed[BIAS] = NEUTRAL
    if missing := [name for name in needed if name not in places]:
        raise InputError(
            f"{where}: no column {', '.join(missing[:8])}. A lineage log has "
            f"{', '.join(FACTS)}, {WEIGHT}0 to {WEIGHT}6 and {BIAS}; or in the ALife format, id "
            "and ancestor_list."
        )
    read = {places[name] for name in needed}
    ignored = [
        name
        for place, name in enumerate(header.names)
        if place not in read and not re.fullmatch(r"(Unnamed: \d+|index)?", name)
    ]
    if ignored:
        logging.getLogger(__name__).warning("%s: ignoring the columns %s.", where, quote(ignored))
    our_places = {ours: places[theirs] for theirs, ours in needed.items()}
    return CsvLayout(path, header, our_places, channels=list(weights.values()))


def _is_number(suffix: str) -> bool:
    return re.fullmatch("[0-9]{1,3}", suffix) is not None


def _numbered(suffixes: list[str]) -> dict[str, str]:
    """By column, the channel of each numbered weight that the file must have."""
    count = max(min(NUMBERED), len(suffixes), *(int(suffix) + 1 for suffix in suffixes))
    columns = [f"{WEIGHT}{number}" for number in range(count)]
    return dict(zip(columns, NUMBERED.get(count, columns), strict=True))


def _named(suffixes: list[str], header: Header, places: dict[str, int]) -> dict[str, str]:
    """By column, the channel of each named weight. It keeps its prefix if its name is taken."""
    channels = {}
    for suffix in suffixes:
        column = WEIGHT + suffix
        as_written = header.names[places[column]][len(WEIGHT) :]
        is_taken = as_written in FACTS.values() or as_written == NEUTRAL
        channels[column] = column if is_taken else as_written
    return channels
