import json
import shlex
import signal
import subprocess

import pytest

from tests.cli.in_process import summary_of
from tests.cli.slow_motion import paused_at
from tests.support import OPTREWARD, SMALL, flags, unix

LONG = ["search", "hungry-thirsty", *flags({**SMALL, "lifetime.steps": 100_000}), "--workers", "1"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return summary_of(*LONG, "--out", tmp_path_factory.mktemp("unbroken"))


@unix
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT", "SIGTERM"])
def test_a_stopped_run_resumes_to_the_summary_of_an_unbroken_one(name, unbroken):
    number = signal.Signals[name]
    with subprocess.Popen([*OPTREWARD, *LONG], stderr=subprocess.PIPE, text=True) as process:
        part = paused_at(process, "runs/*/parts/*.parquet")
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        message = process.communicate()[1]
    folder = part.parent.parent
    assert not (folder / "summary.json").exists()
    again = [*LONG, "--out", str(folder)]
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        assert "Traceback" not in message
        assert shlex.split(message.partition("To resume:")[2]) == [*OPTREWARD, *again]
    assert summary_of(*again) == unbroken
    attempts = json.loads((folder / "run.json").read_text())["attempts"]
    assert 0 < attempts[-1]["simulated"] < unbroken["steps"]
