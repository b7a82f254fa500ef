"""All that programs may rely on is listed in surface.txt. A release may only add to it.

python -m tests.release.test_surface > tests/release/surface.txt
"""

import inspect
import json
import re
from pathlib import Path

import typer

import optreward
from optreward.cli.commands import app
from optreward.ecology.learners import LEARNERS
from optreward.kinds.registry import presets, resolve
from optreward.kinds.simulated.catalogue import built_in as simulators
from optreward.learners.catalogue import learners
from optreward.papers.reproduction import PAPERS
from optreward.searches.interface import methods
from optreward.spec.reader import dotted
from tests.support import ROOT


def signature(function):
    found = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return str(inspect.Signature(bare))


PAGE = (ROOT / "docs/python.md").read_text("utf-8")


def public():
    """Each name, and each member that the manual lists. Those of instances alone are None."""
    members = dict(re.findall(r"^\| `(\w+)` \| (`[^|]*) \|$", PAGE, re.M))
    for name in optreward.__all__:
        yield name, (item := getattr(optreward, name))
        for member in re.findall(r"\w+", members.get(name, "")):
            yield f"{name}.{member}", getattr(item, member, None)


def surface():
    for name, item in public():
        plain = not callable(item) or name in (
            "InputError",
            "RunError",
            "Domain",
            "Simulator",
            "Rules",
        )
        yield f"python {name}" + ("" if plain else signature(item))
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"command {name} {flag}" for each in command.params for flag in each.opts)
    for name, paper in PAPERS.items():
        yield f"paper {name} parts: {' '.join(paper.studies)}; keys: {' '.join(paper.keys)}"
    # A preset lists only what differs from those before it, so later releases' come last.
    specs = [(name, name, {}, "") for name in sorted(presets(), key=simulators().__contains__)]
    specs += [("stepped", "gymnasium:CartPole-v1", {}, "domain.")]
    specs += [("gymnasium", {"domain": {"name": "gymnasium:FrozenLake-v1"}}, {}, "domain.")]
    trainer = {"trainer": {"command": ["train"], "folder": "/"}, "reward": {"values": {"own": 1}}}
    specs += [("trainer", trainer, {}, section) for section in ("trainer.", "lifetime.", "search.")]
    for name, kind in learners().items():
        preset = "office" if kind.reads_machines else "hungry-thirsty"
        specs += [(name, preset, {"learner.name": name}, "learner.")]
    specs += [(f"ecology/{n}", "ecology", {"learner.name": n}, "learner.") for n in LEARNERS]
    for name, kind in methods().items():
        preset = "hungry-thirsty" if kind.needs_formulas else "office"
        specs += [(name, preset, {"search.method": name}, "search.")]
    seen = set()
    for label, spec, settings, section in specs:
        for key, value in dotted(resolve(spec, settings).spec.resolved()).items():
            line = f"{key} = {json.dumps(value)}"
            if key.startswith(section) and (section or line not in seen):
                seen.add(line)
                yield f"spec {label}: {line}"


def test_the_names_arguments_flags_and_keys_are_those_listed():
    listed = Path(__file__).with_name("surface.txt").read_text().splitlines()
    assert sorted(line.replace("WindowsPath", "PosixPath") for line in surface()) == sorted(listed)


def test_every_public_name_is_typed_and_documented():
    for name, item in public():
        assert f"`{name.rpartition('.')[2]}`" in PAGE, name
        if inspect.isfunction(item):
            assert item.__doc__, name
            wanted = {*inspect.signature(item).parameters, "return"} - {"self", "cls"}
            assert wanted == item.__annotations__.keys(), name


if __name__ == "__main__":
    print(*surface(), sep="\n")
