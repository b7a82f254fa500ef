"""Task files and maps, as people write them."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optreward
from optreward import InputError, Machine
from optreward.domains.craft import Craft
from optreward.domains.maps import read_map
from optreward.domains.office import Office
from optreward.machines.conditions import parse_formula, telling_apart
from tests.learners.twin_machines import holds, take
from tests.support import command, study

TASK = Office.built_in_tasks["coffee"]
TEXT = str(TASK)
MAP = "XXXXX\nXA fX\nX XgX\nXXXXX\n"
RETYPED = {
    "Windows": lambda text: "\N{BYTE ORDER MARK}" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \t\n"),
    "comments": lambda text: "# Mine, it's (0,1)\n" + text.replace("\n", " # so\n"),
    "indented": lambda text: "  " + text.replace("\n", " \n\t"),
    "no last line end": str.rstrip,
}


def written(text, name="task.txt"):
    Path(name).write_bytes(text.encode())
    return Path(name)


@pytest.mark.parametrize("form", RETYPED)
def test_retyping_changes_nothing(form):
    assert Machine.read(written(RETYPED[form](TEXT))) == TASK
    clean, retyped = (vars(read_map(written(text))) for text in (MAP, RETYPED[form](MAP)))
    assert retyped == clean


def test_spaces_and_quotes_in_an_edge_change_nothing():
    text = TEXT.replace(",", " , ").replace("&", " & ").replace("(", "( ").replace("'", '"')
    assert Machine.read(written(text)) == TASK


@pytest.mark.parametrize(
    "line",
    [
        "(0,1,'f',__import__('pathlib').Path('ran').touch())",
        "(0,1,'f',ConstantRewardFunction(open('ran','w').write('')))",
        "(0,1,'f',RewardControl())",
        "(0,1,'f',ConstantRewardFunction(1e999))",
        "(0,1,'f',ConstantRewardFunction(0,5))",
        "(0,1,'f n',ConstantRewardFunction(1))",
        "(0,1,'fn',ConstantRewardFunction(1))",
        "(0,1,'(f|n)&g',ConstantRewardFunction(1))",
        "(0,1,'f&',ConstantRewardFunction(1))",
        "(0,1 0,'f',ConstantRewardFunction(1))",
        "(0,1,'f',ConstantRewardFunction(1)",
    ],
)
def test_a_bad_line_is_named_and_never_run(line):
    with pytest.raises(InputError, match=r"task\.txt, line 4: "):
        Machine.read(written(f"0\n\n[1]\n{line}\n"))
    assert not Path("ran").exists()


def chain(states):
    return "0\n[]\n" + "".join(f"({n},{n + 1},'a',0)\n" for n in range(states))


@pytest.mark.parametrize(
    ("key", "text", "words"),
    [
        ("maps", MAP.replace("X XgX", "X gX"), "line 3: the map is ragged"),
        ("tasks", chain(2000), "states: 2,001 is past the limit"),
        ("tasks", chain(500), "cross product with 501 machine states"),
    ],
    ids=["ragged", "machine", "product"],
)
def test_what_cannot_be_used_is_refused_before_any_work(key, text, words):
    with pytest.raises(InputError, match=words):
        optreward.evaluate("craft", settings={f"domain.{key}": str(written(text))})
    assert not Path("runs").exists()


def test_a_bad_task_file_exits_2():
    done = command("evaluate", "craft", "--set", f"domain.tasks={written(chain(2000))}")
    assert done.returncode == 2 and "states: 2,001 is past" in " ".join(done.stderr.split())
    assert not Path("runs").exists()


def test_likely_slips_are_warned_of(caplog):
    edges = [(0, 1, "f", 0), (0, 0, "!n", 0), (1, 2, "z", 1), (5, 1, "g", 0)]
    settings = {"lifetime.steps": 10, "domain.tasks": Machine(edges, terminal=[2])}
    optreward.evaluate("office", lifetimes=1, settings=settings)
    for words in ("never gives the labels z", "'f' and '!n' of state 0 overlap", "[2, 5] are unre"):
        assert words in caplog.text
    caplog.clear()
    optreward.evaluate("office", lifetimes=1, settings={"lifetime.steps": 10})
    assert not caplog.text


LABELS = st.frozensets(st.sampled_from("abcd"))
LITERALS = st.sampled_from(["a", "!a", "b", "!b", "!!c", "True", "!True", "False", "!False"])
CLAUSES = st.lists(LITERALS, min_size=1, max_size=3).map("&".join)


@given(st.lists(CLAUSES, min_size=1, max_size=3).map("|".join), LABELS)
def test_a_formula_means_what_it_says(formula, labels):
    assert parse_formula(formula).holds(labels) == holds(formula, labels)


@given(st.dictionaries(LABELS, st.booleans()).filter(lambda taken: any(taken.values())))
def test_a_written_formula_tells_its_labels_from_the_others(taken):
    sides = ([labels for labels in taken if taken[labels] == side] for side in (True, False))
    formula = telling_apart(*sides)
    assert {labels: holds(formula, labels) for labels in taken} == taken


@pytest.fixture
def published():
    if not (folder := os.environ.get("OPTREWARD_REFERENCE")):
        pytest.skip("OPTREWARD_REFERENCE does not name a folder of published data")
    return Path(folder, "reward-machines")


@pytest.mark.parametrize("domain", [Office, Craft])
def test_every_published_task_loads_and_acts_as_the_built_in_one(published, domain):
    name = domain.__name__.lower()
    theirs = study(name, {"domain.tasks": f"{published}/{name}/t*.txt"}).space.tasks
    for pair in zip(theirs, domain.built_in_tasks.values(), strict=True):
        states = [tuple(machine.initial for machine in pair)]
        for both in states:
            for label in ["", *"abcdefghn"]:
                steps = [take(*each, label, ()) for each in zip(pair, both, strict=True)]
                _, after, pays = zip(*steps, strict=True)
                assert pays[0] == pays[1] and after.count(None) != 1
                if None not in after and after not in states:
                    states.append(after)
        assert len(states) == len(pair[0].states) == len(pair[1].states)


def test_every_published_map_loads_and_is_like_the_generated_ones(published):
    maps = Craft(maps=list(map(str, published.glob("maps/*")))).all_environments()
    assert len(maps) == 11
    maps += Craft(generated=3).all_environments()
    assert len({(each.grid, *each.starts, *sorted(each.letters.values())) for each in maps}) == 1
    assert len({frozenset(each.letters.items()) for each in maps}) == 14


def test_office_has_its_shortest_errands():
    values = optreward.solve("office").query("machine_state == 0")
    start = values[values["state"] == (2, 7)]
    assert (1 + np.log(start["value"]) / np.log(0.9)).round(6).tolist() == [15, 29, 29, 30]


def test_in_the_older_format_a_state_with_no_way_out_is_terminal(caplog):
    edges = "(0,0,'!f',0)\n(0,1,'f&!n',1)\n(0,2,'n',0)\n(1,1,'True',0)\n"
    expected = Machine([(0, 0, "!f", 0), (0, 1, "f&!n", 1), (0, 2, "n", 0)], terminal=[1, 2])
    assert Machine.read(written(f"0 # start\n{edges}")) == expected
    settings = {"lifetime.steps": 10, "domain.tasks": written(f"0\n[]\n{edges}")}
    optreward.evaluate("office", lifetimes=1, settings=settings)
    assert "[1] pay nothing and have no way out" in caplog.text


@pytest.mark.parametrize("row", ["#XX X", "X # X", "#####", "X a #"])
def test_a_row_of_a_map_is_never_lost_to_a_comment(row):
    def load(text):
        return optreward.solve(
            "craft", settings={"domain.maps": written(text), "domain.tasks": "t1"}
        )

    with pytest.raises(InputError, match="line 3: # starts a comment"):
        load(f"XXXXX\nXA bX\n{row}\nXa  X\nXXXXX")
    assert len(load("#####\nXXXXX\nXA bX # top\n# low\nXa  X\nXXXXX"))


def test_a_machine_that_its_authors_code_would_misread_is_saved_with_a_note(caplog):
    TASK.save("plain.txt")
    assert not caplog.text and "Note" not in Path("plain.txt").read_text()
    for edges in ([(0, 0, "a", 1), (0, 0, "!a", 0)], [(0, 1, "a", 1), (0, 2, "!a", 0)]):
        caplog.clear()
        (machine := Machine(edges, terminal=[1, 2])).save("parallel.txt")
        assert "keeps only the last edge" in caplog.text
        assert Path("parallel.txt").read_text().startswith("0 # initial state. Note: ")
        assert Machine.read("parallel.txt") == machine
