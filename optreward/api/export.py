"""`export`: a run's tables, figures or lineage, in formats that other programs read."""

import logging
from collections.abc import Callable, Iterable, Iterator
from gzip import compress
from pathlib import Path
from typing import NamedTuple

from optreward.analysis import formats as layouts
from optreward.analysis import trees
from optreward.analysis.finding import Replicates, Strategies, find, selection
from optreward.analysis.lineage import NO_LINEAGE
from optreward.analysis.logs import Log
from optreward.core.errors import InputError, quote, suggest
from optreward.reports import exports
from optreward.runs import Run
from optreward.runs.files import refuse_to_replace, whole, writing
from optreward.runs.run import holds_runs, read_record

OF_THE_REPORT = {"csv": exports.as_csv, "latex": exports.as_latex, "svg": exports.as_svg}
PICTURES = "pdf", "png"


def _with_survivors(logs: list[Log]) -> list[Log]:
    lasting = [log for log in logs if not log.died_out]
    if not lasting:
        raise InputError("Every one of these worlds died out, so there is no tree of survivors.")
    if extinct := len(logs) - len(lasting):
        logging.getLogger(__name__).warning("%d world(s) died out, and so have no tree.", extinct)
    return lasting


def _tree(log: Log) -> Iterator[bytes]:
    yield b"".join(trees.newick(trees.pruned(log)))


class _Format(NamedTuple):
    suffix: str
    write: Callable[[Log], Iterator[bytes]]
    kept: Callable[[list[Log]], list[Log]] = list
    """Those of some logs that get a file."""


OF_THE_LINEAGE = {
    "predpreygrass": _Format("csv", layouts.predpreygrass),
    "alife": _Format("csv", layouts.alife),
    "newick": _Format("nwk", _tree, _with_survivors),
}


def export(
    run: Run | str | Path,
    formats: str | Iterable[str] | None = None,
    *,
    strategy: Strategies = None,
    replicate: Replicates = None,
    gzip: bool = False,
    out: str | Path | None = None,
    force: bool = False,
) -> list[Path]:
    """Write files, and return their paths.

    Args:
        formats: "csv" or "latex" for the report's tables, and "svg" for its figures; by default
            these three. "pdf" or "png" for the figures too, which needs matplotlib. "predpreygrass"
            or "alife" for the lineage, as a CSV file for each log. "newick" for the family
            tree of each log's survivors.
        strategy, replicate: write only such worlds' lineage.
        gzip: compress the lineage.
        out: a folder. By default the run's `export`, in which files are replaced.
        force: replace files in `out`.
    """
    given = [formats] if isinstance(formats, str) else formats or OF_THE_REPORT
    names = dict.fromkeys(name.strip().lower() for each in given for name in each.split(","))
    for name in names:
        if name not in (known := [*OF_THE_REPORT, *PICTURES, *OF_THE_LINEAGE]):
            raise InputError(f"Unknown --format {quote(name)}. {suggest(name, known)}")
    if (gzip or selection(strategy) or selection(replicate)) and not names.keys() & OF_THE_LINEAGE:
        raise InputError(
            "--strategy, --replicate and --gzip apply to the lineage. Add --format predpreygrass, "
            "alife or newick."
        )
    folder = run.folder if isinstance(run, Run) else Path(run).expanduser()
    record = read_record(folder)
    files: dict[str, Iterable[bytes]] = {}
    for name in names:
        if name in OF_THE_REPORT:
            texts = OF_THE_REPORT[name](Run(folder))
            files |= {file: [text.encode(errors="replace")] for file, text in texts.items()}
        elif name in PICTURES:
            from optreward.reports import plots

            files |= {file: [content] for file, content in plots.files(Run(folder), name).items()}
        elif holds_runs(record):
            runs = sorted(str(path.parent) for path in folder.glob("**/lineage"))
            raise InputError(f"{folder} holds several runs. Those with a lineage: {runs}.")
        elif not (logs := find(folder, strategy, replicate).logs):
            raise InputError(NO_LINEAGE)
        else:
            suffix, write, kept = OF_THE_LINEAGE[name]
            for log in kept(logs):
                stem = f"{log.strategy}-{log.replicate}" if log.strategy else "search"
                lines = write(log)
                files[f"{name}/{stem}.{suffix}{'.gz' * gzip}"] = _zipped(lines) if gzip else lines

    home = folder / "export" if out is None else Path(out).expanduser()
    paths = {home / name: content for name, content in files.items()}
    refuse_to_replace(paths, force or out is None)
    for path, content in paths.items():
        with writing(path), whole(path) as file:
            file.writelines(content)
    return list(paths)


def _zipped(blocks: Iterable[bytes]) -> Iterator[bytes]:
    return (compress(block, compresslevel=3, mtime=0) for block in blocks)
