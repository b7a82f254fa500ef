"""Craft (Toro Icarte et al. 2022): gather raw materials in an open field, and work them."""

from optreward.domains.grid import Grid
from optreward.domains.interface import Preset
from optreward.domains.maps import EPISODE, LEARNER, Map, Walk
from optreward.machines.recipes import visiting

SIZE = 39
LETTERS = 5 * "adf" + 2 * "bcegh"
RECIPES = [
    (["a"], "b"),
    (["a"], "c"),
    (["d"], "e"),
    (["d"], "b"),
    (["a", "f"], "e"),
    (["ab", "d"], "c"),
    (["ac", "f"], "b"),
    (["a", "f"], "c"),
    (["a", "f"], "eg"),
    (["ac", "f"], "bh"),
]


class Craft(Walk):
    """An agent gathers raw materials in an open field, and takes them to workshops."""

    label_meanings = {
        "a": "wood",
        "d": "grass",
        "f": "iron",
        "g": "gold",
        "h": "a gem",
        "b": "the toolshed",
        "c": "the workbench",
        "e": "the factory",
    }
    built_in_tasks = {f"t{n}": visiting(*recipe) for n, recipe in enumerate(RECIPES, 1)}
    defaults = {
        "lifetime": {"steps": 2_000_000, "episode": EPISODE},
        "learner": LEARNER,
        "search": {"confirm": 120, "explain": 12},
    }
    presets = {"craft": Preset("Ten recipes in turn, each a reward machine.", method="genetic")}

    name: str = "craft"

    def usual(self) -> Map:
        field = Map("", Grid(SIZE, SIZE), [(SIZE // 2, SIZE // 2)], {})
        return self.scattered(field, sorted(LETTERS), 0)
