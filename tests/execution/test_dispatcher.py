import pytest

from optreward.execution.dispatcher import Dispatcher, Work
from optreward.problems.interface import Reply


class Stack:
    """An executor that answers the last unit first, and every other time has nothing."""

    def __init__(self, workers, room):
        self.workers = workers
        self.room = room
        self.tickets = []
        self.most_in_flight = 0
        self.waits = 0

    def submit(self, runner, unit, steps, ticket):
        self.tickets.append(ticket)
        self.most_in_flight = max(self.most_in_flight, len(self.tickets))

    def collect(self, timeout):
        self.waits += 1
        return [] if self.waits % 2 else [(self.tickets.pop(), Reply(1))]


@pytest.mark.parametrize(("workers", "room", "in_flight"), [(2, 4, 4), (2, 2, 2), (0, 0, 1)])
def test_all_work_ends_and_no_more_is_in_flight_than_fits(workers, room, in_flight):
    executor = Stack(workers, room)
    ended = []
    ticks = []

    def work(name, calls_left):
        def on_reply(reply):
            if calls_left > 1:
                return work(name, calls_left - 1)
            ended.append(name)

        assert len(executor.tickets) < in_flight  # It is made only once it can be submitted.
        return Work(None, name, 1, on_reply)

    dispatcher = Dispatcher(executor, lambda: ticks.append(None))
    dispatcher.run(work(name, calls_left=1 + name % 3) for name in range(9))
    assert sorted(ended) == list(range(9))
    assert executor.most_in_flight == in_flight
    assert len(ticks) == executor.waits == 2 * 18
