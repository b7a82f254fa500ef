"""A run's report: one HTML file with no scripts and nothing to fetch."""

import functools
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from optreward.core.cache import cache_root
from optreward.reports import svg, wording
from optreward.reports.faults import drawing
from optreward.reports.glossary import explained
from optreward.reports.links import NO_LINKS, WINNERS_REPLAY, Link, href_of, links_of
from optreward.reports.views import view_of
from optreward.runs import StoredRun
from optreward.runs.files import hashed, write_whole, writing

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _legible(value: Any) -> Any:
    """A value without the characters that no XML file can hold, which users' names may have."""
    if isinstance(value, str) and _NOT_XML.search(value):
        return type(value)(_NOT_XML.sub("\N{REPLACEMENT CHARACTER}", value))
    return value


class _TemplateCache(jinja2.BytecodeCache):
    """Keeps compiled templates, since compiling a page's takes a tenth of a tiny run."""

    def _files(self) -> jinja2.FileSystemBytecodeCache:
        folder = Path(cache_root(), "templates")
        folder.mkdir(parents=True, exist_ok=True)
        return jinja2.FileSystemBytecodeCache(str(folder), f"{_cache_version()}-%s")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):  # A damaged cache fails in as many ways as unpickling can.
            self._files().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            self._files().dump_bytecode(bucket)


@functools.cache
def _cache_version() -> str:
    """Jinja checks a template's source itself, but not the options that this file gives it."""
    return f"{hashed(Path(__file__).read_bytes())}-{jinja2.__version__}"


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("optreward.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_legible,
    trim_blocks=True,
    lstrip_blocks=True,
    bytecode_cache=_TemplateCache(),
    auto_reload=False,
)
TEMPLATES.globals |= {"wording": wording, "geometry": svg.geometry, "points": svg.points}
TEMPLATES.globals["WINNERS_REPLAY"] = WINNERS_REPLAY


def write_report(run: StoredRun, synced: bool = True) -> Path:
    """Write report.html from a run's stored tables."""
    view = view_of(run)
    page = TEMPLATES.get_template(view.template).render(
        record=run.record,
        summary=run.summary if run.finished else None,
        lead=view.lead(run),
        verdicts=view.verdicts(run),
        picture=view.picture(run),
        about=view.about(run),
        meanings=view.meanings(run),
        links=links_of(run.folder),
        **view.content(run),
    )
    path = run.folder / "report.html"
    with writing(path):
        write_whole(path, explained(page), synced)
    return path


def try_report(run: StoredRun) -> None:
    """Write the report that ends a run. After a fault there is none, not an earlier attempt's."""
    with drawing(f"The report of {run.folder}"):
        try:
            write_report(run)
        except BaseException:
            (run.folder / "report.html").unlink(missing_ok=True)
            raise


def renew_links(folder: Path) -> None:
    """Bring the top of a run's report up to date, which is far quicker than writing it again."""
    with drawing(f"The links in the report of {folder}"), suppress(OSError):
        path = folder / "report.html"
        page = path.read_text(encoding="utf-8")
        links = TEMPLATES.get_template("links.html").render(links=links_of(folder.absolute()))
        write_whole(path, re.sub("<nav>.*?</nav>", lambda _: links, page, count=1, flags=re.S))


def headline(run: StoredRun) -> str:
    """What a notebook shows of a run."""
    view = view_of(run)
    tables, _ = view.brief(run)
    return TEMPLATES.get_template("headline.html").render(
        run=run, lead=view.lead(run) + view.verdicts(run), about=view.about(run), tables=tables[:1]
    )


def replay_page(
    template: str, folder: Path, record: Mapping[str, Any], path: Path, **values: Any
) -> str:
    """The text of a replay that is to be saved at `path`, with a link back to the run's report."""
    back = Link(href_of(folder / "report.html", path.parent), "The run's report")
    links = NO_LINKS | {"up": back}
    page = TEMPLATES.get_template(template).render(record=record, links=links, **values)
    body, script, rest = page.partition("<script")
    return explained(body) + script + rest
