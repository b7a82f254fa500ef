"""Pictures of where each step of a tabular lifetime led."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from optreward.core.errors import quote
from optreward.core.sketches import Sketch
from optreward.domains import Cell, Domain, Outcome
from optreward.domains.drawing import Stage
from optreward.machines.machine import Machine
from optreward.usercode import loader

Place = tuple[Cell, str]
Step = dict[Hashable, Any]
"""A row of a history, with its `phase`."""


@dataclass
class TabularFilm:
    steps: pd.DataFrame
    domain: Domain
    environment: Any
    tasks: Sequence[Machine]
    neighbours: loader.Neighbours | None

    @cached_property
    def _phases(self) -> "pd.Series[int]":
        """Of each step. A test is in the phase of the learning step that would come next."""
        learning = (~self.steps["testing"]).astype(int)
        taken = learning.cumsum() - learning
        return pd.Series(np.searchsorted(self.domain.phases(), taken, "right") - 1, taken.index)

    def pictures(self, shown: pd.DataFrame) -> Iterator[Sketch]:
        with loader.importable(self.neighbours):
            picture = self.domain.picture(self.environment)
            steps = shown.assign(phase=self._phases).to_dict("records")
            if not picture:
                titles = [" or ".join(map(quote, self._reached(step))) for step in steps]
                return (Sketch(height=1, title=title) for title in titles)
            return iter(list(self._on_grid(Stage(picture), steps)))

    def _on_grid(self, stage: Stage, steps: list[Step]) -> Iterator[Sketch]:
        """In a state that has no place, the agent is drawn grey where it last had one."""
        latest: list[Cell] = []
        for step in steps:
            if left := self._place(step["state"]):
                latest = [left[0]]
            reached = self._reached(step)
            places = list(dict.fromkeys(filter(None, map(self._place, reached))))
            cells = list(dict.fromkeys(cell for cell, _ in places))
            if len(cells) == 1:
                yield stage.with_agent(cells, places[0][1])
            elif cells:
                yield stage.with_agent(cells, "it ended in one of these cells", is_sure=False)
            else:
                yield stage.with_agent(latest, " or ".join(map(quote, reached)), is_sure=False)
            latest = cells or latest

    def _place(self, state: Hashable) -> Place | None:
        # Nothing else observes a state that only ends episodes, so it may be any value at all.
        with suppress(Exception):
            return self.domain.place(self.domain.observe(self.environment, state))
        return None

    def _reached(self, step: Step) -> list[Hashable]:
        """Tables do not keep the state that ends an episode, so that is each that fits the step."""
        if not step["terminated"]:
            return [step["next_state"]]
        outcomes = self.domain.step(self.environment, step["state"], step["action"], step["phase"])
        return list(dict.fromkeys(each.state for each in outcomes if self._fits(each, step)))

    def _fits(self, outcome: Outcome, step: Step) -> bool:
        events = [outcome.events] if isinstance(outcome.events, str) else list(outcome.events)
        has_the_events = all(
            events.count(event) == step.get(f"event_{event}", step[event])
            for event in self.domain.events
        )
        can_end = outcome.terminal or any(_can_end(task, outcome) for task in self.tasks)
        return bool(outcome.probability and has_the_events and can_end)


def _can_end(task: Machine, outcome: Outcome) -> bool:
    matches = task.matches(frozenset(outcome.labels))
    return any(
        not matches.get(state) or task.edges[matches[state][0]].target in task.terminal
        for state in task.states
    )
