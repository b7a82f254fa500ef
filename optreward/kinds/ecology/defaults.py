"""What a search of the ecology tries, unless its spec says otherwise. Worlds are costly."""

from typing import Any

from optreward.ecology.settings import DIRECTIONS, Ecology

ABOUT = "Plants, agents and carnivores, where rewards are inherited (Ackley and Littman)"
EFFORT = {"lifetimes": 8, "confirm": 48, "explain": 6}
RACE = {"method": "race", "budget": 15_000_000}  # the preset's, in steps of worlds

_VALUES = {
    "in_tree": [0],
    "health_norm": [0, 1],
    "energy_norm": [0, 3],
    "birth": [0, 10],
    "meal": [0, 1],
    "wound": [0, -1],
    "nearness": [0, 0.1],
}
_SIGHT = [0, 0.3]
_OTHERS = [0, -1, 1]  # for the terms of foods and rules, whose sign is not known


def reward(ecology: Ecology, has_values: bool) -> dict[str, Any]:
    """Terms are absent or present. The four directions are tied, unless values are given."""
    kinds = len(ecology.vision) // len(DIRECTIONS)
    values = dict.fromkeys([*ecology.vision, "alarm_signal"], _SIGHT) | _VALUES
    ties = [ecology.vision[kind::kinds] for kind in range(kinds)]
    ties += [[f"visual_{way}_{look}" for way in DIRECTIONS] for look in ecology.looks]
    return {
        "values": {term: values.get(term, _OTHERS) for term in ecology.terms},
        "bounds": {term: [-10, 10] if term == "birth" else [-3, 3] for term in ecology.terms},
        "tie": [] if has_values else ties,
    }
