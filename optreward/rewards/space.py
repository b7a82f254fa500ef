"""What the numbers of a candidate mean, and which candidates a search may try."""

import copy
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, refuse_past, suggest
from optreward.rewards.axes import Scale
from optreward.rewards.grid import Grid, meet
from optreward.rewards.order import parse_order
from optreward.rewards.settings import LearnerSettings, RewardSettings, labels

MAX_GRID = 10_000_000
MAX_SETTINGS = 100_000  # combinations of learner settings
_CHUNK = 1 << 16


def _unlisted(key: str, value: Any) -> InputError:
    return InputError(
        f"{key} = {quote(value)} is not among the choices of learner.{key}. Add it there."
    )


class Evidence(NamedTuple):
    """Lifetimes that were lived outside the run. NaN is a failure, or a measure not given."""

    candidates: Floats
    fitness: Floats
    measures: Mapping[str, Floats]


class Space:
    """A candidate is a row: a value for each term, then one for each learner setting.

    Tied terms form a *group* with one value. A setting that is a word is held as its place in
    `words[setting]`.
    """

    most_settings: float = MAX_SETTINGS
    listed: Collection[str]
    """The terms and numeric settings that take only their listed values, even between bounds."""
    untold: Mapping[str, Any] = {}
    """The one value of each term or setting that is never passed on to whatever learns."""
    by_ratio: Collection[str] = ()
    """The terms that every method searches on a log scale."""
    evidence: Evidence | None = None

    def __init__(
        self, terms: Sequence[str], reward: RewardSettings, learner: LearnerSettings
    ) -> None:
        self.terms = list(terms)
        self.learner = learner
        self.choices = learner.choices()
        self.words = learner.words()
        self.scales = learner.scales
        self.listed = learner.listed
        self.meanings = learner.meanings()
        self.choices |= {key: list(meanings) for key, meanings in self.meanings.items()}
        self.columns = [*terms, *self.choices]
        self.starts = np.zeros((0, len(self.columns)))
        """Candidates that the user wants a search between bounds to try first."""
        self.controls = self.starts
        """Those that it is to try next, since its winner must beat them."""
        self._read(reward)
        self.combinations = self._counted(self.choices, "The combinations of learner settings")

    def _read(self, reward: RewardSettings) -> None:
        self.reward = reward
        self.groups = self._groups(reward.tie)
        self.values = self._by_group("values", reward.values)
        self.bounds = self._by_group("bounds", reward.bounds)
        self.order = [each for text in reward.order for each in parse_order(text, self.terms)]

    def with_learner(self, learner: LearnerSettings) -> "Space":
        return Space(self.terms, self.reward, learner)

    def with_reward(self, reward: RewardSettings) -> Self:
        """The same space, with other values, bounds, ties and order for its terms."""
        other = copy.copy(self)
        other._read(reward)
        return other

    def with_values(self, values: list[list[float]]) -> Self:
        """The same space, with another grid. `values` has a list for each group."""
        other = copy.copy(self)
        other.values = values
        return other

    def starting_from(self, controls: Floats) -> Self:
        other = copy.copy(self)
        other.controls = controls
        return other

    @property
    def firsts(self) -> Floats:
        """The starts and then the controls."""
        given = [rows for rows in (self.starts, self.controls) if len(rows)]
        return np.vstack(given) if given else self.starts

    @property
    def size(self) -> int:
        """Of the grid, before `reward.order` removes any."""
        return math.prod(map(len, self.values)) * self.combinations

    def adopted(self, other: "Space", candidates: Floats) -> Floats:
        """Candidates of a space that may have more columns, as this one's."""
        return candidates[:, [other.columns.index(name) for name in self.columns]]

    def _counted(self, choices: Mapping[str, list[Any]], what: str) -> int:
        combinations = math.prod(map(len, choices.values()))
        if combinations > self.most_settings:
            refuse_past(MAX_SETTINGS, combinations, what, "List fewer.")
        return combinations

    def scale(self, key: str) -> Scale:
        """That on which a setting is searched."""
        return self.scales.get(key, "linear")

    def checked(self, key: str, value: Any) -> Any:
        """One value that was given for a setting, as `encode` takes it."""
        if key in self.meanings:
            return self._label(key, value)
        if isinstance(value, dict) and key in self.words:
            raise _unlisted(key, value)
        if isinstance(value, list | dict):
            raise InputError(f"{key} = {quote(value)} must be one value.")
        return getattr(self.learner.parse("learner", {key: value}), key)[0]

    def _label(self, key: str, value: Any) -> Any:
        said = labels([value])[0]
        for same in (lambda x: x, lambda x: str(x).casefold()):  # A CSV's cells lose their case.
            if len(found := [word for word in self.words[key] if same(word) == same(said)]) == 1:
                return found[0]
        for word, meaning in self.meanings[key].items():
            if meaning == value:
                return word
        raise _unlisted(key, value)

    def _term(self, key: str, name: str) -> int:
        if name not in self.terms:
            raise InputError(
                f"reward.{key}: unknown term {quote(name)}. {suggest(name, self.terms)}"
            )
        return self.terms.index(name)

    def _groups(self, ties: list[list[str]]) -> list[list[int]]:
        groups = [{term} for term in range(len(self.terms))]
        for names in filter(None, ties):
            tied = {self._term("tie", name) for name in names}
            joined = set().union(*(group for group in groups if group & tied))
            groups = [group for group in groups if not group & tied] + [joined]
        return sorted(map(sorted, groups))

    def _by_group(self, key: str, given: list[float] | dict[str, list[float]]) -> list[list[float]]:
        if isinstance(given, list):
            return [given] * len(self.groups)
        by_term = {self._term(key, name): values for name, values in given.items()}
        found = []
        for group in self.groups:
            names = " and ".join(self.terms[term] for term in group)
            lists = [by_term[term] for term in group if term in by_term]
            if not lists:
                raise InputError(
                    f"reward.{key} has no entry for {names}. "
                    f"Give one for each term: {', '.join(self.terms)}."
                )
            if any(set(values) != set(lists[0]) for values in lists):
                raise InputError(
                    f"reward.{key} differs for {names}, which are tied. Make it equal."
                )
            found.append(lists[0])
        return found

    def rewards(self, by_group: Sequence[ArrayLike]) -> Floats:
        """Rewards [reward, term], from an array of values for each group."""
        rewards = np.empty((np.size(by_group[0]) if len(by_group) else 1, len(self.terms)))
        for group, values in zip(self.groups, by_group, strict=True):
            rewards[:, group] = np.reshape(values, (-1, 1))
        return rewards

    def allows(self, rewards: Floats) -> NDArray[np.bool_]:
        """Which rewards meet `reward.order`."""
        return meet(self.order, rewards)

    def numbered(self, most: int = MAX_GRID) -> Grid:
        """Its grid, which may have at most so many candidates."""
        mend = "List fewer reward.values or learner settings, or join terms with reward.tie."
        refuse_past(most, self.size, "The candidates in the grid", mend)
        settings = self.with_settings(np.zeros((1, len(self.terms))))
        return Grid(self.groups, self.values, settings, self.order)

    def grid(self) -> Floats:
        """Every candidate of the grid. The last term, and then the last setting, varies fastest."""
        grid = self.numbered()
        candidates = np.empty((grid.size, len(self.columns)))  # Unused rows take no memory.
        count = 0
        for start in range(0, grid.size, _CHUNK):
            chunk = grid.candidates(np.arange(start, min(start + _CHUNK, grid.size)))
            chunk = chunk[grid.allows(chunk)]
            candidates[count : count + len(chunk)] = chunk
            count += len(chunk)
        if not count:
            raise InputError("No reward in reward.values meets reward.order. Loosen either one.")
        return candidates[:count]

    def with_settings(self, rewards: Floats, fixed: Mapping[str, Sequence[Any]] = {}) -> Floats:
        """Each reward with each combination of settings, but for those `fixed` reward by reward."""
        free = [key for key in self.choices if key not in fixed]
        rows = np.zeros(
            (len(rewards), *(len(self.choices[key]) for key in free), len(self.columns))
        )
        for term in range(len(self.terms)):
            rows[..., term].T[:] = rewards[:, term]
        for key, values in {**self.choices, **fixed}.items():
            column = rows[..., self.columns.index(key)]
            axis = 1 + free.index(key) if key in free else 0
            np.moveaxis(column, axis, -1)[:] = self.encode(key, values)
        return rows.reshape(-1, len(self.columns))

    def changed(self, candidates: Floats, values: Mapping[str, float]) -> Floats:
        """A copy with other numbers in the named columns, of those that there are."""
        candidates = candidates.copy()
        for name in values.keys() & self.columns:
            candidates[..., self.columns.index(name)] = values[name]
        return candidates

    def listing(self, choices: Mapping[str, list[Any]]) -> Self:
        """The same space, with other values of the learner's settings to combine."""
        other = copy.copy(self)
        other.combinations = self._counted(choices, "The controls' learner settings")
        other.choices = dict(choices)
        return other

    def encode(self, key: str, values: Sequence[Any]) -> Sequence[float]:
        return [self.words[key].index(word) for word in values] if key in self.words else values

    def decode(self, candidates: Floats) -> dict[str, NDArray[Any]]:
        """Candidates as named columns."""
        columns = dict(zip(self.columns, candidates.T, strict=True))
        for key, words in self.words.items():
            columns[key] = np.array(words, object)[columns[key].astype(int)]
        for key, values in self.choices.items():
            if type(values[0]) is int:
                columns[key] = columns[key].astype(np.int64)
        return columns

    def describe(self, candidates: Floats) -> list[dict[str, Any]]:
        """Candidates as a summary holds them."""
        columns = {name: column.tolist() for name, column in self.decode(candidates).items()}
        columns |= {
            key: [meanings[x] for x in columns[key]] for key, meanings in self.meanings.items()
        }
        return [
            {
                "reward": {term: columns[term][row] for term in self.terms},
                "learner": {key: columns[key][row] for key in self.choices},
            }
            for row in range(len(candidates))
        ]
