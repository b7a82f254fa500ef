"""What every run does first and last: its folder, workers and progress; its summary and report."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from optreward.api import places
from optreward.api.showing import as_toml
from optreward.api.spec import Spec
from optreward.api.stored import report
from optreward.core.errors import InputError, quote
from optreward.execution import executing
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.runs import Run
from optreward.runs.folder import Folder, check, claim

MAX_THREADS = 4096
MAX_CORES = 1_000_000


@dataclass(frozen=True)
class Options:
    """How a run is carried out. None of it changes a result."""

    out: str | Path | None
    workers: int | None
    ray: str | None
    progress: bool

    def __post_init__(self) -> None:
        workers = 1 if self.workers is None else self.workers
        most = MAX_THREADS if self.ray in (None, "local") else MAX_CORES
        if not isinstance(workers, Integral) or not 1 <= workers <= most:
            raise InputError(
                f"--workers {quote(workers)} is past a limit: it must be from 1 to {most:,}."
            )


@contextmanager
def running(
    command: str, spec: Spec, facts: Mapping[str, Any], steps: int, options: Options
) -> Iterator[tuple[Folder, Executor, Meter]]:
    """Claim the folder and start the workers. `facts`, with the identity, go into run.json."""
    record = {"command": command, "title": spec.title, "spec": spec.resolved(), **facts}
    with ExitStack() as stack:
        check(options.out, record)
        executor = stack.enter_context(executing(options.ray, options.workers))
        folder = stack.enter_context(claim(options.out, record))
        paths = getattr(spec.domain, "paths", ())
        files = places.relative(record["spec"], paths, spec.home, folder.path)
        folder.record |= {"relative": files, "python_only": spec.python_only()}
        folder.write_json("run", folder.record)
        folder.write("spec.toml", as_toml(spec, files))
        meter = stack.enter_context(Meter(spec.title, steps, options.progress))
        stack.callback(
            lambda: folder.attempt.update(workers=executor.workers, simulated=meter.simulated)
        )
        yield folder, executor, meter


def finish(folder: Folder, summary: Mapping[str, Any]) -> Run:
    """Write the summary, which marks the run as finished, and the report."""
    folder.write_json("summary", summary)
    run = Run(folder.path)
    run.record = folder.record
    report(run)
    return run
