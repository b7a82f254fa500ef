"""A spec made ready to run: its tables, its problem, and the folder and workers that serve it."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from optreward.api.driver import Driver
from optreward.api.showing import as_toml
from optreward.api.spec import Spec, dotted
from optreward.api.stored import report
from optreward.core.errors import InputError, quote, refuse_past
from optreward.domains import catalogue
from optreward.domains.ceiling import ceiling
from optreward.domains.enumeration import enumerate_domain
from optreward.execution import executing
from optreward.execution.progress import Meter
from optreward.learners.problem import TabularProblem
from optreward.rewards.baselines import fitness_based
from optreward.runs import Run
from optreward.runs.folder import Folder, check, claim
from optreward.runs.parts import Parts

MAX_THREADS = 4096
MAX_CORES = 1_000_000
MAX_STEPS = 10**16  # a year on 1,000 cores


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


class Study:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.tables = enumerate_domain(spec.domain, spec.reward.paid_on == "departure")
        self.problem = TabularProblem.of(
            self.tables, spec.lifetime, type(spec.learner), spec.top.seed
        )
        self.fitness_based = fitness_based(spec.domain.fitness_reward, spec.domain.terms)
        self.allowance = spec.search.budget and spec.search.budget // self.problem.steps
        """The lifetimes that the budget pays for."""
        self.environments = dict(zip(self.tables.environments, self.tables.names, strict=True))

    def affords(self, driver: Driver, lifetimes: int) -> bool:
        return self.allowance is None or driver.lifetimes + lifetimes <= self.allowance

    def check_budget(self, lifetimes: int) -> None:
        """Refuse to start on more lifetimes than the budget pays for."""
        budget, steps = self.spec.search.budget, lifetimes * self.spec.lifetime.simulated
        mend = "Score fewer candidates, or fewer or shorter lifetimes"
        refuse_past(MAX_STEPS, steps, "The steps of this run", f"{mend}.")
        if budget is None:
            return
        if self.spec.lifetime.tested and self.tables.ends_early:
            raise InputError(
                "search.budget cannot be kept when test episodes follow episodes that end "
                "early, since their number is not known. Remove it, or use lifetime.score = 'life'."
            )
        refuse_past(budget, steps, "The steps of this run", f"{mend}, or raise search.budget.")

    @contextmanager
    def running(
        self, command: str, lifetimes: int, options: Options, identity: Mapping[str, str] = {}
    ) -> Iterator[tuple[Folder, Driver]]:
        """Claim the folder and start the workers, for a run of about so many lifetimes."""
        self.check_budget(lifetimes)
        self._warn_of_idle_parts()
        record = {
            "command": command,
            "title": self.spec.title,
            "spec": self.spec.resolved(),
            "identity": {**self._identity(), **identity},
            "terms": list(self.spec.domain.terms),
            "environments": [
                {"number": number, "name": name, "weight": weight}
                for (number, name), weight in zip(
                    self.environments.items(), self.tables.weights.tolist(), strict=True
                )
            ],
        }
        with ExitStack() as stack:
            check(options.out, record)
            executor = stack.enter_context(executing(options.ray, options.workers))
            folder = stack.enter_context(claim(options.out, record))
            folder.write("spec.toml", as_toml(self.spec))
            parts = Parts(folder.path / "parts")
            stack.callback(parts.flush)
            planned = lifetimes * self.spec.lifetime.simulated
            meter = stack.enter_context(Meter(self.spec.title, planned, options.progress))
            stack.callback(
                lambda: folder.attempt.update(workers=executor.workers, simulated=meter.simulated)
            )
            yield folder, Driver(self.problem, executor, parts, meter)

    def _warn_of_idle_parts(self) -> None:
        warn, steps = logging.getLogger(__name__).warning, self.spec.lifetime.steps
        for term, amounts in zip(self.spec.space.terms, self.tables.features.T, strict=True):
            if not amounts.any():
                warn("No step pays the term %r, so its value has no effect.", term)
        if (start := self.tables.phases[-1]) >= steps:
            warn("The domain changes at step %d, but a life ends after %d steps.", start, steps)

    def _identity(self) -> dict[str, Any]:
        keys = dotted(self.spec.resolved())
        del keys["search.budget"]
        if file := catalogue.source_file(self.spec.domain.name):
            keys["domain.name"] = f"{file.name}:{type(self.spec.domain).__name__}"
            source = file.read_bytes().replace(b"\r\n", b"\n")
            keys["domain file's hash"] = hashlib.sha256(source).hexdigest()[:16]
        keys["domain tables' hash"] = self.tables.digest()
        return {**keys, "kernel version": self.spec.learner.kernel.version}

    def finish(self, folder: Folder, driver: Driver, summary: Mapping[str, Any]) -> Run:
        """Write the summary, which marks the run as finished, and the report."""
        top = ceiling(self.tables, self.spec.lifetime)
        driver.parts.flush()
        ending = {"ceiling": top.value, "ceiling_reason": top.reason, "steps": driver.steps}
        folder.write_json("summary", {**summary, **ending})
        run = Run(folder.path)
        run.record = folder.record
        report(run)
        return run
