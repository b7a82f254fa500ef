"""The keys of the ecology's `[domain]` section, with their defaults and limits."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

from optreward.core.settings import Settings, Share, Value, listed
from optreward.ecology.foods import Food

MAX_SIDE = 2048
MAX_ALIVE = 1_000_000
MAX_STEPS = 1_000_000_000

EVENT_TERMS = ("birth", "meal", "wound", "nearness")
EVENTS = (*EVENT_TERMS, "move", "agent_nearness", "carnivore_nearness")
"""Those of every world. A meal of each food, and the events of a user's rules, follow."""

Amount = Annotated[float, Field(ge=0, le=1e6)]
Positive = Annotated[float, Field(gt=0, le=1e6)]
Count = Annotated[int, Field(ge=0, le=MAX_SIDE**2)]
Most = Annotated[int, Field(ge=0, le=MAX_ALIVE)]
Side = Annotated[int, Field(ge=3, le=MAX_SIDE)]
Reach = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Steps = Annotated[int, Field(ge=0, le=MAX_STEPS)]
Weights = Annotated[
    Annotated[dict[str, Value], Tag("table")] | Annotated[list[Value], Tag("list")],
    Discriminator(lambda given: "table" if isinstance(given, dict) else "list"),
]


def setting(default: Any, meaning: str, example: Any = None) -> Any:
    return Field(default, description=meaning, examples=[example])


