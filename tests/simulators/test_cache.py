"""What is compiled is what was written, in whichever process and folder."""

import random
import re
from pathlib import Path

import pytest

import optreward
from optreward.compiler import cache_key
from optreward.kinds.registry import resolve
from tests.ecology.worlds import SMALL_RUN
from tests.support import summary_of

SIMULATOR = """
import collections, enum, functools, math, typing
import numba, numpy as np, optreward
from numba.extending import overload, register_jitable
import beside
{top}

class Pump(optreward.Simulator):
    state = {{"t": int}}
    actions = ("a", "b")
    observations = {{"x": (0, 1)}}
    def reset(self, state, random): pass
    def observe(self, state): return 0.5
    def step(self, state, action, terms, events, random):
        terms.own = {paid}
"""
SPEC = """
domain.name = "pump.py:Pump"
lifetime = { steps = 100, episode = 10, score = "life" }
learner.name = "tile-q"
"""

DESCRIBED = {
    "number": ("A = {}", "A"),
    "literal": ("", "{}"),
    "array": ("A = np.full((2, 2), {}).T", "A[1, 0]"),
    "record": ("A = np.array([({},)], [('x', 'i4')])", "A[0]['x']"),
    "list": ("A = [1, [{}]][1]", "A[0]"),
    "text": ("A = 'x' * {}", "len(A)"),
    "enum": ("class A(enum.IntEnum):\n  X = {}", "A.X.value"),
    "member": ("A = enum.Enum('A', dict(X={})).X", "A.value"),
    "named tuple": ("A = collections.namedtuple('A', 'x')({})", "A.x"),
    "its default": ("class A(typing.NamedTuple):\n  x: int = {}", "A().x"),
    "default": ("def f(x={}): return x", "f()"),
    "closure": ("f = (lambda x: lambda: x)({})", "f()"),
    "inner function": ("def f():\n  def g(): return {}\n  return g()", "f()"),
    "jitted": ("A = {}\n@numba.njit\ndef f(): return A", "f()"),
    "registered": ("@register_jitable\ndef f(): return {}", "f()"),
    "neighbour's enum": ("# {}", "beside.Pay.X.value"),
    "library's function": ("f = [math.floor, math.ceil][{} % 2]", "f(0.5)"),
    "library's constant": ("A = [math.e, math.pi, math.tau][{} % 3]", "A"),
}
UNDESCRIBED = {
    "vectorized": ("A = {}\n@numba.vectorize\ndef f(x): return A * x", "f(1.0)"),
    "functions in a tuple": ("A = (numba.njit(lambda: {}),)", "A[0]()"),
    "callback": ("f = numba.cfunc('i8()')(lambda: {})", "f()"),
}


def write(ways, number):
    """Each way has names of its own, and pays in a decimal place of its own."""
    tops, paid = [], []
    for place, (top, use) in enumerate(ways):
        for old, new in (("A", f"A{place}"), ("f", f"f{place}")):
            top, use = (re.sub(rf"\b{old}\b", new, text) for text in (top, use))
        tops.append(top.format(number[place]))
        paid.append(f"{10**place} * {use.format(number[place])}")
    beside = [n for (_, use), n in zip(ways, number, strict=True) if "beside" in use] or [0]
    Path("beside.py").write_text(f"import enum\nclass Pay(enum.Enum):\n  X = {beside[0]}")
    Path("pump.py").write_text(SIMULATOR.format(top="\n".join(tops), paid=" + ".join(paid)))
    Path("pump.toml").write_text(SPEC)


def key():
    return resolve("pump.toml").stepped.dynamics.provenance.key


def test_any_edit_of_what_code_uses_changes_its_key_and_a_comment_does_not():
    generator = random.Random(0)
    for edited in DESCRIBED:
        ways = [
            DESCRIBED[name]
            for name in {edited: 0} | dict.fromkeys(generator.sample([*DESCRIBED], 3))
        ]
        numbers = [generator.randrange(1, 8) for _ in ways]
        write(ways, numbers)
        before = key()
        assert before.is_sure, edited
        Path("pump.py").write_text("# A comment.\n\n" + Path("pump.py").read_text())
        assert key() == before, edited
        write(ways, [numbers[0] + 1, *numbers[1:]])
        assert key().digest != before.digest, edited


@pytest.mark.parametrize("way", UNDESCRIBED)
def test_what_cannot_be_described_never_has_the_same_key(way):
    write([UNDESCRIBED[way]], [3])
    first, second = key(), key()
    assert not first.is_sure
    assert first.digest != second.digest


def test_optreward_itself_does_not_count_as_extending_numba():
    optreward.as_gymnasium("cart-pole", {"own": 1}).reset(seed=0)
    assert not cache_key.numba_is_extended()


def mean(out):
    summary = summary_of("evaluate", "pump.toml", "--lifetimes", 1, "--workers", 1, "--out", out)
    return summary["candidates"][0]["fitness"]["mean"]


@pytest.mark.parametrize("way", [DESCRIBED["enum"], UNDESCRIBED["vectorized"]])
def test_an_edit_gives_the_new_result_in_a_new_process_and_stops_a_resume(way):
    write([way], [3])
    assert mean("a") == 300
    write([way], [7])
    assert mean("b") == 700
    with pytest.raises(optreward.InputError, match="Nothing was changed"):
        optreward.evaluate("pump.toml", lifetimes=1, out="a")
    assert optreward.evaluate("pump.toml", lifetimes=1, out="b").candidates["mean"][0] == 700


RULES = """
import optreward
from beside import Pay

class Tax(optreward.Rules):
    world_state = {"paid": float}

    def each_step(self, world, random):
        world.state.paid += Pay.X.value
"""


def test_an_edit_of_what_rules_take_from_another_file_stops_a_resume():
    Path("tax.py").write_text(RULES)
    settings = {**SMALL_RUN, "domain.rules": "tax.py"}
    Path("beside.py").write_text("import enum\nPay = enum.IntEnum('Pay', dict(X=1))")
    optreward.evolve(settings=settings, out="run")
    optreward.evolve(settings=settings, out="run")
    Path("beside.py").write_text("import enum\nPay = enum.IntEnum('Pay', dict(X=500))")
    with pytest.raises(optreward.InputError, match="before the code of Rules Tax changed"):
        optreward.evolve(settings=settings, out="run")
