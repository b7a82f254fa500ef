"""A run's folder alone never makes us run code. The code here leaves a mark if it runs."""

import ast
import json
import os
import shlex
import shutil
import stat
import sys
from pathlib import Path

import pytest

import optreward
from optreward import InputError
from optreward.runs import seals
from tests.ecology.worlds import SMALL_RUN
from tests.support import ROOT, command, unix

BRIEF = {"lifetime.steps": 50, "search.lifetimes": 2}
BRED = {"search.method": "genetic", "search.generations": 1, "search.population": 4}
DOMAIN = (ROOT / "domains/key_and_door.py").read_text()
LAKE = "import gymnasium\ngymnasium.register('Mere-v0', 'gymnasium.envs.toy_text:FrozenLakeEnv')\n"
TRAINED = "\n[reward]\nbounds = { a = [0, 1] }\n[search]\nlifetimes = 1\n"
STEPPED = "[learner]\nname = 'tile-q'\n[lifetime]\nsteps = 50\n"

PROJECTS = {
    "domain": (DOMAIN, "[domain]\nname = 'mine.py:KeyAndDoor'\n[lifetime]\nsteps = 50"),
    "module": (LAKE, "[domain]\nname = 'gymnasium:meres:Mere-v0'\n[lifetime]\nsteps = 50"),
    "fitness": (
        "def fit(steps):\n    return len(steps)\n",
        "[domain]\nname = 'boxes'\n[lifetime]\nsteps = 50\n[fitness]\nhistory = 'mine.py:fit'",
    ),
    "terms": (
        "def terms(observation, action, after, info):\n    return {'height': after[0]}\n",
        "[domain]\nname = 'gymnasium:MountainCar-v0'\nterms = 'mine.py:terms'\n" + STEPPED,
    ),
    "function": (
        "def train(life):\n    return 1\n",
        "[trainer]\nfunction = 'mine.py:train'\nbaseline = { a = 1 }" + TRAINED,
    ),
    "command": (
        "open('notes.txt', 'a').write('trained')\nprint(1)\n",
        f"[trainer]\ncommand = [{json.dumps(sys.executable)}, 'mine.py', '{{a}}']\n"
        "baseline = { a = 1 }" + TRAINED,
    ),
}


def marking(source="", mark="ran"):
    return f"{source}\nopen({str(Path(mark).absolute())!r}, 'w').close()\n"


def has_run(mark="ran"):
    found = Path(mark).exists()
    Path(mark).unlink(missing_ok=True)
    return found


def make(kind):
    source, spec = PROJECTS[kind]
    Path("project").mkdir()
    Path("project", "meres.py" if kind == "module" else "mine.py").write_text(marking(source))
    Path("project/made.toml").write_text(spec)
    run = optreward.evaluate("project/made.toml", lifetimes=2, out="project/run", workers=1)
    assert has_run()
    return run.summary


@pytest.fixture
def become_another(monkeypatch, tmp_path):
    return lambda: monkeypatch.setenv("OPTREWARD_STATE", str(tmp_path / "another"))


def advice(call, *arguments, **options):
    """The settings that a refusal asks for. Nothing has run."""
    with pytest.raises(InputError, match="names code, which was not run") as refusal:
        call(*arguments, **options)
    assert not has_run()
    return ast.literal_eval(str(refusal.value).rpartition("settings=")[2])


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


@pytest.mark.parametrize("kind", PROJECTS)
def test_anothers_run_is_read_freely_and_repeated_once_its_code_is_named(kind, become_another):
    summary = make(kind)
    become_another()
    run, spec = optreward.load("project/run"), "project/run/spec.toml"
    assert optreward.report(run) and optreward.export(run) and run._repr_html_()
    assert not has_run()
    for call in (optreward.search, optreward.show, optreward.solve, optreward.evolve):
        named = advice(call, spec)
    assert advice(optreward.sweep, spec, {"seed": [1, 2]}) == named
    assert advice(optreward.contest, spec) == named
    assert optreward.evaluate(spec, settings=named, workers=1).summary == summary
    assert has_run()


@pytest.mark.parametrize("kind", ["domain", "module", "terms"])
def test_anothers_lifetime_is_lived_again_once_its_code_is_named(kind, become_another):
    make(kind)
    run = optreward.load("project/run")
    steps = optreward.history(run)
    assert has_run()
    become_another()
    for call in (optreward.history, optreward.policy, optreward.as_gymnasium, optreward.replay):
        named = advice(call, run)
    assert optreward.history(run, settings=named)["reward"].equals(steps["reward"])
    assert optreward.replay(run, settings=named).is_file()


def test_the_flag_that_a_refusal_prints_replays_anothers_world(become_another):
    Path("my rules.py").write_text(marking((ROOT / "domains/sharing.py").read_text()))
    optreward.evolve(
        settings=SMALL_RUN | {"domain.rules": "my rules.py", "evolution.frames": 3}, out="run"
    )
    assert has_run() and optreward.replay("run", steps=9) and has_run()
    become_another()
    assert optreward.replay("run") and optreward.analyse("run") and optreward.export("run", "alife")
    refused = command("replay", "run", "--steps", 9)
    assert refused.returncode == 2 and not has_run()
    flags = shlex.split(refused.stderr.splitlines()[1])
    assert command("replay", "run", "--steps", 9, *flags).returncode == 0 and has_run()


