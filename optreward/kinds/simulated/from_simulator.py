"""A spec's simulator as a stepped domain."""

import functools

from optreward.kinds.domain_names import Named
from optreward.kinds.simulated import catalogue
from optreward.kinds.simulated.stepped_domain import SteppedDomain
from optreward.simulators.compiled_simulator import CompiledSimulator
from optreward.simulators.interface import Simulator
from optreward.spec.drafts import Draft
from optreward.usercode import loader


def of_simulator(draft: Draft, named: Named, labelled: bool = False) -> SteppedDomain:
    with loader.importable(named.neighbours):
        simulator = draft.parse(named.kind, "domain")
        dynamics = CompiledSimulator(simulator, labelled)
    identity = {}
    code = None
    if simulator.name not in catalogue.built_in():
        identity = {"domain.name": named.title, "simulator's hash": dynamics.version}
        code = dynamics.provenance.user_code
    try_out = functools.partial(dynamics.try_out, tiled=_tiled(draft, simulator, dynamics))
    return SteppedDomain(
        domain=simulator,
        dynamics=dynamics,
        terms=dynamics.terms,
        events=dynamics.events,
        identity=identity,
        check=functools.cache(try_out),
        fitness=simulator.fitness,
        fitness_reward=simulator.fitness_reward,
        learner=simulator.defaults.get("learner", {}),
        neighbours=named.neighbours,
        variables=dynamics.variables,
        meanings=simulator.meanings,
        code=code,
    )


def _tiled(draft: Draft, simulator: Simulator, dynamics: CompiledSimulator) -> list[str]:
    """The observations that tiles cover in the range that the simulator declares."""
    learner = {**simulator.defaults.get("learner", {}), **draft.given["learner"]}
    if learner.get("name") != "tile-q":
        return []
    return [name for name in dynamics.spaces.names if name not in simulator.ranges]
