"""A signal stops a loop in compiled code, in whichever thread it runs."""

import signal
import threading
from types import SimpleNamespace

import pytest

import optreward
from optreward.ecology.replicates import Stretch
from optreward.execution.threads import Threads
from optreward.kinds.registry import resolve
from tests.compiler.bench import Bench
from tests.ecology.worlds import SMALL_RUN

ENDLESS = [
    "while True:\n    state.n = 1 - state.n",
    "for _ in range(2**62):\n    state.z = math.sin(state.z) + 1",
    "while i == 0:\n    try:\n        state.n = countdown(50)\n    except Exception:\n        pass",
]


class Alarm(BaseException):
    pass


@pytest.fixture
def alarm():
    """Call it to have a handler raise `Alarm` in a moment, as Ctrl-C's raises its own."""

    def handle(number, frame):
        raise Alarm

    before = signal.signal(signal.SIGINT, handle)
    yield lambda: threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("number", range(len(ENDLESS)))
def test_a_signal_stops_a_loop_and_leaves_nothing_behind(alarm, number):
    bench = Bench([*ENDLESS, "for _ in range(i):\n    state.n += 1"])
    with pytest.raises(Alarm):
        alarm()
        bench.compiled(number)
    assert bench.compiled(len(ENDLESS), i=1000)["n"] == 1000


def test_closing_the_threads_ends_their_loops():
    bench, threads, started = Bench(ENDLESS[:1]), Threads(1), threading.Event()
    problem = SimpleNamespace(run=lambda *_: (started.set(), bench.compiled(0)))
    threads.submit(problem, None, 1, "ticket")
    started.wait()
    threads.close()
    with pytest.raises(KeyboardInterrupt):
        threads.collect(60)


class Endless(optreward.Rules):
    def each_step(self, world, random):
        while world.step > 200 and not world.put_food(0, 0, world.foods.plant):
            pass


def test_a_signal_stops_a_loop_in_rules(alarm):
    worlds = resolve("ecology", {**SMALL_RUN, "domain.rules": Endless}).worlds()
    worlds.run(Stretch("ERL", 0, None, 1, False), 10**15)
    with pytest.raises(Alarm):
        alarm()
        worlds.run(Stretch("ERL", 0, None, 300, False), 10**15)
