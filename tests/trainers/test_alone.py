"""A training goes as it would in the user's own script, whatever came before it."""

import gzip
import random
import subprocess
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

import optreward
from optreward.execution.worker_process import WorkerProcess
from optreward.problems.interface import Job, Needs
from optreward.trainers.function import FromFile
from tests.support import unix

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks, and finds orphans")

IMPORTS = "import atexit, logging, multiprocessing, os, random, signal, sys, threading, time\n"
UNFORKABLE = "threading.Thread(target=time.sleep, args=[600], daemon=True).start()\n"
either_way = pytest.mark.parametrize("top", ["", UNFORKABLE], ids=["forked", "fresh"])


@pytest.fixture(scope="module")
def worker():
    with closing(WorkerProcess(Needs(timeout=100))) as started:
        yield started


@pytest.fixture
def lives(worker):
    def outcomes_of(source, top="", count=2):
        """Of lifetimes 1, 2 and so on in one worker, each with its number as its seed."""
        file = Path("train.py").absolute()
        file.write_text(IMPORTS + top + textwrap.dedent(source))
        program = FromFile(f"{file}:train", file.parent, [])
        outcomes = []
        for number in range(1, count + 1):
            folder = Path(str(number)).absolute()
            folder.mkdir()
            life = optreward.Life.planned({"reward": {}, "learner": {}}, number, 10)
            outcomes.append(worker.run(program, Job(life, folder), 0).result)
        return outcomes

    return outcomes_of


@pytest.fixture
def fitness(lives):
    def fitness_of(source, top="", count=2):
        outcomes = lives(source, top, count)
        assert [outcome.traceback for outcome in outcomes] == [""] * count
        return [outcome.fitness for outcome in outcomes]

    return fitness_of


def log(number):
    return Path(str(number), "output.log").read_text()


@unix
@either_way
@pytest.mark.parametrize("end", ["sys.exit(3)", "raise KeyError", "return -1"])
def test_a_fork_of_the_trainer_gives_no_result_and_ends_with_its_own_status(fitness, top, end):
    source = f"""
        def train(life):
            if os.fork() == 0:
                {end}
            return 10 * life.seed + os.waitstatus_to_exitcode(os.wait()[1])
    """
    status = {"sys.exit(3)": 3, "raise KeyError": 1, "return -1": 0}[end]
    assert fitness(source, top) == [10 + status, 20 + status]


@either_way
def test_a_lifetime_leaves_nothing_for_the_next(fitness, top):
    source = """
        print("loaded")
        seen = []

        def train(life):
            print("began")
            traces = [seen, "TRACE" in os.environ, logging.root.handlers, hasattr(os, "trace")]
            traces += [not os.path.exists("train.py"), "trace" in str(threading.enumerate())]
            found = sum(map(bool, traces))
            seen.append(1)
            os.environ["TRACE"] = os.trace = "1"
            logging.basicConfig()
            os.chdir(life.folder)
            threading.Thread(target=time.sleep, args=[600], name="trace", daemon=True).start()
            sys.stdout.close()
            os.close(1)
            return found
    """
    assert fitness(source, top) == [0, 0]
    assert log(1) == log(2) == "loaded\nbegan\n"


LOADED_STATE = {
    "an open file": ("data = open(__file__, 'rb', buffering=0)", "data.read(6) == b'import'"),
    "shared memory": (
        "import mmap; memory = mmap.mmap(-1, 1)",
        "(memory[0] == 0, memory.write(b'x'))[0]",
    ),
    "a temporary folder": (
        "import tempfile; scratch = tempfile.TemporaryDirectory()",
        "os.mkdir(scratch.name + '/new') is None",
    ),
    "a folder that is removed at exit": (
        "os.makedirs('work', exist_ok=True); atexit.register(os.rmdir, 'work')",
        "os.path.isdir('work')",
    ),
    "a pool of threads": (
        "from concurrent.futures import ThreadPoolExecutor\n"
        "pool = ThreadPoolExecutor(1); pool.submit(int).result()",
        "pool.submit(int, 1).result(20)",
    ),
    "a child": (
        "import subprocess; child = subprocess.Popen([sys.executable, '-c', 'exit(1)'])",
        "child.wait()",
    ),
}


@pytest.mark.parametrize("state", LOADED_STATE)
def test_what_the_top_of_the_file_sets_up_is_as_new_in_each_lifetime(fitness, state):
    top, check = LOADED_STATE[state]
    assert fitness(f"{top}\ndef train(life):\n    return {check}") == [1, 1]


@pytest.mark.parametrize("generator", ["numpy.random.default_rng()", "random.Random()"])
def test_a_generator_with_no_seed_does_not_give_each_lifetime_the_same_numbers(fitness, generator):
    source = f"""
        import numpy

        class Agent:
            generator = {generator}

        def train(life):
            return Agent.generator.random()
    """
    assert len(set(fitness(source))) == 2


@linux
def test_a_file_and_the_libraries_that_its_function_opens_with_are_loaded_once(lives):
    Path("mine.py").write_text("import colorsys\nimport random\nDRAW = random.random()")
    source = """
        import numpy, pandas
        from random import gauss
        generator = numpy.random.default_rng(0)
        notes = open("notes", "a")
        host = os.getpid()

        @sys.addaudithook
        def show_imports(event, arguments):
            if event == "import":
                print(arguments[0], os.getpid() == host)

        def train(life):
            import wave
            import mine
            os.environ["SET"] = "1"
            import sched
            notes.write("lived ")
            return {"fitness": mine.DRAW, "host": host}
    """
    first, second = lives(source)
    assert first.numbers["host"] == second.numbers["host"]
    assert {"wave True", "colorsys True", "mine False", "sched False"} <= set(log(2).splitlines())
    assert [first.fitness, second.fitness] == [random.Random(seed).random() for seed in (1, 2)]
    assert Path("notes").read_text() == "lived lived "


