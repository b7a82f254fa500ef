"""Machines around a stepped domain, against a plain twin and against the tabular cross product."""

import pickle

import numpy as np
import pytest

import optreward
from optreward.domains.enumeration import enumerate_domain
from optreward.domains.product import cross
from optreward.domains.tables import TERMINAL
from optreward.machines.label_bits import labels_of
from optreward.machines.wiring import wire
from optreward.simulators import dynamics
from optreward.simulators.compiled_simulator import CompiledSimulator
from optreward.simulators.dynamics import DRAW, GOES_ON, PAUSED, RESET, STEP, TERMINATED
from optreward.simulators.machine_dynamics import MachineDynamics
from tests.simulators import yard
from tests.simulators.yard import HASTY, TASKS, ListedYard, SteppedYard

GAMMA = 0.8


@pytest.fixture(scope="module")
def stepped():
    return CompiledSimulator(SteppedYard(), labelled=True)


class Stepper:
    """The second of two rows, so that a row's place matters."""

    def __init__(self, made):
        self.rows = np.zeros(2, made.row)
        self.row = self.rows[1]
        self.session = made.open(self.rows, None)
        self.ask(DRAW)

    def ask(self, request, action=0):
        self.row["action"] = action
        function = dynamics.FUNCTION(self.session.address)
        return function(request, 1, 7, 0, 0, self.session.shared, self.rows[1:].ctypes.data)


def random_machine(generator):
    formulas = ["k", "!k", "d|p", "a&k", "!p&!d", "True", "x|k&!a", "False", "z"]
    edges = [
        (int(source), int(generator.integers(5)), str(generator.choice(formulas)), pay)
        for source in (0, 0, *generator.integers(4, size=8))
        for pay in [float(generator.integers(-2, 3))]
    ]
    return optreward.Machine(edges, terminal=[4])


def taken(machine, state, labels):
    """The number of the edge, or None; and the state reached, or None if the machine ends."""
    for number in machine.matches(frozenset(labels)).get(state, []):
        target = machine.edges[number].target
        return number, None if target in machine.terminal else target
    return None, None


