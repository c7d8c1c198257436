"""Running a command in this process, which saves importing PyTorch, XGBoost or Ray again."""

import contextlib
import io
import json
import signal
from unittest import mock

import pytest

from batchmate.cli.main import run_command


class RefusedError(Exception):
    """The command failed, with this one line."""


def run_here(*arguments):
    """Return the command's JSON, with its stderr under "stderr"."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(signal, "signal"),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        run_command([*map(str, arguments), "--json"])
    if stop.value.code:
        (line,) = err.getvalue().splitlines()
        raise RefusedError(line)
    return json.loads(out.getvalue()) | {"stderr": err.getvalue()}
