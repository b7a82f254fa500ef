"""Users' code: a resume never outlives it, and its neighbours are its own."""

import importlib
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import optreward
from optreward import InputError
from optreward.usercode.user_functions import UserFunction

COIN = """
from optreward import Domain, Outcome
{top}
class Coin(Domain):
    actions = terms = events = ("win",)
    fitness = fitness_reward = {{"win": 1}}
    defaults = {{"lifetime": {{"steps": 100}}}}
    def all_environments(self): return [0, 1]
    def starts(self, environment): return [0]
    def step(self, environment, state, action, phase):
        {chance}
        yield Outcome(chance, 0, ["win"], "win")
        yield Outcome(1 - chance, 0, term={{}})
"""


def project(files, top="", chance="chance = 0.5", folder="."):
    for name, text in {"coin.py": COIN.format(top=top, chance=chance), **files}.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    fitness = {"counts": f"{folder}/fit.py:f"} if "fit.py" in files else {}
    return {"domain": {"name": f"{folder}/coin.py:Coin"}, "fitness": fitness}


def mean(spec, out=None, **options):
    return optreward.evaluate(spec, lifetimes=8, out=out, **options).candidates["mean"][0]


TIMES = "def f(c): return {} * c['win'].sum(axis=1)"
HERE = "import os, pathlib, sys\nhere = pathlib.Path(__file__).parent\n"
DEPENDS = {
    "a file read on loading": (
        "w.txt",
        "{}",
        HERE + "W = int((here / 'w.txt').read_text())\n",
        "W",
    ),
    "a file read in a call": ("w.txt", "{}", HERE, "int((here / 'w.txt').read_text())"),
    "a neighbour": ("helper.py", "def w(): return {}", "from helper import w\n", "w()"),
    "a subfolder": ("lib/deep/w.py", "W = {}", "from lib.deep import w\n", "w.W"),
    "a folder put on the path": (
        *("lib/weights.py", "W = {}"),
        *(HERE + "sys.path.append(str(here / 'lib'))\nimport weights\n", "weights.W"),
    ),
    "an import in the function": (
        "late.py",
        "W = {}",
        "def w():\n import late\n return late.W\n",
        "w()",
    ),
}


@pytest.mark.parametrize("case", DEPENDS)
def test_a_change_to_what_fitness_uses_counts_in_a_new_run_and_stops_a_resume(case):
    name, text, top, weight = DEPENDS[case]
    spec = project({"fit.py": top + TIMES.format(weight), name: text.format(1)}, folder="here")
    before = mean(spec, "run")
    assert mean(spec, "run") == before
    Path("here", name).write_text(text.format(2))
    stored = {path: path.read_bytes() for path in Path("run").rglob("*.*")}
    with pytest.raises(InputError, match="Nothing was changed"):
        mean(spec, "run")
    assert stored == {path: path.read_bytes() for path in Path("run").rglob("*.*")}
    assert mean(spec) == 2 * before


def test_a_change_that_no_hash_can_see_is_found_by_computing_again(monkeypatch):
    spec = project({"fit.py": HERE + TIMES.format("int(os.environ['WEIGHT'])")})
    monkeypatch.setenv("WEIGHT", "1")
    before = mean(spec, "run")
    monkeypatch.setenv("WEIGHT", "2")
    with pytest.raises(InputError, match=r"fitness.counts \(f\), or something that it uses"):
        mean(spec, "run")
    monkeypatch.setenv("WEIGHT", "1")
    assert mean(spec, "run") == before


def test_an_edit_behind_a_function_given_in_python_stops_a_resume():
    spec = project({"mine.py": "from deeper import W\n" + TIMES.format("W"), "deeper.py": "W = 1"})
    program = (
        f"import optreward, mine; optreward.evaluate({spec}, lifetimes=8, out='run', "
        "settings={'fitness.counts': mine.f})"
    )
    words = [sys.executable, "-B", "-c", program]
    for _ in range(2):
        subprocess.run(words, check=True)
    Path("deeper.py").write_text("W = 2")
    assert b"before deeper.py changed" in subprocess.run(words, capture_output=True).stderr


def test_a_change_to_environments_that_only_the_explanation_meets_counts_in_a_resume():
    spec = project({"odds.py": "P = [0.5, 0]"}, "import odds", "chance = odds.P[environment]")
    settings = {"domain.environments": [0], "search.confirm": 4, "search.lifetimes": 2}
    for chance in (0, 1):
        Path("odds.py").write_text(f"P = [0.5, {chance}]")
        why = optreward.search(spec, settings=settings, out="run").summary["explanation"]
        assert why["other_environments"]["best"]["mean"] == 100 * chance


