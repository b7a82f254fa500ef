"""Our parsers on mangled input. Each must give a result or an InputError, quickly.

python -m tests.fuzzing CASES SEED
"""

import logging
import random
import resource
import signal
import sys
import tempfile
from pathlib import Path

from optreward import Lineage
from optreward.cli.flags import parse_settings
from optreward.core.errors import InputError
from optreward.domains.maps import read_map
from optreward.formulas.parser import read
from optreward.formulas.printer import text_of
from optreward.formulas.vocabulary import Vocabulary
from optreward.kinds.registry import resolve
from optreward.machines.machine import Machine
from optreward.rewards.given import read_csv
from optreward.rewards.order import parse_order
from optreward.spec.writer import as_toml
from tests.support import ROOT, TERMS

SECONDS = 20  # of CPU time, for one input
MEGABYTES = 2000  # on top of what the imports took

PIECES = [
    *"()[]{}'\",.=<>!&|#-+_ \t\n\r\0\\XAak09e*~/\N{MINUS SIGN}\N{BYTE ORDER MARK}\ud800²",
    *("True", "nan", "inf", "1e999", "9" * 5000, "<=", "[[", "{a=", "..", "1979-05-27"),
]
VALUES = [
    *("0", "-1", "2", "0.5", "1e300", "9" * 30, "nan", "true", "a", "''", "a.py:b", "gymnasium:"),
    *("[]", "[0]", "[[]]", "[1, 'a']", "[[0, 1]]", "[nan]", "['a']", "[{}]", "[true]", "{}"),
    *("{ a = 1 }", "{ a = [] }", "1979-05-27", "'\\u0000'", '"\\u0000"', '"a\\u0000.py:b"'),
]
PRESETS = ("hungry-thirsty", "office", "foraging", "ecology", "food-grid", "cart-pole", "pendulum")
PRESETS += tuple(str(ROOT / "searches" / name) for name in ("drive.toml", "locked-room.toml"))
INNER = ["reward.values.a", "domain", "domain.foods.a", "domain.foods.a.look", "search.method"]
TRAINER = """
[trainer]
command = ["true", "{a}", "{rate:g}", "{seed}"]
baseline = { a = 0 }
[reward]
bounds = { a = [0, 1] }
[learner]
rate = [0.1, 1]
"""
REWARDS = (
    "name,hungry_thirsty,hungry_quenched,fed_thirsty,fed_quenched,alpha\nmine,-0.1,0,1,0.5,0.2\n"
)
LOG = """agent_id,generation,born_step,death_step,lifespan,offspring_count,censored,\
eval_weight_a,eval_bias
1,0,0,9,9,1,False,0.5,0.1
2,1,4,12,8,0,True,-0.5,0.2
"""
ALIFE = """id,ancestor_list,origin_time,destruction_time,size
0,[none],0,5,1.5
1,[0],2,inf,2.5
2,"[0,1]",3,7,0.5
"""


def mangled(luck, text):
    for _ in range(luck.choice([0, 1, 1, 2, 5])):
        start = luck.randint(0, len(text))
        stop = start + luck.choice([0, 0, 1, 3, 20])
        piece = luck.choice([luck.choice(PIECES), text[start:stop], ""])
        copies = min(luck.choice([1, 1, 1, 2, 300, 10**5]), 10**6 // (len(piece) + 1))
        text = text[:start] + piece * copies + text[stop:]
    return text


def saved(luck, sample, text=None):
    text = mangled(luck, text or (ROOT / "domains" / sample).read_text())
    (path := Path(FOLDER.name, sample)).write_bytes(text.encode(errors="surrogatepass"))
    return path


def setting(luck):
    preset = luck.choice(PRESETS)
    assignments = [f"{luck.choice(KEYS[preset])}={luck.choice(VALUES)}" for _ in range(2)]
    chosen = assignments[: luck.choice([1, 1, 2])]
    return preset, [mangled(luck, each) if luck.random() < 0.2 else each for each in chosen]


def formula(luck):
    text = "a * max(x, -2e3) - average(previous(q) ** 2, 0.1) / (1 if 0 < x <= y or not y else age)"
    text += luck.choice(["", " + clip(before(y), 0, 1)", " - np.tan(x.clamp(min=math.pi))"])
    piece = luck.choice(["", "", "(", "abs(", "-", "x+", "x<(", "lambda:", "f'{", "x if y else "])
    return mangled(luck, piece * luck.choice([1, 30, 150, 4000]) + text)


def reads_back(text):
    vocabulary = Vocabulary(["x", "y"], 1, constants=["a"])
    tree = read(text, vocabulary, "formula")
    assert read(text_of(tree), vocabulary, "printed") == tree


def lineage(path):
    Lineage(path).frame()


def keys_of(preset):
    sections = resolve(preset).spec.sections.items()
    return [f"{name}.{key}".lstrip(".") for name, own in sections for key, _ in own]


FOLDER = tempfile.TemporaryDirectory()
(trainer := Path(FOLDER.name, "trainer.toml")).write_text(TRAINER)
PRESETS += (str(trainer),)
KEYS = {preset: [*keys_of(preset), *INNER] for preset in PRESETS}
PARSERS = {
    "task file": (lambda luck: saved(luck, "errand.txt"), Machine.read),
    "map": (lambda luck: saved(luck, "yard.txt"), read_map),
    "order": (
        lambda luck: mangled(luck, "-1 < hungry_thirsty <= fed_quenched > 0.5"),
        lambda text: parse_order(text, TERMS),
    ),
    "formula": (formula, reads_back),
    "spec": (lambda luck: saved(luck, "spec.toml", TRAINER), resolve),
    "rewards": (
        lambda luck: saved(luck, "rewards.csv", REWARDS),
        lambda path: read_csv(path, TERMS, ["alpha"]),
    ),
    "lineage log": (lambda luck: saved(luck, "log.csv", LOG), lineage),
    "ALife file": (lambda luck: saved(luck, "alife.csv", ALIFE), lineage),
    "--set": (setting, lambda case: as_toml(resolve(case[0], parse_settings(case[1])).spec, ())),
}


class TooSlow(BaseException):
    pass


def too_slow(*_):
    raise TooSlow


def main(cases, seed):
    logging.disable()
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + MEGABYTES * 10**6,) * 2)
    signal.signal(signal.SIGVTALRM, too_slow)
    faults = 0
    for name, (make, parse) in PARSERS.items():
        accepted = 0
        for number in range(cases):
            case = make(random.Random(f"{seed} {name} {number}"))
            signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
            try:
                parse(case)
                accepted += 1
            except InputError:
                pass
            except (Exception, TooSlow) as error:
                faults += 1
                print(f"{name}, case {number}: {error!r:.150} on {case!r:.150}")
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        print(f"{name}: {accepted} of {cases} accepted")
        faults += not 0 < accepted < cases
    sys.exit(faults > 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
