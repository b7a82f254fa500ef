"""Constants, small types and everyday NumPy mean what they mean in the user's own file."""

import pytest

from optreward import InputError
from optreward.compiler.cache_key import cache_key
from optreward.compiler.gatherer import Gathered
from optreward.simulators.cart_pole import CartPole
from tests.compiler.bench import Bench

TOP = """
import collections, dataclasses, enum

LEVEL = np.array([0.1, 0.7, 0.3], np.float32)
HALF = np.ones(2, np.float16)
SQUARE = np.eye(2)
RECORDS = np.zeros(2, [("x", float)])
ROWS = [0, 1]
ROUTES = [[0, 1], [1, 0]]
PLACES = [(0, 1), (1, 2)]
NESTED = collections.namedtuple("Nested", "buffer buffers")(np.zeros(2), [np.zeros(2)])

class Cell(enum.IntEnum):
    EMPTY = 0
    WALL = 2

class Config:
    mass = 2.0
    @staticmethod
    def weight(gravity):
        return Config.mass * gravity

@dataclasses.dataclass(frozen=True)
class Lever:
    arm: float = 3.0
    def torque(self, force, gain=1.0, *, offset=2.0):
        return self.arm * force * gain + offset

LEVER = Lever()

def arm_of(lever):
    return lever.arm

def scaled(x, by=1.0, *, plus=np.ones(2), then=twice):
    return then(x * by) + plus[0]

def kept(value):
    return value

def cleared(array, index=ROWS):
    array[index] = 0

def into_default(x, buffer=np.zeros(2)):
    buffer[0] = x

def into_keyword(x, *, buffers=(np.zeros(2),)):
    buffers[0][0] = x
"""
FIELDS = {"i": 1, "j": 2, "x": 0.3, "y": 2.5, "on": True}
AGREE = [
    "state.z = scaled(x, 5.0) + scaled(y, plus=pos)",
    "state.z = Config.mass + Config.weight(x) + arm_of(LEVER) + LEVER.torque(x, 5.0)",
    "state.on = LEVEL[0] <= 0.1\nstate.n = int(LEVEL[1] * 10)",
    "state.z = float(LEVEL[0]) * x + math.sqrt(LEVEL[1])",
    "state.vel = np.clip(LEVEL / 3 + x, 0, 0.4)\nstate.pos = np.where(LEVEL > 0.1, LEVEL, 0.3)",
    "state.n = twice(int(BYTES[0] + 1)) + twice(BYTES.astype(int))[2]",
    "state.z = float(x > 0) + cells.astype(float)[0] + np.array([1, 2], dtype=float)[1]",
    "copy = np.array(pos)\ncopy[0] = 9\nstate.vel = copy",
    "state.z = np.concatenate([pos, cells, [x, 1.0]])[7] + np.hstack([pos, y])[3]",
    "state.z = (cells == Cell.WALL).sum() + Cell.WALL * x",
    "state.vel = pos // 0.1\nstate.z = np.floor_divide(1.0, 0.1) + np.divmod(y, 0.1)[0]",
    "state.z = round(np.linalg.norm(pos[::-1]) + np.linalg.norm(cells), 6)",
    "state.cells = np.histogram(np.array([x, x]), 4)[0]",
    "state.cells = np.histogram(np.array([x, 0.6]), 10, (0.0, 1.0))[0][2:6]",
    "for cell in zip(ROWS, ROWS):\n    state.n += grid[cell] + grid[PLACES[i]]",
    "row, column = ROUTES[i]\nstate.n = grid[row, column] + np.array(ROWS)[i]",
    "state.cells = cells.argsort()\nstate.n = max(range(j))",
]
STOP = {
    "state.n = np.array([i, 1, 0]).argsort()[1]": "np.argsort(a)",
    "state.n = sum(BYTES)": "outgrows its NumPy type",
    "state.n = np.where(BYTES > 0, BYTES, 0)[2] * 2": "outgrows its NumPy type",
    "state.n = max(range(i * 10**13))": "Write a `for` loop",
}


