"""The one pass: pieces are decoded and tallied on threads, and merged in their order."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby

from optreward.analysis.logs import Log, Piece, as_arrays
from optreward.analysis.tally import FACTS, Tally, TallySettings, tally

MAX_THREADS = 8  # Each holds a decoded piece, and more would only wait for Python.


def scan(
    logs: Sequence[Log], settings: TallySettings, workers: int, seen: Callable[[int, int], None]
) -> Iterator[Tally]:
    """Each log's tally. `seen` is told the logs finished, and the lifetimes just read."""
    for number, tallies in groupby(_pieces(logs, settings, workers), lambda pair: pair[0]):
        whole = Tally()
        for _, part in tallies:
            whole.add(part)
            seen(number, sum(moments.n for moments in part.stretches.values()))
        yield whole


def _pieces(
    logs: Sequence[Log], settings: TallySettings, workers: int
) -> Iterator[tuple[int, Tally]]:
    def work(number: int, piece: Piece) -> tuple[int, Tally]:
        return number, tally(settings, as_arrays(piece()))

    threads = min(workers, MAX_THREADS)
    waiting: deque[Future[tuple[int, Tally]]] = deque()
    with ThreadPoolExecutor(threads, "optreward") as pool:
        for number, log in enumerate(logs):
            for piece in log.pieces([*FACTS, *settings.genes]):
                waiting.append(pool.submit(work, number, piece))
                if len(waiting) > threads:
                    yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
