"""`export`: a run's tables, figures or lineage, in formats that other programs read."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from gzip import compress
from pathlib import Path
from typing import Any, NamedTuple

from optreward.analysis import formats as layouts
from optreward.analysis import trees
from optreward.analysis.alife_logs import PhylogenyLog
from optreward.analysis.ancestry import check_parents
from optreward.analysis.discovery import FoundLogs, Replicates, Strategies, find, selection
from optreward.analysis.lineage import NO_LINEAGE
from optreward.analysis.logs import Log, cautions_of
from optreward.core.errors import InputError, quote, suggest
from optreward.reports import exports, winner_text
from optreward.reports.run import Run
from optreward.runs import StoredRun
from optreward.runs.files import refuse_to_replace, whole, writing
from optreward.runs.records import holds_runs, read_record
from optreward.runs.status import is_finished

OF_THE_REPORT = {"csv": exports.as_csv, "latex": exports.as_latex, "svg": exports.as_svg}
PICTURES = "pdf", "png"
OF_THE_WINNER = {
    "json": ("winner.json", winner_text.as_json, "a search"),
    "arguments": ("winner-command.txt", winner_text.as_command, "a search with trainer.command"),
}
"""The file, what makes its text, and the runs that have one."""

Files = dict[str, Iterable[bytes]]
"""The blocks of each file, by its path within the folder."""


def _with_parents(logs: list[Log]) -> list[Log]:
    for log in logs:
        check_parents(log)
    return logs


def _with_weights(logs: list[Log]) -> list[Log]:
    for log in logs:
        layouts.check_predpreygrass(log)
    return logs


def _with_survivors(logs: list[Log]) -> list[Log]:
    lasting = [log for log in _with_parents(logs) if not _died_out(log)]
    if not lasting:
        raise InputError("Every one of these worlds died out, so there is no tree of survivors.")
    if extinct := len(logs) - len(lasting):
        logging.getLogger(__name__).warning("%d world(s) died out, and so have no tree.", extinct)
    return lasting


def _died_out(log: Log) -> bool:
    if isinstance(log, PhylogenyLog):
        return not log.table(["censored"])["censored"].to_numpy().any()
    return log.died_out


def _tree(log: Log) -> Iterator[bytes]:
    tree = trees.pruned(log)
    if isinstance(log, PhylogenyLog):
        tree = trees.as_in_its_file(tree, log)
    yield b"".join(trees.newick(tree))


class _Format(NamedTuple):
    suffix: str
    write: Callable[[Log], Iterator[bytes]]
    kept: Callable[[list[Log]], list[Log]]
    """Checks some logs, and gives those that get a file."""


OF_THE_LINEAGE = {
    "predpreygrass": _Format("csv", layouts.predpreygrass, _with_weights),
    "alife": _Format("csv", layouts.alife, _with_parents),
    "newick": _Format("nwk", _tree, _with_survivors),
}


def export(
    run: StoredRun | str | Path,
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
        run: a run, or for the formats of the lineage a CSV log or an ALife phylogeny.
        formats: "csv" or "latex" for the report's tables, and "svg" for its figures; by default
            these three, and the next two where they apply. "json" for a search's winner, and
            "arguments" for a trainer's command with that filled in. "pdf" or "png" for the figures
            too, which needs matplotlib. "predpreygrass" or "alife" for the lineage, as a CSV file
            for each log. "newick" for the family tree of each log's survivors.
        strategy, replicate: write only such worlds' lineage.
        gzip: compress the lineage.
        out: a folder. By default the run's `export`, in which files are replaced, or for a file
            `export` beside it.
        force: replace files in `out`.
    """
    names = _format_names(formats)
    of_lineage = [name for name in names if name in OF_THE_LINEAGE]
    if (gzip or selection(strategy) or selection(replicate)) and not of_lineage:
        raise InputError(
            "--strategy, --replicate and --gzip apply to the lineage. Add --format predpreygrass, "
            "alife or newick."
        )
    source = run.folder if isinstance(run, StoredRun) else Path(run).expanduser()
    is_file = source.is_file()
    if is_file and names != of_lineage:
        raise InputError(
            f"{source} is a file, not a run's folder. A lineage file can be written with --format "
            "newick, alife or predpreygrass. For tables and figures, export its analysis."
        )
    record = {} if is_file else read_record(source)
    found = _lineage(source, record, strategy, replicate) if of_lineage else None
    files: Files = {}
    opened = cache(lambda: Run(source))  # Once, so that all files show a going run at one moment.
    for name in names:
        if found and name in OF_THE_LINEAGE:
            files |= _lineage_files(found.logs, name, gzip)
        elif name in OF_THE_WINNER:
            files |= _winner_file(opened(), name, is_asked_for=bool(formats))
        else:
            files |= _report_files(opened(), name)

    usual = (source.parent if is_file else source) / "export"
    home = usual if out is None else Path(out).expanduser()
    paths = {home / name: content for name, content in files.items()}
    if is_file and any(path.exists() and path.samefile(source) for path in paths):
        raise InputError(f"That would replace {source} itself. Choose another --out.")
    refuse_to_replace(paths, force or (out is None and not is_file))
    for path, content in paths.items():
        with writing(path), whole(path) as file:
            file.writelines(content)
    if record and not is_finished(source):
        logging.getLogger(__name__).warning("This run is unfinished, so all this is unconfirmed.")
    if found:
        cautions_of(found.logs, found.cautions)
    return list(paths)


