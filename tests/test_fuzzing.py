import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="The cap on memory is Linux's")
def test_our_parsers_give_a_result_or_a_message():
    program = [sys.executable, "-m", "tests.fuzzing", "300", "0"]
    done = subprocess.run(program, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
