import json
import os
import sys
from types import SimpleNamespace

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def nominal_clock(monkeypatch):
    """Time passes by the solvers' stated costs, so a limit cuts at the same step everywhere."""
    from isinglass.core import execution

    paid, pay = [0.0], execution.Stage.pay

    def tick(stage, cost):
        paid[0] += cost
        pay(stage, cost)

    monkeypatch.setattr(execution.Stage, "pay", tick)
    monkeypatch.setattr(execution, "time", SimpleNamespace(monotonic=lambda: 1 + 1e-9 * paid[0]))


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
