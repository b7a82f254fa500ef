"""The command line without a new process, for tests in which the process is not the point."""

import contextlib
import io
import json
import logging
import subprocess
import sys
from unittest import mock

from optreward import cli


def command(*words):
    """As `tests.support.command`."""
    words = ["optreward", *map(str, words)]
    stdout, stderr = io.StringIO(), io.StringIO()
    logger = logging.getLogger("optreward")
    with (
        mock.patch.object(sys, "argv", words),
        mock.patch.object(logger, "handlers", list(logger.handlers)),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
    ):
        try:
            status = cli.run_command()
        except SystemExit as leaving:
            status = leaving.code
    return subprocess.CompletedProcess(words, status, stdout.getvalue(), stderr.getvalue())


def summary_of(*words):
    done = command(*words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
