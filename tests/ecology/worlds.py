"""Small worlds for the ecology's tests."""

from optreward.ecology.learners import LEARNERS
from optreward.ecology.settings import Ecology
from optreward.ecology.setup import WorldSetup
from optreward.kinds.ecology.rules import with_rules
from optreward.numerics import streams

FOREVER = 10**15

LIVELY = {
    "width": 26,
    "height": 19,
    "agents": 30,
    "carnivores": 3,
    "plants": 100,
    "plant_least": 60,
    "trees": 25,
    "tree_least": 20,
    "tree_death": 0.01,
    "tree_growth": 0.001,
    "plant_growth": 0.1,
    "wall_damage": 0.5,
    "agent_limit": 80,
    "agent_breeds_at": 8,
    "agent_birth_cost": 4,
    "agent_upkeep": 0.25,
    "carnivore_every": 15,
    "carnivore_limit": 3,
    "carnivore_damage": 3,
    "corpse_decay": 0.4,
    "mutation": 0.2,
}
"""Within a hundred steps it has births, mates and each cause of death."""

FOODS = {
    "poison": {"energy": -2, "harm": 6, "growth": 0.02, "cover": 0.04, "least": 6, "peak": 0.5},
    "husk": {"energy": 0.6, "look": "plant", "growth": 0.05, "seasonality": 0.5, "start": 5},
}

SMALL_RUN = {
    **{f"domain.{key}": value for key, value in LIVELY.items()},
    "domain.agent_upkeep": 0.15,
    "evolution.steps": 300,
    "evolution.replicates": 2,
}
"""Its agents are thriftier, so that whatever the seed, worlds under ERL nearly always last."""


def setup(strategy="ERL", learner="q-learning", number=0, pool=None, **settings):
    kind = LEARNERS[learner]
    rates = {key: value for key, (value,) in kind().choices().items()}
    (key,) = streams.keys(0, "test", [number]).tolist()
    ecology, rules = with_rules(Ecology.parse("domain", settings))
    return WorldSetup(ecology, strategy, kind, rates, key, pool, rules)
