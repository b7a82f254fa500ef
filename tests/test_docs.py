"""Every command and program in the README and the docs runs, with very short lifetimes."""

import re
import runpy
import shlex
import sys
from contextlib import nullcontext, redirect_stdout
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


def fewer_lifetimes(kind, section, given):
    fewer = {"lifetimes": 4, "confirm": 12, "budget": given.get("budget") and 10**6}
    if "trial_lifetimes" in given and "total_lifetimes" not in given:
        fewer |= {"trials": 20, "confirm": 4}
    if total := given.get("total_lifetimes"):
        fewer |= {"confirm": 3, "total_lifetimes": total // 2}
    return Settings.parse.__func__(kind, section, given | fewer)


def fewer_steps(kind, section, given):
    tests = (
        {"tests": 1}
        if (given.get("score") or kind.model_fields["score"].default) == "final"
        else {}
    )
    return Settings.parse.__func__(kind, section, given | {"steps": 60} | tests)


def fewer_worlds(kind, section, given):
    return Settings.parse.__func__(kind, section, given | {"steps": 10, "replicates": 2})


@pytest.mark.parametrize("page", [name for name, blocks in BLOCKS.items() if blocks])
def test_the_examples_run(page, monkeypatch, capsys):
    monkeypatch.setattr(Lifetime, "parse", classmethod(fewer_steps))
    monkeypatch.setattr(Evolution, "parse", classmethod(fewer_worlds))
    monkeypatch.setattr(Method, "parse", classmethod(fewer_lifetimes))
    for folder in ("searches", "analysis", "domains"):
        Path(folder).symlink_to(ROOT / folder)
    for language, block in BLOCKS[page]:
        if "file=" in language:
            Path(language.partition("=")[2]).write_text(block)
            continue
        if language == "python":
            exec(block, {})
        for line in block.splitlines() if language == "sh" else ():
            line, _, target = line.replace("python3 run.py", "optreward").partition(" > ")
            program, *words = shlex.split(line)
            if words[0] in ("test", "benchmark") or "--full" in words:
                continue
            monkeypatch.setattr(sys, "argv", words if program == "python" else [program, *words])
            with (
                Path(target).open("w") if target else nullcontext(sys.stdout) as out,
                redirect_stdout(out),
            ):
                if program == "python":
                    runpy.run_path(words[0], run_name="__main__")
                else:
                    with pytest.raises(SystemExit, match=r"^0$"):
                        dispatch()
        assert capsys.readouterr().out


def test_every_example_file_is_run_by_the_docs():
    text = str(BLOCKS) + "".join(path.read_text() for path in ROOT.glob("searches/*.toml"))
    text += "searches/mountain-car.toml"  # It needs Stable-Baselines3, so only its spec is checked.
    assert resolve(ROOT / "searches/mountain-car.toml").has_baseline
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


def test_the_readme_lists_every_page():
    for page in PAGES.keys() - {"README.md"}:
        assert f"]({page})" in PAGES["README.md"], page


def test_the_tutorial_lists_every_preset(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["optreward", "show"])
    with pytest.raises(SystemExit):
        dispatch()
    assert f"```text\n{capsys.readouterr().out}```" in PAGES["docs/tutorial.md"]
