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
