"""A resume is refused after any change to what trainings used, and after no other."""

import base64
import hashlib
import os
import random
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import optreward
from optreward.usercode import folders, openings
from tests.support import OPTREWARD, command, unix, wait_for

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux says which files are read")

HEAD = """
import concurrent.futures, ctypes, glob, multiprocessing, os, sqlite3, subprocess, sys
from pathlib import Path
import numpy as np

def number(path):
    return float(Path(path).read_text())

def natively(path):
    library, buffer = ctypes.CDLL(None), ctypes.create_string_buffer(99)
    library.read(file := library.open(path.encode(), 0), buffer, 99)
    library.close(file)
    return float(buffer.value)
"""


def put(files):
    for name, text in files.items():
        path = Path("project", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if text is None else path.write_text(text)


def function(body, files={}, more=""):  # noqa: B006
    source = f"{HEAD}\ndef train(life):\n{textwrap.indent(body, '    ')}\n"
    trainer = f'function = "train.py:train"\n{more}'
    put({"train.py": source, "spec.toml": spec(trainer), **files})


def script(text, files={}, words="", more=""):  # noqa: B006
    trainer = f'command = ["sh", "train.sh", "{{x}}", "{{seed}}", {words}]\n{more}'
    put({"train.sh": text, "spec.toml": spec(trainer), **files})


def spec(trainer):
    return f"[trainer]\n{trainer}\n[reward]\nvalues = {{ x = 1 }}\n"


def fitness(out="project/runs/a", lifetimes=2, **settings):
    run = optreward.evaluate(
        "project/spec.toml", 1, lifetimes=lifetimes, out=out, workers=1, settings=settings
    )
    return run.summary["candidates"][0]["fitness"]["mean"]


def assert_refused_until_vouched_for(before, named):
    stored = {path: path.read_bytes() for path in Path("project/runs").rglob("*.*")}
    with pytest.raises(optreward.InputError, match=f"2 training.* before {named}.*same_results"):
        fitness()
    assert stored == {path: path.read_bytes() for path in stored}
    assert fitness(same_results=True) == fitness() == before


def in_a_pool(method):
    pool = f"multiprocessing.get_context({method!r}).Pool(1)"
    return f"with {pool} as pool:\n    return pool.apply(number, ['../far.txt'])"


FAR, NEAR = {"../far.txt": "2"}, {"near.xml": "2"}
CHILD = "import sys; print(open('../far' + '.txt').read())"
READERS = {
    "outside the folder": ("return number('../far.txt')", FAR, r"\.\./far.txt changed"),
    "in a thread": (
        "return concurrent.futures.ThreadPoolExecutor().submit(number, '../far.txt').result()",
        *(FAR, r"\.\./far.txt changed"),
    ),
    "in a spawned child": (in_a_pool("spawn"), FAR, r"\.\./far.txt changed"),
    "in another Python": (
        f"return float(subprocess.check_output([sys.executable, '-c', {CHILD!r}]))",
        *(FAR, r"\.\./far.txt changed"),
    ),
    "from another folder": (
        "os.chdir('levels')\nreturn number('1')",
        {"levels/1": "2"},
        "levels/1",
    ),
    "opened for updating": (
        "return float(open('near.xml', 'r+').read())",
        NEAR,
        "near.xml changed",
    ),
    "and saved again": (
        "Path('near.xml').write_text(str(number('near.xml')))\nreturn number('near.xml')",
        *(NEAR, "near.xml changed"),
    ),
    "a level more": ("return len(glob.glob('levels/*'))", {"levels/2": ""}, "levels/2 was added"),
    "a level less": (
        "return len(os.listdir('levels'))",
        {"levels/1": None},
        "levels/1 was deleted",
    ),
    "a switch": ("return Path('on').exists()", {"on": ""}, "on was added"),
    "a switch removed": (
        "return os.path.isfile('near.xml')",
        {"near.xml": None},
        "near.xml was del",
    ),
    "an optional file": (
        "try:\n    return number('../own.txt')\nexcept OSError:\n    return 1",
        *({"../own.txt": "2"}, r"\.\./own.txt was added"),
    ),
    "an optional module": (
        "try:\n    import tweak\nexcept ImportError:\n    return 1\nreturn 2",
        *({"tweak.py": ""}, "tweak.py was added"),
    ),
}
ON_UNIX = {
    "in a forked child": (in_a_pool("fork"), FAR, r"\.\./far.txt changed"),
    "under a fork server": (in_a_pool("forkserver"), FAR, r"\.\./far.txt changed"),
    "by compiled code": ("return natively('near.xml')", NEAR, "near.xml changed"),
    "by a program that is told": (
        "return float(subprocess.check_output(['cat', '../far.txt']))",
        *(FAR, r"\.\./far.txt changed"),
    ),
    "by a program that looks": (
        "return float(subprocess.check_output('ls levels | wc -l', shell=True))",
        *({"levels/2": ""}, "levels/2 was added"),
    ),
}
ON_LINUX = {
    "by compiled code, far off": ("return natively('../far.txt')", FAR, r"\.\./far.txt changed"),
    "by compiled code, in a folder beside": (
        "return natively(str(Path(__file__).parent.parent / 'assets' / 'arm'))",
        *({"../assets/arm": "2"}, r"\.\./assets/arm changed"),
    ),
}
WAYS = [
    *READERS,
    *(pytest.param(way, marks=unix) for way in ON_UNIX),
    *(pytest.param(way, marks=linux) for way in ON_LINUX),
]
DATA = {"../assets/arm": "1", "../far.txt": "1", "near.xml": "1", "levels/1": "1"}


@pytest.mark.parametrize("way", WAYS)
def test_what_a_function_reads_counts_however_it_is_read(way):
    body, edit, named = (READERS | ON_UNIX | ON_LINUX)[way]
    function(body, DATA)
    before = fitness()
    put(edit)
    assert_refused_until_vouched_for(before, named)
    assert fitness("fresh") != before


@unix
@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ({"deep/er/table.bin": "2"}, "deep/er/table.bin changed"),
        ({".env": "2"}, ".env was added"),
        ({"near.xml": None}, "near.xml was deleted"),
        (FAR, r"\.\./far.txt changed"),
    ],
)
def test_any_file_in_a_commands_folder_counts_and_any_that_it_names(edit, named):
    script("echo 1", DATA | {"deep/er/table.bin": "1"}, '"--output=../far.txt"')
    before = fitness()
    put(edit)
    assert_refused_until_vouched_for(before, named)


