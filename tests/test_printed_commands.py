"""Every command that a report or a message prints is run, where it says, and works."""

import html
import re
import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pytest

import optreward
from optreward import InputError
from optreward.cli.commands import dispatch
from optreward.kinds.registry import resolve
from optreward.spec.writer import as_toml
from tests.ecology.worlds import SMALL_RUN
from tests.support import PUBLISHED, ROOT, SMALL, TERMS

FEW = {"search.lifetimes": 2, "search.confirm": 2, "lifetime.steps": 200}
BRED = {**FEW, "search.generations": 2, "search.population": 4}


@pytest.fixture
def run_command(monkeypatch):
    def run(line):
        monkeypatch.setattr(sys, "argv", shlex.split(line))
        with pytest.raises(SystemExit, match=r"^0$"):
            dispatch()

    return run


@pytest.fixture
def follow(run_command):
    def follow(folder):
        """Run a page's commands. The one under "Run it again" must give the same summary."""
        page = (folder / "report.html").read_text("utf-8")
        found = re.findall(r"<(pre|code)>(optreward .*?)</", page, re.S)
        with chdir(folder):
            for tag, line in found:
                line, again = html.unescape(line), "again"
                if line.startswith("optreward search") and "--set" in line:
                    run_command(f"{line} --out both")
                    assert len(optreward.load("both").candidates) > 1
                elif "--claim" in line:
                    if line.endswith("--claim 2"):  # The others differ only in their numbers.
                        run_command(f"{line} --out alone")
                        claims = optreward.load(".").summary["claims"]
                        assert optreward.load("alone").summary["claims"] == claims[1:2]
                elif tag == "pre":
                    run_command(f"{line} --out {again}")
                    assert optreward.load(again).summary == optreward.load(".").summary
                else:
                    run_command(line if " ." in line else f"{line} .")
        return len(found)

    return follow


RUNS = {
    "search": lambda: optreward.search("hungry-thirsty", settings=SMALL),
    "evaluate": lambda: optreward.evaluate(
        "hungry-thirsty",
        [PUBLISHED, {"name": "=a, b", **dict.fromkeys(TERMS, 1.125)}],
        settings=FEW,
    ),
    "no episodes": lambda: optreward.evaluate("office", settings={**FEW, "lifetime.episode": None}),
    "structure": lambda: optreward.search(
        "office", settings={**BRED, "search.method": "structure"}
    ),
    "a machine": lambda: optreward.evaluate(
        "office", settings={**FEW, "domain.tasks": optreward.Machine([(0, 1, "f", 1)], 0, [1])}
    ),
    "a shift": lambda: optreward.search(ROOT / "searches/maze.toml", settings=FEW),
    "evolve": lambda: optreward.evolve(settings=SMALL_RUN),
    "analyse": lambda: optreward.analyse(optreward.evolve(settings=SMALL_RUN), descent="0:5"),
}


@pytest.mark.parametrize("kind", RUNS)
def test_those_of_a_report(kind, follow):
    assert follow(RUNS[kind]().folder)


@pytest.mark.parametrize("paper", ["sorg-2010", "singh-2009"])
def test_those_of_a_papers_pages(paper, follow):
    run = optreward.reproduce(paper, settings={**FEW, "lifetime.steps": 100})
    pages = sorted(run.folder.rglob("report.html"))
    assert len(pages) > 3
    assert all(follow(page.parent) for page in pages)


def test_a_run_that_no_command_can_repeat_says_so(follow):
    run = optreward.evaluate("hungry-thirsty", settings={**FEW, "fitness.history": len})
    assert follow(run.folder) == 1  # Only replay.
    assert "given in Python for fitness.history" in (run.folder / "report.html").read_text("utf-8")


def test_the_flag_that_a_refusal_names(run_command):
    settings = {**BRED, "search.method": "structure", "domain.tasks": "coffee"}
    optreward.search("office", settings=settings, out=(out := "it's [best]"))
    other = {**FEW, "domain.tasks": "patrol"}
    with pytest.raises(InputError, match="other machines") as refusal:
        optreward.evaluate("office", optreward.load(out), settings=other)
    flag = str(refusal.value).partition("Add ")[2]
    run_command(
        f"optreward evaluate office --set domain.tasks=coffee --from {shlex.quote(out)} {flag}"
    )


@pytest.mark.parametrize("moved", ["project", "project/runs/one"])
@pytest.mark.parametrize("name", ["errand", "key-and-door", "never-starve"])
def test_a_run_is_repeated_after_its_project_or_it_alone_has_moved(name, moved, follow):
    for folder in ("searches", "domains"):
        shutil.copytree(ROOT / folder, f"project/{folder}")
    optreward.search(f"project/searches/{name}.toml", settings=FEW, out="project/runs/one")
    assert str(Path.cwd()) not in Path("project/runs/one/spec.toml").read_text("utf-8")
    Path(moved).rename("elsewhere")
    run = optreward.load(Path("project/runs/one".replace(moved, "elsewhere")))
    assert follow(run.folder)
    assert len(optreward.history(run)) == 200


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        ("office", {"lifetime.episode": None}),
        ("office", {"lifetime.episode": "None"}),
        ("ecology", {"search.budget": None}),
        ({"domain": {"name": "gymnasium:FrozenLake-v1"}}, {"lifetime.episode": None}),
        ({"domain": {"name": "gymnasium:FrozenLake-v1"}}, {"domain.options.success_rate": 1.0}),
    ],
)
def test_a_written_spec_reads_back_as_the_same(source, settings):
    spec = resolve(source, settings).spec
    Path("written.toml").write_text(as_toml(spec, ["a"]))
    assert repr(resolve("written.toml").spec.resolved()) == repr(spec.resolved())
    assert resolve("written.toml", {"search.budget": 7}).search.budget == 7
