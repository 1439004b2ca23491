import json
import os

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command line in this process, in an empty folder, and checks its exit status."""
    from isinglass.cli import run

    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        found, (out, err) = run(line.split()), capsys.readouterr()
        assert found == status, err
        return err if status else json.loads(out) if "--json" in line else out

    return call