@linux
def test_a_commands_outputs_logs_and_runs_do_not_count():
    writes = "mkdir -p out/$2; echo $$ > out/$2/log; echo $$ > last.json; echo $$ >> calls; echo 1"
    script(
        writes,
        {"last.json": "0", ".git/HEAD": "", "notes/a": ""},
        '"last.json"',
        'ignore = "notes"',
    )
    words = f"timeout 999 {' '.join(OPTREWARD)} evaluate spec.toml --reward 1 --lifetimes"

    def shell(line):
        done = subprocess.run(line, shell=True, cwd="project", capture_output=True, text=True)
        logs = [Path("project", name) for name in ("errors", "teed")]
        said = done.stderr + "".join(log.read_text() for log in logs if log.exists())
        assert done.returncode == 0, said
        assert "Error" not in said

    shell(f"{words} 2 --out runs/a 2> errors | tee teed")
    fitness("project/runs/b", 3)
    put({".git/HEAD": "moved", "slurm-7.out": "", "notes/a": "more", "notes/b": ""})
    put({"spec.toml": Path("project/spec.toml").read_text() + "# A comment."})
    shell(f"({words} 2 --out runs/a 2> errors) | cat | tee another")
    assert len(Path("project/calls").read_text().split()) == 5


@linux
def test_what_a_function_wrote_or_never_read_does_not_count():
    body = """\
if not os.path.exists('cache.npy'):
    np.save('cache.npy', number('near.xml'))
subprocess.run([sys.executable, '-c', 'import os; print(os.getpid(), file=open("pid", "w"))'])
with sqlite3.connect('log.db') as log:
    log.execute('create table if not exists t (x)')
    log.execute('insert into t values (1)')
return np.load('cache.npy') + 0 * number('pid')"""
    function(body, DATA | {"notes.md": "", "plot.py": ""})
    assert fitness() == fitness("project/runs/b") == 1
    put({"notes.md": "more", "plot.py": "x = 1", "figure.png": "", "cache.npy": None})
    put({"train.py": Path("project/train.py").read_text() + "# A comment."})
    assert fitness() == 1
    shutil.move("project", "moved")
    shutil.copytree("moved", "project", copy_function=shutil.copy)
    assert fitness() == 1


