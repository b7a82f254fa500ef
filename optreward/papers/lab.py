"""The runs behind one paper's claims, each a resumable run in a folder of its own."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from optreward.api.evaluate import evaluate
from optreward.api.search import search
from optreward.core.errors import RunError
from optreward.estimation.estimates import COLUMNS
from optreward.papers.claims import Findings, Length
from optreward.reports import wording
from optreward.runs import StoredRun
from optreward.spec.drafts import Top

SHORTLIST = 64  # of a class of candidates, the best so many are scored again
PILOT = 480  # lifetimes on which a shortlist is scored
CONFIRM = 1200  # lifetimes that end a search, unless a paper sets another number

TABULAR_KEYS = (
    "seed",
    "domain.slip",
    "lifetime.steps",
    "learner.q_init",
    "learner.q_noise",
    "learner.ties",
    "search.lifetimes",
    "search.confirm",
)

Rows = Mapping[str, pd.DataFrame]
"""Classes of candidates, by label."""


class Sizes(NamedTuple):
    """A number of lifetimes, by default and at the published size."""

    quick: int
    full: int


@dataclass
class Lab:
    folder: Path
    settings: Mapping[str, Any]
    """The user's settings, which override the paper's."""
    options: Mapping[str, Any]
    full: bool
    """Whether to work at the published sizes."""
    parts: Sequence[str] = ()
    """The studies to run."""
    runs: list[str] = field(default_factory=list)
    """Those that have been made, which several studies may share."""

    @property
    def seed(self) -> int:
        return Top.parse("", {"seed": self.settings.get("seed", 0)}).seed

    def size(self, sizes: Sizes) -> int:
        return sizes.full if self.full else sizes.quick

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """The same lab with other overrides. Its runs are listed with this one's."""
        return replace(self, settings=settings)

    def lives(self, published: int, exactly: bool = False) -> Length:
        """What a claim about lives of this length needs. They have it, unless the user set one."""
        steps = int(self.settings.get("lifetime.steps", published))
        return Length("lives", steps, published, exactly)

    def trial(
        self, name: str, preset: str, settings: Mapping[str, Any], rewards: Any, number: int
    ) -> StoredRun:
        """Score rewards in order to choose. Each `number`, from 1, has lifetimes of its own."""
        settings = {**settings, **self.settings, "seed": self.seed ^ number}
        return self.run(name, evaluate, preset, rewards, settings=settings)

    def search(self, name: str, preset: str, settings: Mapping[str, Any]) -> StoredRun:
        """Run a search. Its `best` may be a control, so see `candidates` for what it found."""
        settings = {"search.confirm": CONFIRM, **settings, **self.settings}
        return self.run(name, search, preset, settings=settings)

    def evaluate(
        self, name: str, preset: str, settings: Mapping[str, Any], rewards: Any, lifetimes: int
    ) -> StoredRun:
        """Score rewards on lifetimes that nothing was chosen on. A table's labels name them."""
        if isinstance(rewards, pd.DataFrame) and isinstance(rewards.index[0], str):
            rewards = rewards.assign(name=rewards.index)
        each = {"search.lifetimes": self.settings.get("search.confirm", lifetimes)}
        settings = {**settings, **self.settings, **each}
        return self.run(name, evaluate, preset, rewards, settings=settings)

    def choose(
        self, name: str, preset: str, settings: Mapping[str, Any], classes: Rows
    ) -> pd.DataFrame:
        """The best candidate of each class, by label, on lifetimes of another seed.

        Rows without learner settings are tried with each of the spec's.
        """
        alike = defaultdict(list)
        for rows in classes.values():
            alike[tuple(rows)].append(rows)
        tables = [pd.concat(same_columns).drop_duplicates() for same_columns in alike.values()]
        run = self.trial(name, preset, {"search.lifetimes": PILOT, **settings}, tables, 1)
        best = {}
        for label, rows in classes.items():
            scored = run.candidates.merge(rows.drop_duplicates()).dropna(subset="mean")
            if scored.empty:
                raise RunError(f"The learner diverged under every candidate for {label!r}.")
            best[label] = scored.iloc[scored["mean"].argmax()].drop(list(COLUMNS))
        return pd.DataFrame(best).T

    def worlds(self, wanted: int) -> int:
        """How many of a study's worlds are really run."""
        return wanted

    def run(
        self,
        name: str,
        command: Callable[..., StoredRun],
        spec: Any,
        *arguments: Any,
        settings: Mapping[str, Any],
        stands_for: float = 1,
    ) -> StoredRun:
        """Every simulation is made here. Each world that is run `stands_for` so many."""
        if name in self.runs:
            return self.stored(name)
        return command(spec, *arguments, settings=settings, **self.place(name))

    def stored(self, name: str) -> StoredRun:
        return StoredRun(self.folder / name)

    def place(self, name: str) -> dict[str, Any]:
        """Announce a run, and give the arguments that put it in the paper's folder."""
        if name not in self.runs:
            self.runs.append(name)
        if self.options.get("progress"):
            print(f"== {self.folder.name}: {name}", file=sys.stderr)
        return {"out": self.folder / name, **self.options}


class Study(NamedTuple):
    """A part of a paper, which can be run alone."""

    test: Callable[[Lab, Findings], None]
    claims: int
    """How many it adds, so that each has its number whichever studies are run."""


class Paper(NamedTuple):
    citation: str
    background: str
    """The world, and the names that the claims use, for someone who has only the report."""
    method: Callable[[Lab], str]
    unpublished: str
    """The details that the paper leaves out, which may explain a verdict of `differs`."""
    presets: tuple[str, ...]
    studies: Mapping[str, Study]
    keys: tuple[str, ...] = TABULAR_KEYS
    """What `settings` may change. Other keys are what the claims are about."""

    def numbers(self) -> dict[str, range]:
        """Those of each study's claims, from 1."""
        numbers = {}
        first = 1
        for part, study in self.studies.items():
            numbers[part] = range(first, first + study.claims)
            first += study.claims
        return numbers


def contenders(run: StoredRun, shape: str) -> dict[str, pd.DataFrame]:
    """Shortlists of a search's candidates: those of a shape, the others, and both together."""
    lists = {"shaped": shortlist(run, shape), "unshaped": shortlist(run, f"not ({shape})")}
    return {"best": pd.concat(lists.values()), **lists}


def shortlist(run: StoredRun, condition: str = "n > 0") -> pd.DataFrame:
    """The best of a search's candidates that meet a pandas query, without their scores."""
    best = run.candidates.query(condition).sort_values("rank")
    return best.head(SHORTLIST).drop(columns=["rank", *COLUMNS])


def as_words(candidate: "pd.Series[Any]", terms: list[str], settings: Iterable[str] = ()) -> str:
    """A candidate's reward, and those of its settings that are named."""
    values = ", ".join(wording.value(candidate[term]) for term in terms)
    learner = ", ".join(f"{key} {wording.value(candidate[key])}" for key in settings)
    return f"({values}) at {learner}" if learner else f"({values})"
