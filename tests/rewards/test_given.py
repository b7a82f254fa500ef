from pathlib import Path

import pytest

from optreward import InputError
from optreward.kinds.registry import resolve
from optreward.workflows.given import gather

HEADER = "hungry_thirsty,hungry_quenched,fed_thirsty,fed_quenched"
CLEAN = f"{HEADER},alpha\n-0.05,-0.01,1,0.5,0.3\n0,0,1,1,0.1\n"


def read(content):
    Path("r.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return gather(resolve("hungry-thirsty"), Path("r.csv"), ()).candidates[:, :5].tolist()


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and points": CLEAN.replace(",", ";"),
    "quoted decimal commas": CLEAN.replace("-0.05", '"-0,05"').replace("-0.01", '"-0,01"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "title": "Rewards, second try; final,,,,\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,,,\n\n"),
    "other case": CLEAN.upper().replace("_", " "),
    "spaces": CLEAN.replace(",", " , "),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "other order and a note": "Alpha,note,fed_quenched,fed_thirsty,hungry_quenched,hungry_thirsty\n"
    '0.3,"one, two",0.5,1,-1e-2,-.05\n0.1,,1,1,0,0',
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_spreadsheets_save_it_reads_as_a_clean_one(name):
    assert read(SAVED[name]) == [[-0.05, -0.01, 1, 0.5, 0.3], [0, 0, 1, 1, 0.1]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f"{HEADER}\n-0,05,-0,01,1,1", "line 2: 6 cells under 4"),
        (f"{HEADER}\n0,0,1", "line 2: 3 cells"),
        (f"{HEADER},alpha\n0,0,1,1,1\n,,,,1", "line 3: hungry_thirsty = '' is not a finite"),
        (f"{HEADER}\n0,nan,1,1", "not a finite number"),
        (f"{HEADER}\n0,0,1,1e40", "past the limit"),
        (f'{HEADER}\n0,0,1,"1,000"', "ambiguous"),
        (f"{HEADER}\n", "no rewards"),
        (f"{HEADER},alhpa\n0,0,1,1,0.3", "Did you mean 'alpha'"),
        (f"{HEADER},alpha\n0,0,1,1,3", "line 2: learner.alpha .* limit of 1"),
        (f"{HEADER},Fed_Thirsty\n0,0,1,1,1", "two columns"),
        ("hungry_thirsty,food\n0,1", "no column for hungry_quenched"),
        ("0,0,1,1", "no header"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(content, words):
    with pytest.raises(InputError, match=words):
        read(content)


def test_terms_that_are_left_out_are_0_with_a_warning(caplog):
    assert read("fed_thirsty,fed_quenched,alpha\n1,1,0.1\n,2,0.1")[1] == [0, 0, 0, 2, 0.1]
    assert "no column for hungry_thirsty, hungry_quenched" in caplog.text
    assert "empty cells, the first on line 3" in caplog.text


NAMED = ["a,0,0,1,1", "b,-1,2,3,1", "c,0,,1,0.5"]


def names_read(*rows):
    Path("r.csv").write_text("\n".join([f"name,{HEADER}", *rows]))
    return gather(resolve("hungry-thirsty"), Path("r.csv"), ()).names


@pytest.mark.parametrize(
    "summary",
    [
        ["Total,-1,2,5,2.5"],
        [",-1,2,5,2.5"],
        ["Average:,-0.33,0.67,1.67,0.83"],
        ["Mittelwert,-0.333333333,1,1.666666667,0.833333333"],  # without the empty cell
        ["Mean of all rewards,,,1.7,0.8"],
        ["", "Median,0,0,1,1", "MIN,-1,0,1,0.5", "Max,0,2,3,1", "Std. dev.,0.58,1.15,1.15,0.29"],
    ],
)
def test_rows_that_really_sum_up_the_others_are_skipped(summary, caplog):
    assert names_read(*NAMED, *summary) == ["a", "b", "c"]
    assert caplog.text.count("of other rows, and is skipped") == len(list(filter(None, summary)))


def test_a_summary_may_stand_first_or_after_each_group():
    assert names_read("Total,-1,2,5,2.5", *NAMED) == ["a", "b", "c"]
    groups = [*NAMED[:2], "Subtotal,-1,2,4,2", NAMED[2], "d,1,1,1,1", "Subtotal,1,1,2,1.5"]
    assert names_read(*groups, "Grand total,0,3,6,3.5") == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    "row",
    ["all,-1,2,5,2.5", "max speed,0,2,3,1", "mean,0,1,2,1", "Total,-1,2,5,2.6", "max,1,1,1,1"],
)
def test_a_reward_is_scored_unless_both_its_name_and_its_numbers_make_it_a_summary(row):
    assert names_read(*NAMED, row)[-1] == row.partition(",")[0]


@pytest.mark.parametrize(
    ("gaps", "count"), [(("\n", "\n"), 3), (("\n\n", "\n\n"), 3), (("\n", "\n\n"), 2)]
)
def test_without_names_a_sum_is_a_reward_unless_it_is_set_apart(gaps, count):
    assert len(read(f"{HEADER}\n0,0,1,0{gaps[0]}0,0,0,1{gaps[1]}0,0,1,1")) == count


def test_a_row_with_both_values_and_a_formula_is_refused():
    with pytest.raises(InputError, match="line 3 has both a formula and values"):
        read(f"{HEADER},formula\n,,,,meal\n0,0,1,1,2 * meal")
