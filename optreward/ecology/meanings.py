"""What the ecology's channels, events and genes mean."""

from optreward.ecology.settings import Ecology

_TOWARDS = {"N": "north", "S": "south", "E": "east", "W": "west"}

_CHANNELS = {
    "in_tree": "being in a tree",
    "health_norm": "an agent's health, as a share of the most",
    "energy_norm": "an agent's energy, as a share of the most",
    "alarm_signal": "the nearness of an agent that is calling",
}
_EVENTS = {
    "birth": "giving birth",
    "meal": "eating any food or corpse",
    "wound": "losing health",
    "nearness": "having a plant in sight, by its nearness",
    "move": "moving to another cell",
    "agent_nearness": "having another agent in sight, by its nearness",
    "carnivore_nearness": "having a carnivore in sight, by its nearness",
}
_GENES = {
    "bias": "a gene that cancels in the reward, so that only chance moves it",
    "call": "the log odds of calling when a carnivore is near",
}
COUNTS = {
    "survival": "a step in which the world has agents",
    "births": "the birth of an agent",
    "agent_steps": "a step that one agent lives",
}
"""What is counted of a whole world."""


def of_channels(ecology: Ecology) -> dict[str, str]:
    """Without those of a user's rules."""
    meanings = {}
    for channel in ecology.channels:
        if channel in _CHANNELS:
            meanings[channel] = _CHANNELS[channel]
        elif channel not in ecology.added.channels:
            _, direction, *thing = channel.split("_", 2)
            seen = f"the nearest {thing[0]}" if thing else "whatever an agent sees"
            meanings[channel] = f"the nearness of {seen} to the {_TOWARDS[direction]}"
    return meanings


def of_events(ecology: Ecology) -> dict[str, str]:
    """Of those for which an agent can be paid, without those of a user's rules."""
    return _EVENTS | {food: f"eating {food}" for food in ecology.all_foods}


def of_genes(ecology: Ecology, events: dict[str, str]) -> dict[str, str]:
    """Of those that weigh no channel, without those of a user's rules."""
    meanings = {
        f"{event}_reward": f"the inherited reward for {events.get(event) or event}"
        for event in ecology.evolved_rewards
    }
    if ecology.alarm_calls:
        meanings["call"] = _GENES["call"]
    return meanings | {"bias": _GENES["bias"]}
