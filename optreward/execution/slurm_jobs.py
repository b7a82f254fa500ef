"""One SLURM job for each training, sent with submitit. The nodes must share the run's disk.

A job is known by its folder (`runs/jobs.py`), in which its script lies. So a driver that was killed
finds it again, and had nothing to note between submitting it and that.
"""

import logging
import os
import shutil
import subprocess
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, pickle_load

from optreward.core.errors import InputError, RunError
from optreward.core.hashes import short_hash
from optreward.execution.slurm_job import run_job
from optreward.problems.interface import Job, Needs, Reply, Runner
from optreward.processes.outputs import last_lines
from optreward.runs import jobs

USUAL_JOBS = 64  # at a time, unless `--workers` says how many cores they may have
LOOKS = 1.0, 30.0  # the fewest and most seconds between questions to SLURM
SHOWING = 60.0  # seconds that a job's result may take to show on a shared disk
PATIENCE = 120  # seconds for SLURM to answer

OWN_FAULT = {
    "TIMEOUT": "it ran past the time limit of its SLURM job",
    "OUT_OF_MEMORY": "it ran out of the memory of its SLURM job",
}
NO_FAULT = ("PREEMPTED", "NODE_FAIL")
ENDED = (*OWN_FAULT, *NO_FAULT, "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED")
GONE = "no longer listed"


def name_of(run: Path) -> str:
    """That of a run's jobs, unless the spec gives one."""
    return f"optreward-{short_hash(os.fsencode(run.resolve()))[:8]}"