@unix
def test_where_the_system_does_not_say_what_is_read_any_file_may_matter(monkeypatch):
    monkeypatch.setattr(openings.sys, "platform", "another")
    function("return natively('near.xml')", DATA)
    before = fitness()
    assert fitness() == before
    put(NEAR)
    assert_refused_until_vouched_for(before, "near.xml changed")


@unix
def test_a_folder_that_is_too_large_to_check_runs_and_does_not_resume(monkeypatch):
    monkeypatch.setattr(folders, "MAX_FOLDERS", 2)
    script("echo 1", {"a/b/c/d": ""})
    assert fitness() == 1
    with pytest.raises(optreward.InputError, match=r"any file in .* may have changed"):
        fitness()


@pytest.mark.parametrize("as_command", [False, True])
def test_the_version_of_a_package_counts_under_any_name(as_command):
    def install(version):
        shutil.rmtree("site-packages", ignore_errors=True)
        put({"../site-packages/phys/__init__.py": f"G = {version}"})
        record = f"../site-packages/Py_Physics-{version}.dist-info"
        put({f"{record}/METADATA": f"Name: Py-Physics\nVersion: {version}\n"})
        digest = base64.urlsafe_b64encode(hashlib.sha256(f"G = {version}".encode()).digest())
        rows = f"phys/__init__.py,sha256={digest.decode().rstrip('=')},7\n"
        put({f"{record}/RECORD": f"{rows}{Path(record).name}/RECORD,,\n"})

    install("1.0")
    body = "sys.path.append('../site-packages')\nreturn __import__('phys').G"
    function(body)
    if as_command:
        words = f'command = [{sys.executable!r}, "main.py", "{{x}}", "{{seed}}"]'
        put({"spec.toml": spec(words), "main.py": "import train\nprint(train.train(0))"})
    before = fitness()
    packages = (Path("project/runs/a/dependencies.json")).read_text()
    assert '"numpy"' in packages
    assert not any(f'"{ours}"' in packages for ours in ("optreward", "psutil", "cloudpickle"))
    install("1.1")
    assert_refused_until_vouched_for(before, "the package phys went from 1.0 to 1.1")
    put({"../site-packages/phys/__init__.py": "G = 9"})
    assert_refused_until_vouched_for(before, "the package phys went from 1.1 to 1.1 with edits")


@pytest.mark.parametrize(
    "reader", ["Python", *(pytest.param(name, marks=linux) for name in ("compiled", "shell"))]
)
def test_an_edit_during_the_run_stops_it_before_results_are_mixed(reader):
    wait = "while [ $(ls ../done | wc -l) -ge 2 ] && [ ! -e ../go ]; do sleep 0.02; done"
    if reader == "shell":
        script(f"cat near.xml; {wait}; touch ../done/$2", DATA)
    else:
        body = f"""\
found = {"number" if reader == "Python" else "natively"}('near.xml')
while len(list(life.folder.parent.iterdir())) > 2 and not life.folder.with_name('go').exists():
    __import__('time').sleep(0.02)
return found"""
        function(body, DATA)
    Path("done").mkdir()
    words = ["evaluate", "project/spec.toml", "--reward", "1", "--workers", "1", "--out", "run"]
    with subprocess.Popen([*OPTREWARD, *words], stderr=subprocess.PIPE, text=True) as driver:
        wait_for(lambda: len(list(Path("run/logs").glob("*"))) == 3)
        time.sleep(0.5)
        put(NEAR)
        for gate in ("go", "run/logs/go"):
            Path(gate).touch()
        said = driver.stderr.read()
    assert "near.xml changed while it went on" in said
    stored = [path.read_text() for path in Path("run/parts").iterdir()]
    assert 2 <= len(stored) <= 3
    assert all('"fitness": 1.0' in record for record in stored)
    assert "before near.xml changed" in command(*words).stderr


@unix
def test_what_killed_trainings_wrote_is_no_change():
    script("touch model-$2; [ $(ls model-* | wc -l) = 3 ] && [ ! -e ../go ] && sleep 99; echo 1")
    words = ["evaluate", "project/spec.toml", "--reward", "1", "--workers", "1", "--out", "run"]
    with subprocess.Popen([*OPTREWARD, *words], stderr=subprocess.DEVNULL) as driver:
        wait_for(lambda: len(list(Path("project").glob("model-*"))) == 3)
        driver.kill()
    Path("go").touch()
    done = command(*words)
    assert done.returncode == 0, done.stderr
    today = time.strftime("%Y-%m-%d")
    assert "holds 2 training(s) that ended" in done.stderr
    assert today in done.stderr