def _format_names(formats: str | Iterable[str] | None) -> list[str]:
    """Each format once. A string may list several, with commas."""
    given = [formats] if isinstance(formats, str) else formats or [*OF_THE_REPORT, *OF_THE_WINNER]
    names = [name.strip().lower() for text in given for name in text.split(",")]
    known = [*OF_THE_REPORT, *PICTURES, *OF_THE_WINNER, *OF_THE_LINEAGE]
    for name in names:
        if name not in known:
            raise InputError(f"Unknown --format {quote(name)}. {suggest(name, known)}")
    return list(dict.fromkeys(names))


def _report_files(run: StoredRun, format_name: str) -> Files:
    if format_name in PICTURES:
        from optreward.reports import plots  # matplotlib is optional.

        return {name: [picture] for name, picture in plots.files(run, format_name).items()}
    texts = OF_THE_REPORT[format_name](run)
    return {name: [text.encode(errors="replace")] for name, text in texts.items()}


def _winner_file(run: StoredRun, format_name: str, is_asked_for: bool) -> Files:
    name, write, whose = OF_THE_WINNER[format_name]
    text = write(run)
    if not run.finished:
        name = name.replace("winner", "unconfirmed-leader")
        whose += " that has a leader"
    if text is None and is_asked_for:
        raise InputError(f"--format {format_name} is for {whose}, which {run.folder} is not.")
    if text is not None and run.finished and not run.summary.get("feasible", True):
        logging.getLogger(__name__).warning("This winner does not keep the run's limits.")
    return {} if text is None else {name: [f"{text}\n".encode(errors="replace")]}


def _lineage_files(logs: list[Log], format_name: str, gzip: bool) -> Files:
    suffix, write, kept = OF_THE_LINEAGE[format_name]
    files: Files = {}
    for log in kept(logs):
        name = f"{format_name}/{_stem(log)}.{suffix}"
        if gzip:
            files[f"{name}.gz"] = _zipped(write(log))
        else:
            files[name] = write(log)
    return files


def _lineage(
    source: Path, record: dict[str, Any], strategy: Strategies, replicate: Replicates
) -> FoundLogs:
    if record and holds_runs(record):
        runs = sorted(str(path.parent) for path in source.glob("**/lineage"))
        raise InputError(f"{source} holds several runs. Those with a lineage: {runs}.")
    if record.get("command") == "analyse":
        raise InputError(
            f"{source} is an analysis, which keeps no lineage. Export the run or the file that it "
            f"read: {record['identity']['paths'][0]!r}."
        )
    found = find(source, strategy, replicate)
    if not found.logs:
        raise InputError(NO_LINEAGE)
    return found


def _stem(log: Log) -> str:
    if log.strategy:
        return f"{log.strategy}-{log.replicate}"
    source = Path(log.source)
    return Path(source.name.removesuffix(".gz")).stem if source.is_file() else "search"


def _zipped(blocks: Iterable[bytes]) -> Iterator[bytes]:
    return (compress(block, compresslevel=3, mtime=0) for block in blocks)
