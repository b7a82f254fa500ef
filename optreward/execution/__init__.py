"""Executors run units of work and know nothing of what the units mean.

Every worker process imports this package, so each executor is imported only when it is asked for.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from optreward.core.errors import InputError
from optreward.execution.interface import Executor
from optreward.execution.quota import usable_cores
from optreward.problems.interface import Needs

FIXED = "OPTREWARD_FIXED_CLUSTER"
"""The variable by which slurm.sh says that no other sort of node will join."""
CARD_THREADS = 16
"""They mostly wait for the card, on which small units then run side by side."""


@contextmanager
def connected(ray: str | None, workers: int | None) -> Iterator[None]:
    """Keep the Ray that `ray` names open, for several runs to share."""
    with ExitStack() as stack:
        if ray is not None:
            from optreward.execution.ray_connection import connect

            stack.enter_context(connect(ray, int(workers or usable_cores())))
        yield


@contextmanager
def executing(
    ray: str | None, workers: int | None, needs: Needs | None = None, on_cards: bool = False
) -> Iterator[Executor]:
    """On this machine, or on Ray: "local", "auto" or an address, and only then imported.

    Units that have `needs` run in processes of their own, and others on threads.
    """
    if ray is not None and needs and needs.slurm is not None:
        raise InputError(
            "[trainer.slurm] sends each training to SLURM, so --ray has nothing to do. Leave it "
            "out, or add --set trainer.slurm=none."
        )
    with connected(ray, workers), closing(_executor(ray, workers, needs, on_cards)) as executor:
        yield executor


def _executor(
    ray: str | None, workers: int | None, needs: Needs | None, on_cards: bool
) -> Executor:
    if needs and needs.slurm is not None:
        from optreward.execution.slurm_jobs import SlurmJobs

        return SlurmJobs(workers, needs)
    if ray is not None:
        from optreward.execution.ray_processes import RayProcesses
        from optreward.execution.ray_tasks import RayCards, RayTasks

        may_grow = ray != "local" and not os.environ.get(FIXED)
        if needs:
            return RayProcesses(workers, needs, may_grow)
        return RayCards(workers, may_grow) if on_cards else RayTasks(workers, may_grow)
    if needs:
        from optreward.execution.processes import Processes

        return Processes(workers, needs)
    from optreward.execution.threads import Threads

    return Threads(workers or (max(usable_cores(), CARD_THREADS) if on_cards else None))
