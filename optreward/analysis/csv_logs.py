"""A CSV file, maybe gzipped, as a log: its header, its blocks of lines, and how it ends."""

import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from optreward.analysis import alife_logs
from optreward.analysis.csv_layout import BIAS, FACTS, WEIGHT, CsvLayout, layout_of
from optreward.analysis.csv_rows import parse
from optreward.analysis.logs import Log, Piece
from optreward.core.errors import InputError, refuse_past
from optreward.core.sheets import TITLE_LINES, Header, check_is_text, find_header, plain_name, rows
from optreward.ecology.settings import STRATEGIES

BLOCK = 1 << 21  # bytes
MAX_LINE = 1 << 20
HEAD = 1 << 16  # The header is within so many bytes.
SHORTER = 3  # A last cell so much shorter than all those above it has been cut.

_EXPORTED = re.compile(rf"({'|'.join(STRATEGIES)})-([0-9]+)\.csv(\.gz)?")


@dataclass
class CsvLog(Log):
    layout: CsvLayout

    def pieces(self, columns: Sequence[str], backwards: bool = False) -> Iterator[Piece]:
        path = self.layout.path
        header_line = self.layout.header.line
        before = 0  # the lines that have been dealt with
        rest = b""
        last_block = b""
        for chunk in _chunks(path, BLOCK, self.cautions):
            text = rest + chunk
            # A last CR may be half of a CRLF.
            cut = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
            # The last line waits, as only the file's last may be cut off.
            cut = _last_line(text[:cut])
            block, rest = text[:cut], text[cut:]
            refuse_past(MAX_LINE, len(rest), f"{path}: the bytes in a line", "Is it a CSV file?")
            while block and before < header_line:
                _, block = re.split(rb"\r\n?|\n", block, maxsplit=1)
                before += 1
            if block:
                yield partial(self._parse, block, before, columns)
                before += _lines(block)
                last_block = block
        lines = rest.splitlines(keepends=True)[max(0, header_line - before) :]
        before = max(before, header_line)
        yield partial(self._ending, b"".join(lines), before, last_block[-HEAD:], columns)

    def _parse(self, block: bytes, before: int, columns: Sequence[str]) -> pa.Table:
        return parse(self.layout, block, before, self.cautions).select(columns)

    def _ending(self, text: bytes, before: int, above: bytes, columns: Sequence[str]) -> pa.Table:
        """The rows of the file's last lines, without the very last if that is cut off."""
        start = _last_line(text)
        line = before + _lines(text[:start]) + 1
        if self._is_cut(text[start:], line, (above + text[:start]).splitlines()[1:]):
            self.cautions.add(f"Its last line, {line}, is cut off, and is skipped.")
            text = text[:start]
        return self._parse(text, before, columns)

    def _is_cut(self, last: bytes, line: int, above: list[bytes]) -> bool:
        """Whether the last line is cut off. A missing line end is no sign, as editors omit it."""
        path = self.layout.path
        separator, _, names = self.layout.header
        texts = [text.decode(errors="replace") for text in (last.strip(), *above)]
        _, cells = next(rows(path, texts[:1], separator, line - 1), (0, []))
        if not any(cells):
            return False
        if len(cells) <= max(self.layout.places.values()):
            return True
        if last.endswith((b"\n", b"\r")) or len(cells) != len(names):
            return False
        try:
            parse(self.layout, last, line - 1, set())
        except InputError:
            return True
        usual = [len(row[-1]) for _, row in rows(path, texts[1:], separator) if any(row[-1:])]
        return len(cells[-1]) + SHORTER <= min(usual, default=0)


def _last_line(text: bytes) -> int:
    """Where the last line that is not empty starts."""
    end = len(text)
    while end and text[end - 1] in b"\r\n" and len(text) - end < HEAD:
        end -= 1
    start = text.rfind(b"\n", 0, end) + 1
    return max(start, text.rfind(b"\r", start, end) + 1)


def _lines(block: bytes) -> int:
    ends = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    if b"\r" in block:
        ends += block.count(b"\r") - block.count(b"\r\n")
    return ends


def _chunks(path: Path, size: int, cautions: set[str]) -> Iterator[bytes]:
    held = bytearray()
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while chunk := file.read1(size - len(held)):  # `read` loses what precedes a cut.
                held += chunk
                if len(held) == size:
                    yield bytes(held)
                    held.clear()
    except EOFError:
        cautions.add("It ends early. What it holds is used.")
    except (OSError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from None
    yield bytes(held)


def _head(path: Path) -> tuple[str, Header | None]:
    with closing(_chunks(path, HEAD, set())) as chunks:  # type: ignore[type-var]
        text = io.TextIOWrapper(io.BytesIO(next(chunks)), "utf-8-sig", "replace").read()
    return text, find_header(path, text, [*FACTS, BIAS, f"{WEIGHT}0", *alife_logs.STANDARD])


def looks_like_a_log(path: Path) -> bool:
    """Tells a log, even a faulty one, from the other CSV files in a folder."""
    text, header = _head(path)
    names = set(map(plain_name, header.names if header else ()))
    signs = len(names & FACTS.keys())
    if any(name.startswith(WEIGHT) for name in names):
        signs += 1
    miscoded = "\0" in text and WEIGHT in text.replace("\0", "")
    return signs >= 4 or miscoded or alife_logs.is_phylogeny(header)


def of_file(path: Path) -> Log:
    log = _log_in(path)
    if named := _EXPORTED.fullmatch(path.name):  # `export` names a file by its world.
        log.treatment = named[1]
        log.start = (path.parent.resolve(), named[2])
    return log


def _decimal_mark(layout: CsvLayout, head: str) -> str:
    """A point or a comma, going by the weights in the first lines of a file."""
    separator, header_line, _ = layout.header
    places = [layout.places[channel] for channel in layout.channels]
    body = itertools.islice(io.StringIO(head), header_line, None)
    weights = "".join(
        cells[place]
        for _, cells in rows(layout.path, body, separator, header_line)
        for place in places
        if place < len(cells)
    )
    commas, points = weights.count(","), weights.count(".")
    return "," if commas > points or (not points and separator == ";") else "."


def _log_in(path: Path) -> Log:
    text, header = _head(path)
    if header is None:
        check_is_text(path)
        raise InputError(
            f"{path} has no header in its first {TITLE_LINES} lines. A lineage log is CSV in "
            f"UTF-8, with the columns {', '.join(FACTS)}, {WEIGHT}0 to {WEIGHT}6 and {BIAS}; or "
            "in the ALife format, with id and ancestor_list."
        )
    if alife_logs.is_phylogeny(header):
        return alife_logs.of_file(path, header)
    layout = layout_of(path, header)
    layout = layout._replace(decimal=_decimal_mark(layout, text))
    log = CsvLog(
        source=str(path),
        strategy=None,
        replicate=0,
        channels=layout.channels,
        columns=list(layout.places),
        steps=None,
        layout=layout,
    )
    if layout.assumed:
        log.cautions.add(
            f"The weights are only numbered, so their names are assumed: those of optreward's own "
            f"ecology ({', '.join(layout.channels)}). In another simulator they may mean other "
            f"things. To name them yourself, rename the columns, as in {WEIGHT}energy."
        )
    return log
