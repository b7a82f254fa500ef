"""Every command and program in the README and the docs runs, at a very small size."""

import re
import runpy
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from optreward.cli.commands import dispatch
from optreward.core.settings import Settings
from optreward.domains.lifetime import Lifetime
from optreward.ecology.settings import Evolution
from optreward.kinds.registry import resolve
from optreward.searches.interface import Method
from tests.support import ROOT

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
BLOCKS = {
    page: re.findall(r"```(sh|python|\w+ file=\S+)\n(.*?)```", text, re.S)
    for page, text in PAGES.items()
}
STEPS = 60  # of a lifetime


def small_search(kind, section, given):
    small = {"lifetimes": 4, "confirm": 12, "explain": 4}
    for key, size in {"founders": 16, "population": 8, "generations": 2}.items():
        if key in kind.model_fields:
            small[key] = size
    if given.get("budget"):
        small["total_lifetimes"] = 200  # The tighter of the two limits holds.
    if given.get("total_lifetimes"):
        small["total_lifetimes"] = max(given["total_lifetimes"] // 3, 20)
        small["confirm"] = 3
    elif "trial_lifetimes" in given:
        small["trials"] = 20
        small["confirm"] = 4
    return Settings.parse.__func__(kind, section, given | small)


def short_lifetime(kind, section, given):
    short = {"steps": STEPS}
    score = given.get("score") or kind.model_fields["score"].default
    if score == "final":
        short["tests"] = 1
    return Settings.parse.__func__(kind, section, given | short)


def short_worlds(kind, section, given):
    return Settings.parse.__func__(kind, section, given | {"steps": 10, "replicates": 2})


def run_line(line, monkeypatch):
    command, _, target = line.replace("python3 run.py", "optreward").partition(" > ")
    if target:
        with Path(target).open("w") as file, redirect_stdout(file):
            run_line(command, monkeypatch)
        return
    program, *words = shlex.split(command)
    if words[0] in ("test", "benchmark") or "--full" in words:
        return
    if program == "python":
        monkeypatch.setattr(sys, "argv", words)
        runpy.run_path(words[0], run_name="__main__")
    else:
        monkeypatch.setattr(sys, "argv", [program, *words])
        with pytest.raises(SystemExit, match=r"^0$"):
            dispatch()


@pytest.mark.parametrize("page", [name for name, blocks in BLOCKS.items() if blocks])
def test_the_examples_run(page, monkeypatch, capsys):
    monkeypatch.setattr(Lifetime, "parse", classmethod(short_lifetime))
    monkeypatch.setattr(Evolution, "parse", classmethod(short_worlds))
    monkeypatch.setattr(Method, "parse", classmethod(small_search))
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "1")
    for folder in ("searches", "analysis", "domains"):
        Path(folder).symlink_to(ROOT / folder)
    for language, block in BLOCKS[page]:
        if "file=" in language:
            Path(language.partition("=")[2]).write_text(block)
            continue
        if language == "python":
            exec(block, {})
        else:
            for line in block.splitlines():
                run_line(line, monkeypatch)
        assert capsys.readouterr().out


def test_every_example_file_is_run_by_the_docs():
    text = str(BLOCKS) + "".join(path.read_text() for path in ROOT.glob("searches/*.toml"))
    for name in ("mountain-car", "hopper", "hopper-schedule"):
        text += f"searches/{name}.toml"  # These need Stable-Baselines3, so only specs are checked.
        assert resolve(ROOT / f"searches/{name}.toml").has_baseline
    for pattern in ("searches/*.toml", "analysis/*.py", "domains/*.py"):
        for path in ROOT.glob(pattern):
            assert path.relative_to(ROOT).as_posix() in text


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_pages_that_the_package_names_exist():
    for path in ROOT.glob("optreward/**/*.py"):
        for page in re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8")):
            assert page in PAGES, path


def test_the_guide_shows_the_hoppers_spec_as_it_is():
    spec = (ROOT / "searches/hopper.toml").read_text()
    assert spec[spec.index("[trainer]") :] in PAGES["docs/guides/improve.md"]


def test_the_readme_lists_every_page():
    for page in PAGES.keys() - {"README.md"}:
        assert f"]({page})" in PAGES["README.md"], page


def test_the_tutorial_lists_every_preset(monkeypatch, capsys):
    run_line("optreward show", monkeypatch)
    assert f"```text\n{capsys.readouterr().out}```" in PAGES["docs/tutorial.md"]