def test_everyday_forms_give_the_very_numbers_that_the_file_gives():
    bench = Bench(AGREE, top=TOP)
    for number, snippet in enumerate(AGREE):
        expected = bench.as_written(number, **FIELDS)
        assert bench.compiled(number, **FIELDS) == expected, snippet
        assert bench.in_python(number, **FIELDS) == expected, snippet


def test_what_would_differ_or_never_end_stops_with_its_line():
    bench = Bench(STOP)
    for number, (snippet, words) in enumerate(STOP.items()):
        message = str(bench.compiled(number, **FIELDS))
        assert words in message
        assert f"(`{snippet}`)" in message


@pytest.mark.parametrize(
    ("snippet", "words"),
    [
        ("into_default(x)", r"`buffer\[0\] = x`.*changes a constant"),
        ("into_keyword(x)", r"`buffers\[0\]\[0\] = x`.*changes a constant"),
        ("NESTED.buffers[0][0] = x", "changes a constant"),
        ("SQUARE.flat[0] = x", "changes a constant"),
        ("np.fill_diagonal(SQUARE, x)", "changes a constant"),
        ("RECORDS[0]['x'] = x", "changes a constant"),
        ("state.n = grid[ROWS].sum()", "A list cannot be an index"),
        ("rows = ROWS\ngrid[rows] = 1", "A list cannot be an index"),
        ("for _, route in enumerate(ROUTES): grid[route] = 1", "A list cannot be an index"),
        ("grid[kept(ROUTES[i])] = 1", "A list cannot be an index"),
        ("cleared(grid)", "A list cannot be an index"),
        ("grid[[0, 1], :] = 1", "A list cannot be an index"),
        ("state.z = np.mean([x, y])", r"Put np.array\(...\) around it"),
        ("state.n = grid.max(axis=0)[0]", "takes no axis"),
        ("state.on = Cell(j) == Cell.WALL", "An enum cannot be called"),
        ("state.z = LEVEL[0] * pos[0]", "Convert the float32 first"),
        ("state.z = LEVEL.std()", "Convert the float32 first"),
        ("state.on = 0.1 in LEVEL", "Convert the float32 first"),
        ("state.on = (LEVEL[0] if on else x) <= 0.1", "small NumPy type"),
        ("state.n = twice(BYTES + 1)[2]", "small NumPy type"),
        ("state.z = np.sqrt(BYTES[1])", "in float16"),
        ("state.z = HALF[0]", "no float16"),
    ],
)
def test_a_refusal_says_what_to_write(snippet, words):
    with pytest.raises(InputError, match=rf"snippets.py, line \d+ .*{words}"):
        Bench([snippet], top=TOP)


@pytest.mark.parametrize(
    "source",
    [
        "class Config:\n    mass = {}\ndef paid(): return Config.mass",
        "@dataclasses.dataclass(frozen=True)\nclass Config:\n    mass: int\nHEAVY = Config({})\n"
        "def mass_of(config): return config.mass\ndef paid(): return mass_of(HEAVY)",
        "def paid(*, masses=(np.full(2, {}),)): return masses[0][0]",
        "ROWS = [None, [0, 1], (0, 1)][{}]\ndef paid(): return ROWS",
        "def mass(): return {}\ndef paid(function=mass): return function()",
    ],
)
def test_the_key_follows_the_values_of_classes_and_defaults(source):
    def key(number):
        names = {"__name__": "paying", "CartPole": CartPole}
        simulator = "class Paying(CartPole):\n    def pay(self): return paid()"
        exec(f"import dataclasses, numpy as np\n{source.format(number)}\n{simulator}", names)
        return cache_key(Gathered(names["Paying"](), ["pay"], "Paying").methods)

    assert key(1).is_sure
    assert key(1) == key(1) != key(2)
