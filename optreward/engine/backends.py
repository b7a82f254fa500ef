"""The one place where a back end is chosen. Those of a card are imported only if asked for."""

from optreward.core.devices import CUDA
from optreward.engine.cpu.networks.backend import NetworkBackend
from optreward.engine.cpu.tables.backend import TableBackend
from optreward.engine.interface import Backend, Setup
from optreward.engine.worlds.stepped import SteppedWorld
from optreward.simulators.compiled_simulator import CompiledSimulator


def left_to_cpu(setup: Setup) -> str:
    """What a card has no kernel for, as the subject of a sentence. Empty if it has one."""
    if not setup.learner.has_program_on(CUDA):
        return f"The lifetimes of {setup.learner.name}"
    if not setup.learner.approximates:
        return "Delayed rewards" if setup.delayed else ""
    world = setup.world
    if isinstance(world, SteppedWorld) and isinstance(world.dynamics, CompiledSimulator):
        return ""
    return "Networks in a tabular domain, in a Gymnasium environment or with reward machines"


def backend_for(setup: Setup) -> Backend:
    if setup.device != CUDA or left_to_cpu(setup):
        return NetworkBackend(setup) if setup.learner.approximates else TableBackend(setup)
    if setup.learner.approximates:
        from optreward.engine.cuda.networks import CardNetworkBackend

        return CardNetworkBackend(setup)
    from optreward.engine.cuda.tables import CardTableBackend

    return CardTableBackend(setup)