class EcologyKeys(Settings):
    name: str = "ecology"
    fitness: Literal["births", "survival", "population"] = setting(
        "births", 'What a search maximises: "births", steps of "survival", or mean "population".'
    )
    width: Side = setting(100, "The world's width in cells, with its border of wall.")
    height: Side = setting(100, "Its height.")
    walls: Share = setting(0.02, "The share of the interior that is wall.")

    plants: Count = setting(50, "How many plants a world starts with.")
    plant_least: Count = setting(50, "Plants are topped up to this number.")
    plant_growth: Share = setting(0.02, "The chance that a plant grows in a free cell in one step.")
    plant_cover: Share = setting(
        0.3, "Growth stops at this share of the cells without wall or tree."
    )
    plant_energy: Amount = setting(3, "The energy that eating a plant gives.")
    foods: dict[str, Food] = setting(
        {},
        "More foods, by name. Each may have the keys energy, harm, growth, cover, start, least, "
        "look, seasonality and peak, as in {poison = {energy = -1, harm = 5}}.",
    )
    season: Steps = setting(
        0, "The steps in which growth goes through a year. With 0, it is steady."
    )
    trees: Count = setting(100, "How many trees a world starts with.")
    tree_least: Count = setting(100, "Trees are topped up to this number.")
    tree_growth: Share = setting(
        0.0005,
        "The chance that a tree grows in one step in a cell that is free or has only a corpse.",
    )
    tree_death: Share = setting(
        0.0005, "The chance that a tree dies in one step, which kills any agent in it."
    )
    corpse_energy: Amount = setting(6, "The energy in a fresh corpse.")
    corpse_decay: Amount = setting(0.05, "The energy that a corpse loses in each step.")
    wall_damage: Amount = setting(5, "Health that an agent loses by walking into a wall.")

    agents: Annotated[Most, Field(ge=1)] = setting(
        60, "How many agents a world starts with: its founders."
    )
    agent_limit: Most = setting(2000, "The most agents that can be alive at once.")
    agent_birth_energy: Positive = setting(5, "An agent's energy at birth.")
    agent_most_energy: Positive = setting(30, "The most energy that an agent can hold.")
    agent_health: Positive = setting(10, "An agent's health at birth, which is also its most.")
    agent_healing: Amount = setting(0.05, "The health that an agent regains in each step.")
    agent_upkeep: Amount = setting(0.05, "The energy that an agent spends in each step.")
    agent_move_cost: Amount = setting(0.02, "The extra energy that a successful move costs.")
    agent_damage: Amount = setting(1.5, "The health that an agent's attack takes from its target.")
    agent_bite: Amount = setting(2, "The most energy that it takes from a corpse.")
    agent_breeds_at: Amount = setting(22, "The energy at which an agent breeds.")
    agent_birth_cost: Amount = setting(10, "The energy that a birth costs the parent.")
    agent_sight: Reach = setting(4, "How many cells an agent sees in each direction.")

    carnivores: Most = setting(
        5, "How many carnivores a world starts with. The next keys mean what they do for agents."
    )
    carnivore_limit: Most = 2000
    carnivore_birth_energy: Positive = 8
    carnivore_most_energy: Positive = 20
    carnivore_health: Positive = 15
    carnivore_healing: Amount = 0.05
    carnivore_upkeep: Amount = 0.08
    carnivore_move_cost: Amount = 0.03
    carnivore_damage: Amount = 6
    carnivore_bite: Amount = 2
    carnivore_breeds_at: Amount = 18
    carnivore_birth_cost: Amount = 10
    carnivore_sight: Reach = 6
    carnivore_every: Steps = setting(
        200, "The steps between arrivals of a new carnivore. With 0, none arrives."
    )
    carnivores_until: Steps | None = setting(None, "No carnivore arrives after this step.", 20_000)

    far_signal: Share = setting(
        0.5, "The signal of a thing at the edge of sight; beside one it is 1."
    )
    founder_sd: Amount = setting(
        0.5, "Founders draw each gene from a normal distribution about 0 with this sd."
    )
    mate_distance: Annotated[int, Field(ge=0, le=100)] = setting(
        3, "How far away a mate may be, by Manhattan distance. With 0, there are no mates."
    )
    crossover: Share = setting(0.5, "The chance that a gene comes from the mate.")
    mutation: Share = setting(0.05, "The chance that a gene mutates.")
    mutation_sd: Amount = setting(0.05, "The sd of what a mutation adds.")
    mutation_df: Annotated[float, Field(ge=1, le=1000)] | None = setting(
        None,
        "For heavy tails: a mutation adds mutation_sd times Student's t with so many degrees of "
        "freedom. 1 is Cauchy's distribution.",
        1,
    )

    alarm_calls: bool = setting(False, "Agents may call when a carnivore is near.")
    alarm_distance: Reach = setting(4, "How near that carnivore must be, by Chebyshev distance.")
    alarm_steps: Annotated[Steps, Field(ge=1)] = setting(3, "How many steps a call lasts.")
    alarm_lure: Annotated[Amount, Field(ge=1)] = setting(
        1.8, "The factor by which calling raises an agent's appeal as prey."
    )
    alarm_fade: Positive = setting(10, "Prey's appeal falls from 1 to 0 over so many cells.")
    typed_vision: bool = setting(
        False, "Give vision a channel for each direction and kind of thing."
    )
    adaptive_carnivores: bool = setting(False, "Carnivores have genomes and learners too.")

    evaluation: bool = setting(
        True,
        "Reward each change in an agent's inherited evaluation of its senses. If "
        "false, only events pay.",
    )
    birth_reward: Value = setting(0, "The reward that a parent gets for a birth.")
    meal_reward: Value = setting(0, "The reward for eating a plant or biting a corpse.")
    wound_reward: Value = setting(0, "The reward for each loss of health.")
    nearness_reward: Value = setting(
        0, "Each step pays this times the strongest signal of a plant."
    )
    event_rewards: dict[str, Value] = setting(
        {}, "Fixed rewards for other events, as in {move = -0.1}."
    )
    evolved_rewards: Annotated[list[str], BeforeValidator(listed)] = setting(
        [],
        f"The events whose reward is a gene: any of {', '.join(EVENTS)}, a food's name, or an "
        "event of your rules.",
    )

    rules: Any = setting(None, "Rules of your own: a file with a subclass of Rules.", "my_rules.py")
    rule_settings: dict[str, Any | bool] = setting({}, "The settings that those rules declare.")

    founder_weights: Weights | None = setting(
        None,
        "The founders' genes: a list for all channels, or a table for some channels or other "
        "genes.",
        {"health_norm": 0.7, "energy_norm": 0.5},
    )
    founders_from: str | None = setting(
        None,
        "An earlier evolve run, from whose survivors the founders' genomes are drawn.",
        "runs/earlier",
    )
    founders_apart: bool = setting(
        False, "Draw each world's founders from one of that run's worlds, taken in turn."
    )
