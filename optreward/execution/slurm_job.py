"""The inside of a SLURM job that runs one training."""

import itertools
import os
import signal
import threading
import time
from contextlib import closing
from pathlib import Path

from optreward.core.errors import InputError, RunError
from optreward.execution.worker_process import WorkerProcess
from optreward.problems.interface import Job, Needs, Reply, Runner
from optreward.processes import guardian
from optreward.runs import jobs


def run_job(problem: Runner, job: Job, needs: Needs) -> Reply | Exception:
    """A job that is pre-empted must give no result, whatever its trainer makes of the signal."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit ignores it.
    _set_aside_leftovers(job)
    threading.Thread(target=_keep_beating, args=[jobs.folder_of(job.folder)], daemon=True).start()
    # SLURM has chosen its GPUs, and a trainer may use submitit itself.
    environment = {key: value for key, value in os.environ.items() if "SUBMITIT_" not in key}
    with closing(WorkerProcess(needs._replace(gpus=None), environment)) as worker:
        try:
            result: Reply | Exception = worker.run(problem, job, 0)
        except (InputError, RunError) as error:
            result = error
    time.sleep(guardian.GRACE)  # If the trainer was signalled first, this process is next.
    return result


def _keep_beating(folder: Path) -> None:
    while True:
        jobs.beat(folder)
        time.sleep(jobs.BEAT)


def _set_aside_leftovers(job: Job) -> None:
    """A job that starts again must not read what it logged the time before."""
    if job.folder.is_dir() and any(job.folder.iterdir()):
        names = (job.folder.with_name(f"{job.folder.name}-cut-{n}") for n in itertools.count(1))
        job.folder.rename(next(name for name in names if not name.exists()))
    job.folder.mkdir(parents=True, exist_ok=True)
