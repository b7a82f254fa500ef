"""The counts of one agent's visits, in plain Python, as learners keep them in their kernels."""

from collections.abc import Hashable

ENDED = None
"""The one place that all terminal states are, and any other end of a return."""


class Visits:
    """A visit is counted by the step that leaves the place, or on arrival if none will.

    What has never happened counts as having happened at step -1.
    """

    def __init__(self) -> None:
        self._step = 0
        self._at_places: dict[Hashable, tuple[int, int]] = {}
        self._of_actions: dict[Hashable, tuple[int, int]] = {}
        """How often each has happened, and the step at which it last did."""

    def count(
        self, left: Hashable, action: Hashable, reached: Hashable, truncated: bool
    ) -> dict[str, int]:
        """Count a step. Gives the agent's inputs about it, by the names of their registers."""
        now = self._step
        action_visits, action_last = self._of_actions.get((left, action), (0, -1))
        self._of_actions[left, action] = action_visits + 1, now
        earlier, _ = self._at_places.get(left, (0, -1))
        self._at_places[left] = earlier + 1, now
        visits, last = self._at_places.get(reached, (0, -1))
        if reached is ENDED or truncated:
            self._at_places[reached] = visits + 1, now + 1
        self._step += 1
        return {
            "action_visits": action_visits,
            "action_gap": now - action_last,
            "visits": visits,
            "gap": now + 1 - last,
        }
