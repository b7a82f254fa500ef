"""The two sources of dynamics, a simulator and a Gymnasium environment, in one shape."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from optreward.core.errors import InputError, quote
from optreward.formulas.vocabulary import input_names
from optreward.kinds import episodic, learning
from optreward.kinds.domain_names import Named
from optreward.kinds.simulated import catalogue
from optreward.kinds.simulated.settings import Gymnasium
from optreward.planning.limits import USUAL_LIMIT
from optreward.problems.interface import Needs
from optreward.simulators.compiled_simulator import CompiledSimulator
from optreward.simulators.dynamics import Dynamics
from optreward.simulators.interface import OWN, Stepped
from optreward.spec.drafts import Draft
from optreward.usercode import loader, user_functions
from optreward.usercode.dependencies import UserCode

if TYPE_CHECKING:
    from optreward.interop.gymnasium_dynamics import Stepping


@dataclass(frozen=True)
class SteppedDomain:
    domain: Stepped
    dynamics: Dynamics
    terms: Sequence[str]
    events: Sequence[str]
    identity: Mapping[str, Any]
    """What stands for the keys that name code."""
    check: Callable[[int | None], None]
    """Tries it before any work, with episodes of up to so many steps."""
    fitness: Mapping[str, float] = field(default_factory=lambda: {OWN: 1})
    fitness_reward: Mapping[str, float] | None = None
    learner: Mapping[str, Any] = field(default_factory=dict)
    """The usual settings."""
    needs: Needs | None = None
    function: user_functions.Function | None = None
    neighbours: loader.Neighbours | None = None
    variables: Sequence[str] = ()
    code: Callable[[], UserCode] | None = None

    def inputs(self) -> dict[str, Sequence[str | int]]:
        """What formulas may read, each with the path to it in a row."""
        state: Any = self.dynamics.row["state"]
        seen = self.dynamics.spaces.names
        fields = [n for n in state["now"].names if not state["now"][n].shape] if state.names else []
        groups = {"term": self.terms, "event": self.events, "variable": self.variables}
        paths: list[Sequence[str | int]] = [
            *(("amounts", at) for at in range(len(self.terms) + len(self.events))),
            *(("state", "variables", at) for at in range(len(self.variables))),
            *(("state", "now", name) for name in fields),
            *(("observation", at) for at in range(len(seen))),
        ]
        names = input_names(groups | {"state": fields, "observation": seen})
        return dict(zip(names, paths, strict=True))


def _tiled(draft: Draft, simulator: Any, program: CompiledSimulator) -> list[str]:
    """The observations that tiles cover in the range that the simulator declares."""
    learner = {**simulator.defaults.get("learner", {}), **draft.given["learner"]}
    if learner.get("name") != "tile-q":
        return []
    return [name for name in program.spaces.names if name not in simulator.ranges]


def of_simulator(draft: Draft, named: Named) -> SteppedDomain:
    learning.take_defaults(draft, named.title, named.kind.defaults)
    with loader.importable(named.neighbours):
        program = CompiledSimulator(simulator := draft.parse(named.kind, "domain"))
    identity: dict[str, Any] = {}
    code = None
    if simulator.name not in catalogue.built_in():
        code = program.provenance.user_code
        identity = {"domain.name": named.title, "simulator's hash": program.version}
    try_out = functools.partial(program.try_out, tiled=_tiled(draft, simulator, program))
    return SteppedDomain(
        simulator,
        program,
        program.terms,
        program.events,
        identity,
        functools.cache(try_out),
        simulator.fitness,
        simulator.fitness_reward,
        simulator.defaults.get("learner", {}),
        neighbours=named.neighbours,
        variables=program.variables,
        code=code,
    )


def of_gymnasium(draft: Draft) -> SteppedDomain:
    from optreward.interop import gymnasium_dynamics, random_trial  # Gymnasium is slow to import.
    from optreward.interop.gymnasium_dynamics import ENDING
    from optreward.interop.maker import Maker

    given = draft.given
    given["domain"]["terms"] = loader.located(given["domain"].get("terms"), draft.home)
    domain, function = draft.parse(Gymnasium, "domain"), None
    if callable(domain.terms) or loader.source_file(str(domain.terms)):
        function = user_functions.Function("domain.terms", domain.terms)
    elif domain.terms is not None:
        raise InputError(
            f"domain.terms = {quote(domain.terms)} is not allowed: it should name a function, as "
            "in my_file.py:terms, or in Python be one. A list of names goes in domain.term_names."
        )
    maker = Maker(domain.name, domain.options)
    dynamics = gymnasium_dynamics.Stepping(maker, function)
    named = domain.term_names if domain.term_names is not None else _named_terms(draft)
    weights = given["fitness"].get("weights")
    weighted = [name for name in weights if name != ENDING] if isinstance(weights, dict) else []
    trial = random_trial.Trial(dynamics, [*(named or ()), *domain.rare, *weighted])
    if "episode" not in given["lifetime"]:
        given["lifetime"]["episode"] = _time_limit(draft, dynamics)

    if named is None:
        named = [name for name in trial.usual_terms() if name not in learning.RESERVED]
    terms = list(dict.fromkeys([OWN, *named, *domain.rare]))
    counted = [name for name in weighted if name not in terms]
    for name in (*terms, *counted):
        trial.check(name, is_rare=name in domain.rare)
    dynamics.count(terms, counted)
    return SteppedDomain(
        domain.model_copy(update={"term_names": terms[1:]}),
        dynamics,
        dynamics.terms,
        dynamics.events,
        {"domain.name": maker.name, "domain.terms": function and function.identity},
        functools.cache(lambda limit: dynamics.translator.warn()),
        needs=Needs(),
        function=function,
        code=functools.cache(maker.user_code),
    )


def _time_limit(draft: Draft, dynamics: "Stepping") -> int | None:
    """The environment's own, or else one that lets its test episodes end."""
    from optreward.interop import random_trial

    limit = dynamics.maker.limit
    if dynamics.maker.limit_is_sure:
        return limit
    longest = functools.cache(lambda: max(random_trial.episode_lengths(dynamics), default=1))
    if limit and longest() <= limit:
        return limit
    lifetime = draft.given["lifetime"]
    usual = "life" if episodic.has_function(draft) and "tests" not in lifetime else "final"
    if lifetime.get("score", usual) != "final":
        return None
    return episodic.limit_from_table(draft) or USUAL_LIMIT * math.ceil(2 * longest() / USUAL_LIMIT)


def _named_terms(draft: Draft) -> list[str] | None:
    """Those in the tables of [reward], if it has any."""
    reward = draft.given["reward"]
    tables = [reward[key] for key in ("bounds", "values") if isinstance(reward.get(key), dict)]
    named = [name for table in tables for name in table]
    named += [key.split(".", 2)[2] for key in draft.by_term]
    if named and isinstance(reward.get("baseline"), dict):
        named += reward["baseline"]
    return named or None
