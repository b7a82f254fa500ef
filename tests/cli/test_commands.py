import subprocess
import sys
from pathlib import Path

import pytest

from optreward import InputError
from optreward.cli.flags import parse_settings
from tests import support
from tests.cli.in_process import command, summary_of
from tests.support import SMALL, TERMS, flags


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["search", "hungry-thirsy"], "Did you mean 'hungry-thirsty'?"),
        (["search", "hungry-thirsty", "--set", "learner.alpha=nan"], "finite"),
        (["search", "hungry-thirsty", "--workers", "0"], "limit"),
        (["search", "broken.toml"], "line 2"),
        (["search", "hungry-thirsty", "--out", "."], "something other than a run"),
        (["evaluate", "hungry-thirsty", "--reward", "-1,0"], ", ".join(TERMS)),
        (["reproduce", "singh"], "singh-2009"),
        (["report", "."], "not a run folder"),
    ],
)
def test_bad_input_exits_2_with_one_message(words, message):
    Path("broken.toml").write_text("[domain]\nname = boxes\n")
    done = command(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not Path("runs").exists()


def test_the_process_itself_exits_2_with_one_message():
    done = support.command("search", "hungry-thirsy")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)


def test_a_search_prints_plain_progress_and_a_table_and_its_winner_can_be_scored_again():
    done = support.command("search", "hungry-thirsty", *flags(SMALL), "--out", "found")
    assert "choosing" in done.stderr
    assert not set("\x1b\r") & set(done.stderr + done.stdout)
    assert all(word in done.stdout for word in [*TERMS, "baseline", str(Path("found/report.html"))])
    words = ["--reward", "-0.1,0,1,1", "--reward=0,0,1,2", "--from", "found", "--lifetimes", 5]
    candidates = summary_of("evaluate", "hungry-thirsty", *flags(SMALL), *words)["candidates"]
    assert [each["reward"]["fed_quenched"] for each in candidates[:2]] == [1, 2]
    assert [each["fitness"]["n"] for each in candidates] == [5, 5, 5]


def test_set_takes_toml_or_a_bare_word():
    given = ["seed=1", "learner.ties = random", "learner.alpha=[0.1, 0.3]", "search.budget=5e9"]
    assert list(parse_settings(given).values()) == [1, "random", [0.1, 0.3], 5e9]
    for wrong in ("seed", "seed=", "learner.alpha=[0.1"):
        with pytest.raises(InputError):
            parse_settings([wrong])


def test_help_imports_no_heavy_library():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "optreward", "--help"], capture_output=True
    )
    imported = {line.split()[-1] for line in trace.stderr.decode().splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "pandas", "pydantic", "ray"}


def test_a_name_stays_text_in_any_terminal():
    Path("named.csv").write_text("name,fed_thirsty\n\x1b[31mZo\xeb,1\n", encoding="utf-8")
    words = ["evaluate", "hungry-thirsty", "--rewards", "named.csv", *flags(SMALL)]
    done = support.command(*words, env={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0, done.stderr
    assert "?[31mZo\\xeb" in done.stdout
    assert "\x1b" not in done.stdout