@unix
def test_a_link_that_is_pointed_anew_counts():
    function("return number('../current/x')", {"../v1/x": "1", "../v2/x": "2"})
    Path("current").symlink_to("v1")
    before = fitness()
    Path("current").unlink()
    Path("current").symlink_to("v2")
    assert_refused_until_vouched_for(before, r"\.\./current/x changed")


@unix
def test_a_script_that_replaces_the_python_path_is_still_seen():
    main = "print(open('..' + '/fa' + 'r.txt').read())"
    script(f"export PYTHONPATH=$PWD\n{sys.executable} main.py", DATA | {"main.py": main})
    before = fitness()
    put(FAR)
    assert_refused_until_vouched_for(before, r"\.\./far.txt changed")


def test_a_file_that_joins_a_listed_folder_during_the_run_stops_it():
    body = """\
found = sum(map(number, glob.glob('levels/*')))
if len(list(life.folder.parent.iterdir())) == 2:
    subprocess.run([sys.executable, '-S', '-c', 'open("levels/" + "2", "w").write("5")'])
    __import__('time').sleep(0.05)
return found"""
    function(body, DATA)
    with pytest.raises(optreward.RunError, match="levels/2 was added while it went on"):
        fitness(lifetimes=3)
    with pytest.raises(optreward.InputError, match="levels/2"):
        fitness(lifetimes=3)


SCRIPT = """
import sys, optreward, arm

def train(life):
    return arm.reach()

arm.config.GRAVITY = int(sys.argv[1])
arm.config.GAINS["p"] = 10
arm.config.Motor.torque = 100
spec = {"trainer": {"function": train}, "reward": {"values": {"x": 1}}}
print(optreward.evaluate(spec, 1, lifetimes=1, out="run").candidates["mean"][0])
"""


def test_what_a_script_sets_in_its_modules_reaches_lifetimes_and_counts():
    config = "import time\nSTART = time.time()\nGRAVITY = 0\nGAINS = {}\nclass Motor: torque = 0"
    arm = "import config\nfrom config import GAINS\ndef reach():\n"
    arm += " return config.GRAVITY + GAINS['p'] + config.Motor.torque"
    put({"config.py": config, "arm.py": arm, "tune.py": SCRIPT})

    def tune(gravity):
        words = [sys.executable, "tune.py", gravity]
        return subprocess.run(words, cwd="project", capture_output=True, text=True)

    assert tune("1").stdout == tune("1").stdout == "111.0\n"
    assert "before what was set in config changed" in tune("2").stderr


def random_edit(dice):
    names = sorted(path for path in Path("project/data").rglob("*") if path.is_file())
    name, other = (
        dice.choice(names),
        Path("project/data", dice.choice(["", "sub"]), f"n{dice.random()}"),
    )
    times = name.stat()
    match dice.randrange(6):
        case 0:
            name.unlink()
        case 1:
            other.write_text("5")
        case 2:
            name.rename(other)
        case 3:  # The same size, and the same time.
            name.write_text(str((int(name.read_text()) + 1) % 10))
            os.utime(name, ns=(times.st_atime_ns, times.st_mtime_ns))
        case 4:
            name.touch()
        case 5:
            put({"../far.txt": str(dice.randrange(3))})


@unix
@pytest.mark.parametrize("as_command", [False, True])
def test_after_random_edits_a_resume_is_refused_or_equals_a_fresh_run(as_command):
    files = {f"data/{folder}{n}.any": str(n) for folder in ("", "sub/") for n in range(4)} | DATA
    if as_command:
        script(
            '(grep -r . data | sort; cat "$3") | cksum | cut -d " " -f 1',
            files,
            '"../far.txt"',
        )
    else:
        body = "found = sorted((str(p), number(p)) for p in Path('data').rglob('*') if p.is_file())"
        function(
            f"{body}\nreturn __import__('zlib').crc32(repr(found).encode()) + number('../far.txt')",
            files,
        )
    dice = random.Random(as_command)
    outcomes = set()
    before = fitness("run-0", 1)
    for number in range(10):
        random_edit(dice)
        fresh = fitness(f"run-{number + 1}", 1)
        try:
            assert fitness(f"run-{number}", 1) == fresh
            outcomes.add("resumed")
        except optreward.InputError:
            assert fresh != before
            outcomes.add("refused")
        before = fresh
    assert outcomes == {"resumed", "refused"}