@pytest.mark.parametrize("late", [False, True])
def test_threads_keep_neighbours_of_one_name_apart_and_leave_the_callers_alone(late, monkeypatch):
    monkeypatch.setitem(sys.modules, "odds", callers := type(sys)("odds"))
    callers.__file__ = os.path.abspath("elsewhere/odds.py")  # noqa: PTH100
    slow = "import time\ntime.sleep(0.01)\nP = {}"
    chance = "import odds; " * late + "chance = odds.P"
    fit = "def f(c):\n import odds\n return 0 * c['win'].sum(axis=1) + odds.P"
    specs = [
        project(
            {"odds.py": slow.format(n / 8), "fit.py": fit},
            "import odds" * (not late),
            chance,
            f"d{n}",
        )
        for n in range(1, 7)
    ]
    path = list(sys.path)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(mean, specs)) == [n / 8 for n in range(1, 7)]
        runs = pool.map(lambda spec: optreward.evaluate(spec | {"fitness": {}}, lifetimes=2), specs)
        assert [run.summary["ceiling"] for run in runs] == [100 * n / 8 for n in range(1, 7)]
    assert (sys.modules["odds"], sys.path) == (callers, path)


@pytest.mark.parametrize(
    "top", ["from lib.deep import w\ndef f():", "def f():\n from lib.deep import w"]
)
def test_a_function_runs_where_its_files_are_not(top):
    project({"fit.py": top + "\n return w.W", "lib/deep/w.py": "W = 7"}, folder="here")
    function = UserFunction("key", f"{Path('here').absolute()}/fit.py:f")
    assert function() == 7
    sent = pickle.dumps(function)
    shutil.rmtree("here")
    assert pickle.loads(sent)() == 7


ROOMS = """
import enum, functools
from optreward import Domain, Outcome
class Room(enum.Enum):
    HOME = 1
class Flat(Domain):
    actions = terms = events = ("stay",)
    fitness = fitness_reward = {"stay": 1}
    defaults = {"lifetime": {"steps": 100}}
    keys: frozenset[str] = frozenset("abcdefgh")
    doors: list[int | None] = [1, None]
    def starts(self, environment): return [Room.HOME]
    def step(self, environment, state, action, phase): yield Outcome(1, state, term="stay")
@functools.cache
def home(): return Room.HOME
def at_home(history): return sum(state == home() for state in history["state"])
"""


@pytest.mark.parametrize("name", ["flat.py:at_home", "fit.py:at_home"])
def test_a_function_beside_the_domain_shares_its_classes(name, caplog):
    Path("flat.py").write_text(ROOMS)
    Path("fit.py").write_text("from flat import at_home")
    spec = {"domain": {"name": "flat.py:Flat"}, "fitness": {"history": name}}
    assert mean(spec, "run") == mean("run/spec.toml") == 100
    assert optreward.load("run").record["spec"]["domain"]["keys"] == list("abcdefgh")
    assert not caplog.text


@pytest.mark.parametrize("way", ["its function", "its class", "its module", "elsewhere", "late"])
def test_states_equal_the_classes_of_ones_own_import_of_the_domain(way, monkeypatch):
    Path("flat.py").write_text(ROOMS)
    Path("other").mkdir()
    Path("other/fit.py").write_text("import sys; sys.path.append('.'); from flat import at_home")
    monkeypatch.syspath_prepend(Path.cwd())
    flat = importlib.import_module("flat")
    room = flat.Room

    def late(history):
        from flat import Room

        return (history["state"] == Room.HOME).sum()

    functions = {
        "its function": flat.at_home,
        "its class": lambda history: (history["state"] == room.HOME).sum(),
        "its module": lambda history: (history["next_state"] == flat.Room.HOME).sum(),
        "elsewhere": "other/fit.py:at_home",
        "late": late,
    }
    spec = {"domain": {"name": "flat.py:Flat"}, "fitness": {"history": functions[way]}}
    try:
        if way == "late":
            with pytest.raises(InputError, match="imports flat only when it is called"):
                mean(spec)
        else:
            assert mean(spec) == 100
    finally:
        del sys.modules["flat"]


def test_a_subfolder_is_read_afresh_beside_a_namesake_on_the_path(monkeypatch):
    Path("elsewhere/lib").mkdir(parents=True)
    monkeypatch.syspath_prepend(Path("elsewhere").absolute())
    for weight in (1, 2):
        fit = "from lib.deep import w\ndef f():\n return w.W"
        project({"fit.py": fit, "lib/deep/w.py": f"W = {weight}"}, folder="here")
        assert UserFunction("key", f"{Path('here').absolute()}/fit.py:f")() == weight
