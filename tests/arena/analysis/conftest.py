import json
import signal

import pytest

from batchmate.cli.main import run_command

SCHOLARS_MATE = "1. e4 e5 2. Qh5 Nc6 3. Bc4 Nf6 4. Qxf7# 1-0\n"


@pytest.fixture
def analyse(tmp_path, monkeypatch, capsysbinary):
    """Runs the command in this process, on a file that it first writes if given its content."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)

    def run(name, *flags, content=None, nodes=200, status=0):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        limits = ["--nodes", nodes] if nodes else []
        with pytest.raises(SystemExit) as stop:
            run_command(list(map(str, ["analyse", name, "--option", "Hash=4", *limits, *flags])))
        out, err = (text.decode(errors="surrogateescape") for text in capsysbinary.readouterr())
        assert stop.value.code == status, err
        run.stderr = err
        return json.loads(out) if "--json" in flags else out

    return run
