"""A log as CSV, in the layouts that other programs read."""

import csv
import io
import math
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from optreward.analysis.alife_logs import PhylogenyLog
from optreward.analysis.csv_layout import BIAS, FACTS, weight_columns
from optreward.analysis.logs import Log
from optreward.core.errors import InputError
from optreward.core.sheets import as_text

ROWS = 1 << 15


def check_predpreygrass(log: Log) -> None:
    """Refuse a log without the weights and the whole steps from 0 that this layout needs."""
    if not isinstance(log, PhylogenyLog):
        return
    lives = log.table(["born", "lifespan"])
    is_whole = pa.types.is_integer(lives["lifespan"].type)
    if not (log.channels and is_whole and pc.min(lives["born"]).as_py() >= 0):
        raise InputError(
            f"{log.source} does not fit PredPreyGrass's layout, which needs a column of weights, "
            "and times that are whole steps from 0. Use --format alife or newick."
        )


def predpreygrass(log: Log) -> Iterator[bytes]:
    """PredPreyGrass's layout, in which a censored lifetime's `death_step` is the last step."""
    gene_names = weight_columns(log.channels)
    if log.genes != log.channels:
        gene_names.append(BIAS)
    yield _header([*FACTS, *gene_names])
    for rows in _batches(log, [*FACTS.values(), *log.genes]):
        columns = {name: rows[name] for name in FACTS.values()}
        columns["died"] = pc.add(rows["born"], rows["lifespan"])
        columns["censored"] = pc.if_else(rows["censored"], "True", "False")
        # As doubles, so that they read back as exactly the same numbers.
        genes = [rows[gene].cast(pa.float64()) for gene in log.genes]
        yield _lines([*columns.values(), *genes], quoting="none")


def alife(log: Log) -> Iterator[bytes]:
    """The ALife data standard's phylogeny, as a tree: its common readers take one parent only.

    So a mate has a column of its own. The living are destroyed at `inf`: a blank counts as dead.
    """
    if isinstance(log, PhylogenyLog):
        yield from _alife_again(log)
        return
    extras = ("mate", "generation", "offspring", "cause", "score")
    others = [name for name in extras if name in log.columns]
    genes = [name for name in log.columns if f"{name}_from_mate" in log.columns]
    yield _header(["id", "ancestor_list", "origin_time", "destruction_time", *others, *genes])
    for rows in _batches(log, ["id", "parent", "born", "died", *others, *genes]):
        parent = rows["parent"].cast(pa.string()).fill_null("none")
        ancestors = pc.binary_join_element_wise("[", parent, "]", "")
        died = rows["died"].cast(pa.float64()).fill_null(math.inf)
        rest = (rows[name] for name in (*others, *genes))
        yield _lines([rows["id"], ancestors, rows["born"], died, *rest], "needed")


def _alife_again(log: PhylogenyLog) -> Iterator[bytes]:
    """A file's own ids and times, with parents before their children."""
    others = ["origin_time", "destruction_time", "mate", "generation", "offspring", *log.genes]
    yield _header(["id", "ancestor_list", *others])
    for rows in _batches(log, ["name", "ancestor_id", *others]):
        ancestors = pc.binary_join_element_wise("[", rows["ancestor_id"].fill_null("none"), "]", "")
        columns = {"id": _as_text(rows["name"]), "ancestor_list": ancestors}
        columns |= {name: rows[name] for name in others} | {"mate": _as_text(rows["mate"])}
        yield _lines(list(columns.values()), "needed")


def _as_text(names: pa.Array) -> pa.Array:
    return pa.array([as_text(name) if name else name for name in names.to_pylist()], pa.string())


def _batches(log: Log, columns: list[str]) -> Iterator[pa.RecordBatch]:
    for piece in log.pieces(columns):
        yield from piece().to_batches(ROWS)


def _header(names: list[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(as_text, names))
    return line.getvalue().encode()


def _lines(columns: list[pa.Array], quoting: str) -> bytes:
    table = pa.table(columns, names=list(map(str, range(len(columns)))))
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, sink, options)
    return bytes(sink.getvalue())