@pytest.mark.parametrize("seed", range(8))
def test_it_equals_a_plain_twin(stepped, seed):
    generator = np.random.default_rng(seed)
    tasks = [random_machine(generator) for _ in range(3)]
    machines = [random_machine(generator) for _ in range(3)]
    places = [(turn, state) for turn in range(3) for state in machines[turn].states]
    stepper = Stepper(pickle.loads(pickle.dumps(MachineDynamics(stepped, tasks, machines, "kd"))))
    for episode in range(30):
        turn = episode % 3
        task, machine = tasks[turn], machines[turn]
        cell, task_state, state = yard.START, task.initial, machine.initial
        status = stepper.ask(RESET)
        for action in generator.integers(4, size=15):
            one_hot = [place == (turn, state) for place in places]
            assert stepper.row["observation"].tolist() == [cell % 4, cell // 4, *one_hot]
            assert stepper.row["progress"][["task", "machine_state"]].item() == (turn + 1, state)
            status = stepper.ask(STEP, action)

            bump = yard.moved(cell, action) == cell
            cell = yard.moved(cell, action)
            task_edge, task_state = taken(task, task_state, yard.LABELS[cell])
            edge, state = taken(machine, state, yard.LABELS[cell])
            edges = [
                (owner, number) == (turn, edge)
                for owner in range(3)
                for number in range(len(machines[owner].edges))
            ]
            failed = task_edge is None
            finished = task_state is None and not failed
            pay = 0 if failed else task.edges[task_edge].reward
            written = 0 if edge is None else machine.edges[edge].reward
            labels = [letter in yard.LABELS[cell] for letter in "kd"]
            ends = task_state is None or cell == yard.EXIT
            reached = [place == (turn, state) and not ends for place in places]
            expected = [0, cell % 4, bump, finished, failed, pay, written]
            expected += labels + edges + one_hot + reached
            assert stepper.row["amounts"].tolist() == expected
            assert labels_of(stepper.row["progress"]["labels"]) == set(yard.LABELS[cell])
            if ends:
                assert status == TERMINATED
                break
            assert status == (PAUSED if state is None else GOES_ON)
            if state is None:
                state = machine.initial


@pytest.mark.parametrize("machines", [TASKS, HASTY])
def test_it_equals_the_cross_product_of_the_same_gridworld(stepped, machines):
    tables = enumerate_domain(ListedYard(), functions=[])
    agent = wire(machines, tables.labels, tables.measured)
    product = cross(tables, wire(TASKS, tables.labels, tables.measured), agent)
    generator = np.random.default_rng(0)
    values = generator.normal(size=len(agent.values))
    pays = agent.pays(values[None], np.ones(1), np.array([GAMMA]))[0]
    (potentials,) = agent.potentials(values[None])[:, :-1]
    weights = np.concatenate([values, -potentials, GAMMA * potentials])
    stepper = Stepper(MachineDynamics(stepped, TASKS, machines))
    statuses = set()
    for episode in range(200):
        state = product.start_state[product.first_start[episode % 2]]
        stepper.ask(RESET)
        for action in generator.integers(4, size=20):
            seen, machine_state = divmod(product.observation[state], agent.states)
            x, y, *one_hot = stepper.row["observation"]
            assert (4 * y + x, np.argmax(one_hot)) == (tables.observations[0][seen], machine_state)
            status = stepper.ask(STEP, action)

            outcome = product.first_outcome[4 * state + action]
            state, kind = product.successor[outcome], product.kind[outcome]
            _, _, bump, finished, failed, pay, _, *of_agent = stepper.row["amounts"]
            expected = pays[product.situation[kind], product.machine_state[kind]]
            assert of_agent @ weights == pytest.approx(expected, abs=1e-12)
            assert [bump, finished, failed] == product.events[kind, :3].tolist()
            assert pay == pytest.approx(product.gains[kind], abs=1e-12)
            assert (status == PAUSED) == product.pauses[kind]
            assert (status == TERMINATED) == (state == TERMINAL)
            statuses.add(status)
            if state == TERMINAL:
                break
    assert (PAUSED in statuses) == (machines is HASTY)


def test_an_edge_pays_a_function_of_the_states_and_the_action(stepped):
    def gain(state, action, reached):
        return 100 * state.cell + 10 * action + 1 / (reached.cell - 6)

    task = optreward.Machine([(0, 0, "True", gain)])
    stepper = Stepper(MachineDynamics(stepped, [task], [task]))
    stepper.ask(RESET)
    stepper.ask(STEP, 3)
    assert stepper.row["amounts"][5:8].tolist() == [529.5, 529.5, 529.5]
    stepper.ask(STEP, 1)
    stepper.ask(STEP, 1)
    assert np.isnan(stepper.row["amounts"][5])
    with pytest.raises(optreward.InputError, match="'gain' of an edge raised ZeroDivisionError"):
        stepper.session.explain(None)


class Forms(SteppedYard):
    form: int = 0

    def labels(self, state):
        if self.form == 1:
            return ("k" if state.cell == 1 else "") + ("zA" if state.cell < 4 else "")
        if self.form == 2 and state.cell > 3:
            return None
        return "k!"[: state.cell]


class Listed(SteppedYard):
    def labels(self, state):
        return [letter for letter in ("k", "z") if state.cell == 1 or letter == "z"]


@pytest.mark.parametrize(
    ("simulator", "expected"), [(Forms(form=1), "kzA"), (Forms(form=2), "k"), (Listed(), "kz")]
)
def test_labels_may_be_joined_or_listed(simulator, expected):
    program = CompiledSimulator(simulator, labelled=True)
    rows = np.zeros(1, program.row)
    session = program.open(rows, None)
    session.ask(RESET, 0, 0)
    session.ask(STEP, 0, 0)
    assert labels_of(rows["state"]["labels"][0]) == set(expected)


def test_a_label_that_is_no_letter_is_named_in_python_and_in_compiled_code():
    program = CompiledSimulator(Forms(form=2), labelled=True)
    with pytest.raises(optreward.InputError, match=r"labels gave 'k!'\. It must give single"):
        program.try_out(20)
    rows = np.zeros(1, program.row)
    rows["state"]["now"]["cell"] = 2
    with pytest.raises(optreward.InputError, match="labels gave 'k!'"):
        program.open(rows, None).ask(STEP, 0, 0)