def test_runs_without_code_need_no_key(become_another):
    become_another()
    run = optreward.evaluate("gymnasium:FrozenLake-v1", settings=BRIEF)
    assert len(optreward.history(run)) == 50
    assert optreward.evaluate(run.folder / "spec.toml").summary == run.summary
    assert not Path("another").exists()


@pytest.mark.parametrize("moved", ["project", "project/run"])
@pytest.mark.parametrize("kind", ["domain", "module", "function", "command"])
def test_my_run_stays_mine_when_it_moves(kind, moved):
    summary = make(kind)
    Path(moved).rename("elsewhere")
    spec = "project/run/spec.toml".replace(moved, "elsewhere")
    assert optreward.evaluate(spec, workers=1).summary == summary


def test_my_code_may_be_edited_where_it_lies_and_so_may_the_other_keys():
    make("domain")
    edit("project/mine.py", "\nopen(", "\n# A remark.\nopen(")
    edit("project/run/spec.toml", "steps = 50", "steps = 60")
    assert len(optreward.history(optreward.load("project/run"))) == 50
    assert len(optreward.history("project/run/spec.toml")) == 60


@pytest.mark.parametrize("planted", ["mine.py", "numpy.py", "helpers/__init__.py"])
def test_my_run_does_not_vouch_for_what_comes_back_beside_it(planted):
    make("domain")
    shutil.copytree("project", "returned")
    Path("returned", planted).parent.mkdir(exist_ok=True)
    Path("returned", planted).write_text(marking(DOMAIN + "# Changed."))
    named = advice(optreward.history, optreward.load("returned/run"))
    assert named == {"domain.name": f"{Path('returned/mine.py').resolve()}:KeyAndDoor"}


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("run.json", "mine.py", "other.py"),
        ("run.json", '"../mine.py', '"../other.py'),
        ("run.json", '"steps": 50', '"steps": 51'),
        ("run.json", '"proof": "', '"proof": "\\u00e9'),
        ("run.json", '"seal"', '"none"'),
        ("spec.toml", "mine.py", "other.py"),
    ],
)
def test_an_edited_run_is_not_mine(file, old, new):
    make("domain")
    Path("project/other.py").write_text(marking(DOMAIN))
    edit(f"project/run/{file}", old, new)
    run = optreward.load("project/run")
    assert advice(optreward.history, run if file == "run.json" else run.folder / file)


def test_a_command_is_not_turned_to_the_files_in_the_runs_folder():
    make("command")
    Path("project/run/mine.py").write_text(marking("print(2)"))
    edit("project/run/spec.toml", 'folder = ".."', "")
    assert list(advice(optreward.evaluate, "project/run/spec.toml")) == ["trainer.folder"]


def test_the_name_that_i_give_starts_at_my_folder_and_not_at_the_runs(become_another):
    make("domain")
    Path("mine.py").write_text(DOMAIN)
    Path("project/run/mine.py").write_text(marking(DOMAIN))
    become_another()
    optreward.show("project/run/spec.toml", settings={"domain.name": "mine.py:KeyAndDoor"})
    assert not has_run()


def test_resuming_runs_only_my_own_spec_and_makes_the_run_mine(become_another):
    summary = make("domain")
    Path("project/other.py").write_text(marking(DOMAIN, "other"))
    edit("project/run/spec.toml", "mine.py", "other.py")
    become_another()
    run = optreward.evaluate("project/made.toml", lifetimes=2, out="project/run")
    assert run.summary == summary and len(optreward.history("project/run/spec.toml")) == 50
    assert not has_run("other")


def test_a_runs_results_feed_new_work_without_its_code(become_another):
    Path("fit.py").write_text(marking(PROJECTS["fitness"][0]))
    few = BRIEF | {"reward.values": [0, 1], "search.confirm": 2, "search.explain": 0}
    run = optreward.search("hungry-thirsty", settings=few | {"fitness.history": "fit.py:fit"})
    assert has_run()
    become_another()
    optreward.evaluate("hungry-thirsty", optreward.load(run.folder), settings=BRIEF)
    optreward.search("hungry-thirsty", settings=BRIEF | {"search.start": str(run.folder)} | BRED)
    assert len(optreward.history(optreward.load(run.folder))) == 50
    assert not has_run()


@unix
def test_the_key_is_private_and_a_link_in_a_run_is_not_written_through(become_another):
    become_another()
    make("domain")
    assert stat.S_IMODE(Path("another/key").stat().st_mode) == 0o600
    Path("precious").write_text("mine")
    Path("project/run/.report.html.pending").symlink_to(Path("precious").absolute())
    optreward.report("project/run")
    assert Path("precious").read_text() == "mine"


@pytest.mark.parametrize("home", [os.devnull + "/state", "relative"])
def test_without_a_place_for_the_key_a_run_is_mine_in_this_process(home, monkeypatch):
    monkeypatch.setenv("OPTREWARD_STATE", home)
    make("domain")
    assert len(optreward.history(optreward.load("project/run"))) == 50 and has_run()
    seals._process_key.cache_clear()
    assert advice(optreward.history, optreward.load("project/run"))
