"""Running a command as a user would."""

import re
from types import SimpleNamespace

import pytest

from gputree.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder. A failure must be one line, and nothing else."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        words = [w for a in arguments for w in (a.split() if isinstance(a, str) else [str(a)])]
        found = main(words)
        out, err = capsys.readouterr()
        assert found == status, err
        if status:
            assert re.fullmatch(r"error: .*\n", err)
        return SimpleNamespace(out=out, err=err, words=" ".join(out.split()))

    return run
