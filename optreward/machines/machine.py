"""A reward machine: states, and edges with a formula and a reward.

After each step the first edge whose formula holds is taken. A terminal state ends the episode, and
so do labels that match no edge, which pay 0.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.texts import read_text
from optreward.machines import files
from optreward.machines.conditions import Labels, parse_formula
from optreward.machines.edges import MAX_EDGES, Edge, Function, checked_state

MAX_STATES = 1000
MISREAD = (
    "the reward machines' original code keeps only the last edge between two states, and merges "
    "terminal states, so it would read this machine as another"
)


class Machine:
    """Each edge is (source, target, formula, reward), and states are whole numbers."""

    def __init__(
        self, edges: Iterable[Sequence[Any]], initial: int = 0, terminal: Iterable[int] = ()
    ) -> None:
        checked: list[Edge] = []
        for edge in edges:
            refuse_past(MAX_EDGES, len(checked) + 1, "A machine's edges", "Use fewer.")
            if not isinstance(edge, list | tuple) or len(edge) not in (3, 4):
                raise InputError(
                    f"The edge {quote(edge)} is not (source, target, formula, reward)."
                )
            try:
                checked.append(Edge(*edge).checked())
            except InputError as error:
                raise InputError(f"The edge {quote(edge)}: {error}") from None
        self.edges = tuple(checked)
        self.initial = checked_state(initial)
        if not isinstance(terminal, Iterable):
            terminal = [terminal]
        self.terminal = tuple(sorted({checked_state(state) for state in terminal}))
        named = {self.initial}
        for edge in self.edges:
            named |= {edge.source, edge.target}
        refuse_past(MAX_STATES, len({*named, *self.terminal}), "A machine's states", "Use fewer.")
        if self.initial in self.terminal:
            raise InputError(f"The initial state {self.initial} is terminal. Change either one.")
        if all(edge.source != self.initial for edge in self.edges):
            raise InputError(f"No edge leaves the initial state {self.initial}. Add one.")
        self.states = (self.initial, *sorted(named - {self.initial, *self.terminal}))
        """The states that are not terminal, the initial one first."""

    @staticmethod
    def read(path: str | Path) -> "Machine":
        """From a task file. It is parsed, and nothing in it is run."""
        path = Path(path).expanduser()
        return Machine.parse(read_text(path, files.MAX_BYTES, "task file"), str(path))

    @staticmethod
    def parse(text: str, name: str) -> "Machine":
        """From the text of a task file, which messages call `name`."""
        parts = files.parse(text, name)
        try:
            return Machine(*parts)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    def save(self, path: str | Path) -> None:
        """As a task file, which holds only constant rewards."""
        if self.functions:
            raise InputError("A task file cannot hold an edge that pays a function.")
        if self.misread:
            logging.getLogger(__name__).warning("%s: %s.", path, MISREAD)
        Path(path).expanduser().write_text(self.task_file(), encoding="utf-8")

    def task_file(self) -> str:
        """The caveat ends the first line, as its authors' loader takes no line of comment."""
        if self.misread:
            return str(self).replace("\n", f". Note: {MISREAD}.\n", 1)
        return str(self)

    @property
    def misread(self) -> bool:
        """Whether it has two edges between the same states, once terminal ones count as one."""
        pairs = {
            (edge.source, None if edge.target in self.terminal else edge.target)
            for edge in self.edges
        }
        return len(pairs) < len(self.edges)

    def __str__(self) -> str:
        lines = [f"{self.initial} # initial state", f"{list(self.terminal)} # terminal states"]
        for edge in self.edges:
            kind = "PythonFunction" if callable(edge.reward) else "ConstantRewardFunction"
            lines.append(f"({edge.source},{edge.target},'{edge.formula}',{kind}({edge.pays}))")
        return "\n".join(lines) + "\n"

    def __repr__(self) -> str:
        return f"Machine({list(map(tuple, self.edges))}, {self.initial}, {list(self.terminal)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Machine) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(str(self))

    @property
    def functions(self) -> list[Function]:
        return [edge.reward for edge in self.edges if callable(edge.reward)]

    @property
    def values(self) -> list[float]:
        """Each edge's term: what it pays, or 1 as the weight of its function."""
        return [1.0 if callable(edge.reward) else edge.reward for edge in self.edges]

    def paying(self, values: Iterable[float]) -> "Machine":
        """The same machine with other values for its terms."""
        edges = [
            edge._replace(reward=_Weighted(value, edge) if callable(edge.reward) else value)
            for edge, value in zip(self.edges, values, strict=True)
        ]
        return Machine(edges, self.initial, self.terminal)

    def matches(self, labels: Labels) -> dict[int, list[int]]:
        """By state, the numbers of the edges whose formulas hold."""
        found = defaultdict(list)
        for number, edge in enumerate(self.edges):
            if parse_formula(edge.formula).holds(labels):
                found[edge.source].append(number)
        return found

    @property
    def letters(self) -> Labels:
        """The labels that its formulas name."""
        return frozenset().union(*(parse_formula(edge.formula).letters for edge in self.edges))

    def faults(self, labellings: Collection[Labels]) -> Iterator[str]:
        """What is likely a slip, in a domain that gives these sets of labels."""
        given = frozenset[str]().union(*labellings)
        never_given = sorted(self.letters - given)
        if never_given:
            gives = ", ".join(sorted(given)) or "none"
            yield f"the domain never gives the labels {', '.join(never_given)}. It gives {gives}."
        yield from self.overlaps(labellings)
        yield from self._unreachable(labellings)
        yield from self._dead_ends()

    def overlaps(self, labellings: Collection[Labels]) -> Iterator[str]:
        """A warning for each of the first few states in which two edges match the same labels."""
        overlapping = {}
        for labels in sorted(labellings, key=sorted):
            for state, numbers in self.matches(labels).items():
                if len(numbers) > 1:
                    overlapping[state] = [self.edges[number].formula for number in numbers[:2]]
        for state, (first, second) in list(overlapping.items())[:3]:
            yield f"the edges {first!r} and {second!r} of state {state} overlap. The first wins."

    def _unreachable(self, labellings: Collection[Labels]) -> Iterator[str]:
        targets = defaultdict(set)
        for labels in labellings:
            for state, numbers in self.matches(labels).items():
                targets[state].add(self.edges[numbers[0]].target)
        reached = [self.initial]
        for state in reached:
            if state not in self.terminal:
                reached += sorted(targets[state].difference(reached))
        unreached = sorted({*self.states, *self.terminal}.difference(reached))
        if unreached:
            yield f"the states {quote(unreached)} are unreachable."

    def _dead_ends(self) -> Iterator[str]:
        sources = {edge.source for edge in self.edges}
        stuck = sorted(set(self.states) - sources)
        if stuck:
            yield f"no edge leaves the states {quote(stuck)}, yet they are not terminal."
        leaving_or_paying = {
            edge.source for edge in self.edges if edge.source != edge.target or edge.reward != 0
        }
        traps = sorted(sources.intersection(self.states[1:]) - leaving_or_paying)
        if traps:
            yield (
                f"the states {quote(traps)} pay nothing and have no way out, yet are not terminal, "
                "so an episode that reaches one runs on. If it should end, list them as terminal."
            )
        idle = sorted(sources.intersection(self.terminal))
        if idle:
            yield f"edges leave the terminal states {quote(idle)}, and are never taken."


class _Weighted:
    """An edge's function, times a weight."""

    def __init__(self, weight: float, edge: Edge) -> None:
        self.weight = weight
        self.function: Any = edge.reward
        self.__name__ = f"{weight:g} * {edge.pays}"

    def __call__(self, state: Any, action: Any, next_state: Any) -> float:
        return float(self.weight * self.function(state, action, next_state))