@either_way
def test_a_lifetime_ends_as_a_script_does(fitness, top):
    source = """
        import gzip
        atexit.register(print, "handler")
        kept = []

        class Saver:
            def __del__(self, print=print):
                print("finalizer")

        saver = Saver()

        def train(life):
            threading.Timer(0.2, print, ["thread"]).start()
            kept.append(open(life.folder / "plain", "w"))
            kept.append(gzip.open(life.folder / "packed", "wt"))
            for file in kept:
                file.write("never closed")
            return 1
    """
    if top:  # Python itself may close the layers of such a file in any order.
        source = source.replace("return 1", "return kept.pop().close() or 1")
    assert fitness(source, top) == [1, 1]
    for number in (1, 2):
        assert log(number) == "thread\nhandler\nfinalizer\n"
        assert Path(f"{number}/plain").read_text() == "never closed"
        assert gzip.decompress(Path(f"{number}/packed").read_bytes()) == b"never closed"


def test_a_thread_that_never_ends_costs_neither_the_result_nor_the_run(fitness):
    source = """
        sys.modules["optreward.trainers.lifetime"].LEAST_TIME_TO_END = 0.5

        def linger():
            time.sleep(600)

        def train(life):
            threading.Thread(target=linger).start()
            return 1
    """
    assert fitness(source, count=1) == [1]
    assert "in linger" in log(1)


@linux
@either_way
def test_its_processes_have_ended_before_the_next_begins_and_it_may_signal_its_group(fitness, top):
    source = """
        def train(life):
            if life.seed == 2:
                return os.path.exists("/proc/" + open("pid").read().strip())
            signal.signal(signal.SIGTERM, lambda *_: None)
            os.killpg(0, signal.SIGTERM)
            return os.system("setsid sleep 600 & echo $! > pid")
    """
    assert fitness(source, top) == [0, 0]
    assert not psutil.pid_exists(int(Path("pid").read_text()))


@unix
def test_opening_dev_stdout_adds_to_the_log(fitness):
    source = """
        def train(life):
            print("one")
            os.system("echo two > /dev/stdout; echo three >> /dev/stdout; echo four > /dev/stderr")
            print("x" * 200_000, file=open("/dev/stdout", "w"))
            return 1
    """
    fitness(source)
    assert log(1) == log(2) == f"one\ntwo\nthree\nfour\n{'x' * 200_000}\n"


CHILDREN = """
import multiprocessing, pickle
import gymnasium

LENGTH = 1

class Rail(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def length(self):
        return LENGTH

gymnasium.register("Rail-v0", f"{__name__}:Rail")

def child(seed):
    print("child of", seed)
    if __name__ == "__main__":
        assert pickle.loads(pickle.dumps(Rail)) is Rail
    return type(gymnasium.make("Rail-v0").unwrapped)

def train(life):
    global LENGTH
    LENGTH = 5
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.apply(child, [life.seed]) is Rail
    return gymnasium.make("Rail-v0").unwrapped.length()
"""
EVALUATE = """
import optreward
spec = {{"trainer": {{"function": {}}}, "reward": {{"values": {{"x": 1}}}}}}
optreward.evaluate(spec, 1, lifetimes=2, workers=1, out="run", settings={{"trainer.timeout": 90}})
"""


@pytest.mark.parametrize("where", ["file", "module", "notebook"])
def test_children_know_the_trainers_environments_and_functions_however_they_start(where):
    if where != "notebook":
        Path("rail.py").write_text(CHILDREN)
    program = {
        "file": EVALUATE.format("'rail.py:train'"),
        "module": "import rail" + EVALUATE.format("rail.train"),
        "notebook": CHILDREN + EVALUATE.format("train"),
    }[where]
    if where == "file":  # Only workers load it.
        exec(program, {})
    else:
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    trainings = optreward.load("run").trainings
    assert trainings["fitness"].tolist() == [5, 5]
    for row in trainings.itertuples():
        lines = Path("run", row.log, "output.log").read_text().splitlines()
        assert set(lines) == {f"child of {row.seed}"}


def test_a_life_that_is_made_by_hand_repeats_a_lifetime_and_a_run_leaves_the_generators_alone():
    def train(life):
        return random.random() + np.random.random()

    before = random.getstate(), np.random.get_state()[1].tolist()
    spec = {"trainer": {"function": train}, "reward": {"values": {"x": 1}}}
    run = optreward.evaluate(spec, 1, lifetimes=2, workers=1)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
    for row in run.trainings.itertuples():
        assert train(optreward.Life({"x": 1}, seed=row.seed)) == row.fitness


def test_none_and_the_word_none_both_survive_the_spec_that_a_run_saves():
    Path("train.py").write_text("def train(life):\n    print(life.learner)\n    return 1")
    learner = {"limit": [None, 0.5], "norm": "none", "clip": None, "more": {"a": [None, "none"]}}
    trainer = {"function": "train.py:train", "baseline": {"x": 1, "limit": None}}
    spec = {"trainer": trainer, "reward": {"values": {"x": 1}}, "learner": learner}
    first = optreward.evaluate(spec, lifetimes=1, workers=1, out="first")
    second = optreward.evaluate("first/spec.toml", lifetimes=1, workers=1, out="second")
    assert second.record["spec"] == first.record["spec"]
    printed = (second.folder / second.trainings["log"][0] / "output.log").read_text()
    assert printed == f"{learner | {'limit': None}}\n"
