"""Executors run units of work and know nothing of what the units mean.

Every worker process imports this package, so each executor is imported only when it is asked for.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from optreward.execution.interface import Executor
from optreward.execution.quota import usable_cores
from optreward.problems.interface import Needs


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
    ray: str | None, workers: int | None, needs: Needs | None = None
) -> Iterator[Executor]:
    """On this machine, or on Ray: "local", "auto" or an address, and only then imported.

    Units that have `needs` run in processes of their own, and others on threads.
    """
    with connected(ray, workers), closing(_executor(ray, workers, needs)) as executor:
        yield executor


def _executor(ray: str | None, workers: int | None, needs: Needs | None) -> Executor:
    if ray is not None:
        from optreward.execution.ray_processes import RayProcesses
        from optreward.execution.ray_tasks import RayTasks

        return RayProcesses(workers, needs) if needs else RayTasks(workers)
    if needs:
        from optreward.execution.processes import Processes

        return Processes(workers, needs)
    from optreward.execution.threads import Threads

    return Threads(workers)
