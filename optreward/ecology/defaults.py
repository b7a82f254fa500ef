"""What a search of the ecology tries, unless its spec says otherwise. Worlds are costly."""

from typing import Any

from optreward.ecology.settings import DIRECTIONS, Ecology

SEARCH = {"lifetimes": 8, "confirm": 48, "explain": 6}
PRESET_BUDGET = 15_000_000  # steps of worlds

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


def reward_defaults(ecology: Ecology, has_values: bool) -> dict[str, Any]:
    """Terms are absent or present. The four directions are tied, unless values are given."""
    kinds = len(ecology.vision) // len(DIRECTIONS)
    return {
        "values": {term: _VALUES.get(term, _SIGHT) for term in ecology.terms},
        "bounds": {term: [-10, 10] if term == "birth" else [-3, 3] for term in ecology.terms},
        "tie": [] if has_values else [ecology.vision[kind::kinds] for kind in range(kinds)],
    }
