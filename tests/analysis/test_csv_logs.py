import csv
import gzip
from pathlib import Path

import pytest

import optreward
from optreward import InputError
from optreward.analysis import csv_logs
from tests.analysis.logs import CHANNELS, close, expected, made_up, saved, statistics_of
from tests.cli.in_process import command

LOG = made_up()
CLEAN = LOG.to_csv(index=False)
GERMAN = LOG.to_csv(index=False, sep=";", decimal=",")
LINES = CLEAN.splitlines(keepends=True)


def grouped(mark):
    return LOG.assign(lifespan=[f"{each:,}".replace(",", mark) for each in LOG["lifespan"]])


SAVED = {
    "semicolons and decimal commas": GERMAN,
    "semicolons and points": LOG.to_csv(index=False, sep=";"),
    "commas and quoted decimal commas": LOG.to_csv(index=False, decimal=","),
    "tabs": LOG.to_csv(index=False, sep="\t"),
    "an index column": LOG.to_csv(),
    "capitals": CLEAN.upper(),
    "German truth": GERMAN.replace("True", "WAHR").replace("False", "FALSCH"),
    "noughts and ones": LOG.astype({"censored": int}).to_csv(index=False),
    "a title": "Lineage of run 3; saved on Monday,,\n\n" + CLEAN,
    "empty rows": "".join(line + "\n" + "," * 14 + "\n" for line in LINES),
    "Windows": "\N{BYTE ORDER MARK}" + GERMAN.replace("\n", "\r\n"),
    "an old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "all quoted": LOG.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "spaces": CLEAN.replace(",", " , "),
    "columns in another order": LOG.iloc[:, ::-1].to_csv(index=False),
    "counts as floats": LOG.astype({"lifespan": float, "agent_id": float}).to_csv(index=False),
    "no death for the living": LOG.assign(
        death_step=LOG["death_step"].mask(LOG["censored"])
    ).to_csv(index=False),
    "thousands": grouped(",").to_csv(index=False),
    "German thousands": grouped(".").to_csv(index=False, sep=";", decimal=","),
    "two files joined": "".join([*LINES[:30], LINES[0], *LINES[30:]]),
}


def written(text, name="log.csv"):
    Path(name).write_bytes(text.encode())
    return name


@pytest.fixture(params=[1 << 21, 700], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(csv_logs, "BLOCK", request.param)


@pytest.mark.parametrize("form", SAVED)
def test_a_log_as_people_save_it_gives_the_same_rows(form, blocks, caplog):
    clean = optreward.Lineage(written(CLEAN, "clean.csv")).frame()
    assert optreward.Lineage(written(SAVED[form])).frame()[list(clean)].equals(clean)
    assert clean["health_norm"].tolist() == LOG["eval_weight_5"].tolist()
    said = "".join(message for message in caplog.messages if "names are assumed" not in message)
    assert "has a second header" in said if "joined" in form else not said
    assert len(optreward.Lineage(["clean.csv", "log.csv"]).logs) == 1


@pytest.mark.parametrize("lost", [5, 20, 21, 100, len(LINES[-1]) - 1])
def test_a_last_line_cut_off_is_skipped_with_a_warning(lost, blocks, caplog):
    assert statistics_of(written(CLEAN[:-lost])) == close(expected(LOG[:-1]))
    assert "log.csv: Its last line, 61, is cut off" in caplog.text


def test_a_gzipped_file_cut_off_gives_its_whole_rows(caplog):
    Path("log.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-500])
    summary = optreward.analyse("log.csv.gz").summary
    assert 45 < summary["lifetimes"] < 60
    assert statistics_of("log.csv.gz") == close(expected(LOG[: summary["lifetimes"]]))
    assert "ends early" in caplog.text


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *(("eval_weight_3", cell) for cell in ("", "nan", "inf", "1e200", "abc", "0,5", "1_0")),
        *(("lifespan", cell) for cell in ("-1", "2.5", "", "1e30")),
        ("censored", "maybe"),
        ("death_step", ""),
    ],
)
def test_a_bad_cell_is_refused_with_its_line(column, cell, blocks):
    log = LOG.astype(str)
    log.loc[40, column] = cell
    with pytest.raises(InputError, match=rf"log\.csv, line 44: {column} = '{cell}' is not"):
        optreward.analyse(written("A title\r\n\r\n" + log.to_csv(index=False)), out="run")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("".join([*LINES[:9], LINES[9][:50] + "\n", *LINES[10:]]), "log.csv, line 10: "),
        ("".join([*LINES[:9], LINES[9].rstrip(), *LINES[10:]]), "log.csv, line 10: 29 cells"),
        (LOG.drop(columns="lifespan").to_csv(), "log.csv, line 1: no column lifespan"),
        (LOG.drop(columns="eval_weight_6").to_csv(), "log.csv, line 1: no column eval_weight_6"),
        (LOG.assign(eval_weight_7=1.5).to_csv(), "log.csv, line 1: its channels"),
        (CLEAN.replace("generation", "LIFESPAN"), "log.csv, line 1: two columns"),
        ("".join(LINES[1:]), "log.csv has no header"),
    ],
    ids=["short", "long", "no fact", "no weight", "other channels", "twice", "no header"],
)
def test_a_faulty_log_exits_2_with_the_file_and_line(text, message):
    done = command("analyse", saved(LOG, "good.csv"), written(text))
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_folder_gives_its_logs_once_and_names_what_it_skips(caplog):
    saved(LOG[:30], "study/a.csv")
    saved(LOG[30:], "study/deeper/b.CSV.gz")
    written("step,agents\n1,60\n", "study/populations.csv")
    assert statistics_of(["study", "study/a.csv"]) == close(expected(LOG))
    assert "populations.csv" in caplog.text
    assert "a.csv is named twice" in caplog.text


def test_a_column_derived_from_the_weights_is_no_channel(caplog):
    log = made_up()
    assert optreward.Lineage(saved(log.assign(eval_weight_sum=1.0))).channels == CHANNELS
    assert "eval_weight_sum" in caplog.text


def test_a_line_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit"):
        optreward.analyse(written(CLEAN + "1" * 3_000_000))
