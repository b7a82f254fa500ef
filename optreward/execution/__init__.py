"""Executors run units of work and know nothing of what the units mean."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from optreward.execution.interface import Executor
from optreward.execution.threads import Threads, usable_cores


@contextmanager
def connected(ray: str | None, workers: int | None) -> Iterator[None]:
    """Keep the Ray that `ray` names open, for several runs to share."""
    with ExitStack() as stack:
        if ray is not None:
            from optreward.execution.ray_connection import connect

            stack.enter_context(connect(ray, int(workers or usable_cores())))
        yield


@contextmanager
def executing(ray: str | None, workers: int | None) -> Iterator[Executor]:
    """Threads, or Ray: "local", "auto" or an address. Ray is imported only if it is asked for."""
    with connected(ray, workers):
        if ray is None:
            executor: Executor = Threads(workers)
        else:
            from optreward.execution.ray_tasks import RayTasks

            executor = RayTasks(workers)
        with closing(executor):
            yield executor