def _listed() -> dict[Path, tuple[str, str]] | None:
    """By folder, the id and the state of this user's latest jobs. None if SLURM does not answer."""
    words = ["squeue", f"--user={os.getuid()}", "--all", "--states=all", "--noheader"]
    unfiltered = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    try:
        done = subprocess.run(
            [*words, "--sort=i", "--format=%i|%T|%o"],
            env=unfiltered,
            capture_output=True,
            check=True,
            timeout=PATIENCE,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    rows = (line.split("|", 2) for line in os.fsdecode(done.stdout).splitlines())
    return {Path(row[2]).parent: (row[0], row[1]) for row in rows if len(row) == 3}


def cancel(folders: Iterable[Path]) -> None:
    """End these jobs, and remove their folders."""
    resolved = [folder.resolve() for folder in folders]
    listed = _listed() if resolved else {}
    if listed is None:
        logging.getLogger(__name__).warning(
            "SLURM does not answer, so the jobs in %s may go on.", resolved[0].parent
        )
        return
    going = [
        listed[each][0] for each in resolved if each in listed and listed[each][1] not in ENDED
    ]
    if going:
        subprocess.run(["scancel", *going], capture_output=True, check=False)
    for folder in resolved:
        jobs.remove(folder)


@dataclass
class _Sent:
    problem: Runner
    job: Job
    ticket: Any
    since: float = field(default_factory=time.monotonic)
    is_submitted: bool = True
    ended_at: float | None = None


class SlurmJobs:
    def __init__(self, most: int | None, needs: Needs) -> None:
        if not all(map(shutil.which, ("sbatch", "squeue", "srun"))):
            raise InputError(
                "[trainer.slurm] needs SLURM's commands, and sbatch is not here. Run this on a "
                "node of the cluster, or add --set trainer.slurm=none to train on this machine."
            )
        self._needs = needs
        self.workers = max(1, most // needs.cores) if most else USUAL_JOBS
        self.room = self.workers
        self._sent: dict[Path, _Sent] = {}
        self._next_look = 0.0

    def submit(self, problem: Runner, unit: Job, steps: int, ticket: Any) -> None:
        folder = jobs.folder_of(unit.folder).resolve()
        self._sent[folder] = sent = _Sent(problem, unit, ticket)
        if not jobs.is_ours(folder):
            sent.is_submitted = False
            self._submit(folder, sent)

    def _submit(self, folder: Path, sent: _Sent) -> None:
        """A refusal stops the run only if no other job is going, since queues have limits."""
        jobs.make(sent.job.folder)
        executor = submitit.SlurmExecutor(folder)
        executor.update_parameters(
            job_name=name_of(folder.parents[1]),
            time=None,  # Its own default is five minutes.
            wckey=None,
            use_srun=False,
            stderr_to_stdout=True,
            additional_parameters=_options(self._needs),
        )
        try:
            executor.submit(run_job, sent.problem, sent.job, self._needs)
        except FailedJobError as error:
            jobs.remove(folder)
            if not any(other.is_submitted for other in self._sent.values()):
                said = last_lines(str(error).encode())
                raise RunError(
                    f"SLURM refused a job. See [trainer.slurm].\n{said}", resumes=True
                ) from None
            return
        sent.is_submitted = True
        sent.since = time.monotonic()

    def collect(self, timeout: float) -> list[tuple[Any, Reply]]:
        now = time.monotonic()
        fresh = any(now - sent.since < LOOKS[0] for sent in self._sent.values())
        replies = self._results() if fresh or now >= self._next_look else {}
        if not replies and now >= self._next_look:
            replies = self._endings()
            youngest = min((now - sent.since for sent in self._sent.values()), default=0)
            self._next_look = now + min(max(youngest / 20, LOOKS[0]), LOOKS[1])
        if not replies:
            time.sleep(timeout)
        return [(self._sent.pop(folder).ticket, reply) for folder, reply in replies.items()]

    def _results(self) -> dict[Path, Reply]:
        replies: dict[Path, Reply] = {}
        for folder in self._sent:
            for path in folder.glob(jobs.RESULTS):
                verdict, result = pickle_load(path)
                if verdict != "success":
                    result = RunError(f"A SLURM job failed.\n{result}", resumes=True)
                if isinstance(result, Exception):
                    if replies:  # They are stored first.
                        return replies
                    jobs.remove(folder)
                    raise result
                replies[folder] = result
        return replies

    def _endings(self) -> dict[Path, Reply]:
        """Those of the jobs that ended with no result."""
        listed = _listed()
        if listed is None:
            return {}
        replies = {}
        for folder, sent in self._sent.items():
            state = listed[folder][1] if folder in listed else GONE
            if not sent.is_submitted or (state != GONE and state not in ENDED):
                sent.ended_at = None
                continue
            sent.ended_at = sent.ended_at or time.monotonic()
            may_yet_show = state in ("COMPLETED", GONE) and any(folder.glob("*.out"))
            if jobs.has_ended(folder) or (
                may_yet_show and time.monotonic() < sent.ended_at + SHOWING
            ):
                continue
            if state in OWN_FAULT:
                replies[folder] = Reply(0, lost=OWN_FAULT[state])
            elif state in NO_FAULT:
                jobs.remove(folder)
                sent.is_submitted = False
            else:
                replies[folder] = Reply(0, interrupted=_cause(state, folder))
        for folder, sent in self._sent.items():
            if not sent.is_submitted:
                self._submit(folder, sent)
                if not sent.is_submitted:
                    break
        return replies

    def drop_pending(self) -> None:
        cancel(self._sent)
        self._sent = {}

    def close(self) -> None:
        """Its jobs go on, and a later attempt takes their results."""
        if going := [folder for folder, sent in self._sent.items() if jobs.is_ours(folder)]:
            name = _options(self._needs).get("job-name", name_of(going[0].parents[1]))
            logging.getLogger(__name__).warning(
                "%d SLURM job(s) go on, and a resume takes their results. To end them: "
                "scancel --me --name=%s",
                len(going),
                name,
            )
        self._sent = {}


def _options(needs: Needs) -> dict[str, Any]:
    """For sbatch. submitit would send a signal before the time limit, which ends a trainer."""
    given: Mapping[str, Any] = needs.slurm or {}
    options: dict[str, Any] = {"signal": "B:CONT@1"}
    if not any(name.startswith("cpus-per-") for name in given):
        options["cpus-per-task"] = needs.cores
    if needs.gpus and not any(name.startswith(("gpus", "gres")) for name in given):
        options["gres"] = f"gpu:{needs.gpus:g}"
    return options | {name: value for name, value in given.items() if value is not False}


def _cause(state: str, folder: Path) -> str:
    printed = b"".join(path.read_bytes() for path in folder.glob("*.out"))
    cause = f"its SLURM job was {state}"
    if not printed:
        return f"{cause}, and left no output (the nodes must share the disk of --out)"
    return f"{cause}, after printing:\n{last_lines(printed)}"
