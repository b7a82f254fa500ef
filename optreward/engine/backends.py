"""The one place where a back end is chosen."""

from optreward.engine.cpu.networks.backend import NetworkBackend
from optreward.engine.cpu.tables.backend import TableBackend
from optreward.engine.interface import Backend, Setup


def backend_for(setup: Setup) -> Backend:
    if setup.learner.approximates:
        return NetworkBackend(setup)
    return TableBackend(setup)
