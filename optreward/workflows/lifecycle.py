"""What every run does first and last: its folder, workers and progress; its summary and report."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from optreward.core.devices import CUDA, CardWork, is_simulated
from optreward.core.errors import InputError, quote
from optreward.execution import executing
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.kinds.interface import Experiment
from optreward.kinds.registry import resolve
from optreward.kinds.words import Words
from optreward.reports.pages import try_report
from optreward.reports.run import Run
from optreward.runs import upgrades
from optreward.runs.folder import Folder, check, claim
from optreward.spec import places, trust
from optreward.spec.reader import dotted
from optreward.spec.spec import Spec
from optreward.spec.writer import as_toml
from optreward.usercode.loader import built_in_name, name_of
from optreward.workflows.bulletin import Bulletin
from optreward.workflows.dry_run import Costing, is_dry, stop_if_dry
from optreward.workflows.staleness import refuse_if_stale, tracked

MAX_THREADS = 4096
MAX_CORES = 1_000_000


@dataclass(frozen=True)
class Options:
    """How a run is carried out."""

    out: str | Path | None
    workers: int | None
    ray: str | None
    progress: bool
    finishing: bool = False
    """Whether a search is to choose on what is stored, and no more."""

    def __post_init__(self) -> None:
        workers = 1 if self.workers is None else self.workers
        most = MAX_THREADS if self.ray in (None, "local") else MAX_CORES
        if not isinstance(workers, Integral) or not 1 <= workers <= most:
            raise InputError(
                f"--workers {quote(workers)} is past a limit: it must be from 1 to {most:,}."
            )


def with_device(settings: Mapping[str, Any] | None, device: str | None) -> dict[str, Any]:
    return dotted(settings) | ({} if device is None else {"device": device})


class Going(NamedTuple):
    folder: Folder
    executor: Executor
    meter: Meter
    bulletin: Bulletin


@contextmanager
def running(
    command: str,
    experiment: Experiment,
    facts: Mapping[str, Any],
    steps: int,
    cost: Costing,
    options: Options,
    identity: Mapping[str, Any] = {},
) -> Iterator[Going]:
    """Claim the folder and start the workers. `facts`, and any more `identity`, go in run.json.

    A dry run ends here, with the `cost`.
    """
    spec = experiment.spec
    record = {"command": command, "title": spec.title, "spec": spec.resolved(), **facts}
    words = experiment.words()
    learner = getattr(spec.sections.get("learner"), "description", "")
    record["about"] = experiment.about() | {"words": words, "learner": learner}
    record["identity"] = {**experiment.identity(), **identity, upgrades.KEY: upgrades.RESULTS}
    left_to_cpu = experiment.left_to_cpu() if spec.device == CUDA else ""
    on_cards = spec.device == CUDA and not left_to_cpu
    with ExitStack() as stack:
        record |= experiment.recorded()
        resumed = check(options.out, record)
        refuse_if_stale(resumed, experiment)
        if on_cards:
            experiment.check_card(is_at_hand=options.ray is None and not is_dry())
        stop_if_dry(cost, resumed)
        record |= trust.sealed(record["spec"])
        # A simulated card is in every process, and so is nothing for Ray to share out.
        on_cards &= not is_simulated()
        executor = stack.enter_context(
            executing(options.ray, options.workers, experiment.needs, on_cards)
        )
        folder = stack.enter_context(claim(options.out, record))
        if options.finishing:
            folder.attempt["finishing"] = True
        # Again at the end, since a trainer may write in its own folder.
        stack.callback(lambda: folder.record.update(trust.sealed(record["spec"])))
        _write_spec(folder, experiment, words)
        executor = stack.enter_context(tracked(executor, folder, experiment))
        meter = stack.enter_context(experiment.meter(steps, options.progress))
        meter.wants_card = spec.device == CUDA
        meter.note(CardWork(left_to_cpu=left_to_cpu))

        def note_the_work() -> None:
            folder.attempt.update(workers=executor.workers, simulated=meter.simulated)
            folder.attempt.update(device_steps=meter.on_card)

        stack.callback(note_the_work)
        yield Going(folder, executor, meter, stack.enter_context(Bulletin(folder, meter)))


def _write_spec(folder: Folder, experiment: Experiment, words: Words) -> None:
    """A spec.toml that says the same already is left alone, since a user may have edited it."""
    spec = experiment.spec
    functions = experiment.spec.functions()
    paths = getattr(spec.sections.get("domain"), "paths", ())
    files = places.relative(folder.record["spec"], paths, spec.home, folder.path)
    named = {
        name_of(function): name
        for function in functions.values()
        if (name := built_in_name(function))
    }
    unwritable = [key for key in functions if not built_in_name(functions[key])]
    folder.note(relative=files, python_only=unwritable or _misread(spec))
    with suppress(InputError):
        path = folder.path / "spec.toml"
        if path.is_file() and _as_written(resolve(path).spec) == _as_written(spec):
            return
    folder.write(path.name, as_toml(spec, experiment.space.terms, words, files | named))


def _as_written(spec: Spec) -> dict[str, Any]:
    return {
        key: value for key, value in dotted(spec.resolved()).items() if key not in spec.automatic
    }


def _misread(spec: Spec) -> list[str]:
    """The keys that a file cannot hold, such as a user's setting whose keys are tuples."""
    try:
        if domain := spec.sections.get("domain"):
            domain.model_validate(domain.as_json())
    except ValidationError as error:
        return [".".join(map(str, ["domain", *error.errors()[0]["loc"][:1]]))]
    except ImportError:  # A user's validator, which passed when its neighbours were at hand.
        pass
    return []


def finish(folder: Folder, summary: Mapping[str, Any]) -> Run:
    """Write the summary, which marks the run as finished, and the report."""
    folder.write_json("summary", summary)
    run = Run(folder.path)
    run.record = folder.record
    try_report(run)
    return run
