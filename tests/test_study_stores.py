"""Stores of format version 1, damaged stores, and tasks that kill their worker."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from types import FunctionType

import numpy as np
import pytest
import version_1_functions as old
from laws import DATA

import isinglass as ig
from isinglass import study

STORES = Path(__file__).with_name("stores")
RELEASED = DATA.with_name("released")


@pytest.fixture
def copy(tmp_path):
    def call(name, folder=STORES):
        return Path(shutil.copyfile(folder / f"{name}.db", tmp_path / f"{name}.db"))

    return call


def run(function, store, instances=14, **options):
    options = {"seed": 5, "workers": 1} | options
    return study.run(function, old.GRID, instances=instances, store=store, **options)


def first_column(found):
    return next(iter(found.values({"size": 2}).values()))


def test_version_1_opens_whole_and_unchanged(copy):
    path = copy("plain")
    before, found = path.read_bytes(), study.load(path)
    assert found.failures == [({"size": 3}, 1, "ValueError: no luck")]
    assert found.rows()[0]["pair"] == [1, 2] and found.rows()[0]["instances"] == 12
    assert found.values({"size": 3}, skip_failed=True)["word"].tolist() == ["text"] * 11
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", old.STORED)
def test_version_1_resumes(copy, name):
    path = copy(name)
    stored = first_column(study.load(path))
    old.CALLS.clear()
    resumed = first_column(run(old.STORED[name], path))
    assert len(resumed) == 14 and (resumed[:12] == stored).all()
    assert sorted(old.CALLS) == ([12, 12, 13, 13] if name == "plain" else [])
    assert len(first_column(run(old.STORED[name], path, 15))) == 15


OTHERS = {
    "closure": old.scaled(2.001),
    "lambda": lambda size, rng: size - rng.random(),
    "partial": partial(old.shifted, 2.5),
    "monte_carlo": old.energy_at(0.55),
    "prompt": old.typed_at_a_prompt("size + rng.random()"),
}


@pytest.mark.parametrize("name", OTHERS)
def test_version_1_refuses_another_function_of_the_same_name(copy, name):
    before = (path := copy(name)).read_bytes()
    with pytest.raises(ig.InputError, match="different settings"):
        run(OTHERS[name], path)
    assert path.read_bytes() == before


def test_version_1_resumes_when_a_release_draws_other_samples(copy, monkeypatch, caplog):
    sweep = ig.Chains.sweep
    monkeypatch.setattr(ig.Chains, "sweep", lambda self, beta, count: sweep(self, beta, count + 1))
    assert len(first_column(run(old.energy_at(0.5), copy("monte_carlo")))) == 14
    assert "cannot be reproduced exactly" in caplog.text


def test_ready_made_studies_of_version_1_resume(copy):
    options = {"instances": 4, "seed": 5, "workers": 1}
    glass = study.spin_glass(2, [3, 4], [0.5, 1.0], store=copy("glass"), **options)
    energies = glass.study.values({"size": 3})["energy"]
    assert energies[:3].mean(axis=0) == pytest.approx([-0.8512731481481483, -1.1903935185185184])
    assert [row["instances"] for row in glass.rows] == [4] * 4
    plane = study.threshold(2, [4], [0.1], store=copy("threshold"), **options)
    walls = plane.study.values({"size": 4, "p": 0.1})["wall"]
    assert len(walls) == 4 and walls[:3].mean() == pytest.approx(4.472606999162291)


@pytest.mark.skipif(not RELEASED.is_dir(), reason="the samples are not beside the checkout")
@pytest.mark.parametrize("name", ["own", "glass", "plane", "cube"])
def test_the_released_samples_open(copy, name):
    expected = json.loads((RELEASED / "expected.json").read_text())["rows"][f"{name}.db"]
    assert study.load(copy(name, RELEASED)).rows() == expected


@pytest.mark.parametrize("version", [1, 2])
def test_damage_is_harmless_or_refused(copy, version):
    """Version 1 has no checksums, so there a changed digit cannot be seen."""
    path = copy("plain")
    if version == 2:
        run(old.plain, path)

    def content():
        found = study.load(path)
        return found.rows(skip_failed=True), found.failures, found.settings

    intact, expected = path.read_bytes(), content()
    rng, refused = np.random.default_rng(0), 0
    for trial in range(300):
        damaged, at = bytearray(intact), rng.integers(len(intact))
        if trial % 3 == 0:
            damaged[at] ^= 1 << rng.integers(8)
        elif trial % 3 == 1:
            damaged[at : at + 40] = rng.bytes(len(damaged[at : at + 40]))
        else:
            del damaged[at:]
        path.write_bytes(damaged)
        try:
            found = content()
        except ig.InputError:
            refused += 1
        else:
            assert version == 1 or found == expected
    assert refused > 150


def test_a_damaged_store_is_named_and_left_alone(copy, cli):
    path = copy("glass")
    damaged = path.read_bytes().replace(b'"energy": [', b'"energy"; [', 1)
    path.write_bytes(damaged)
    resume = "study glass --dim 2 --sizes 3 --betas 0.5,1 --seed 5 --store glass.db"
    for line in resume, "study export glass.db -o a.csv", "plot glass.db":
        assert "glass.db is damaged" in cli(line, 2)
    assert path.read_bytes() == damaged


def deadly(size, rng, instance):
    if (size, instance) == (3, 9):
        os.kill(os.getpid(), signal.SIGKILL)
    if (size, instance) == (2, 4):
        sys.exit(1)
    return instance


def assert_only_the_guilty_failed(found):
    (first, exited), (second, killed) = ((each[:2], each.error) for each in found.failures)
    assert (first, exited) == (({"size": 2}, 4), "SystemExit: 1")
    assert second == ({"size": 3}, 9) and "killed its worker" in killed
    finished = found.values({"size": 3}, skip_failed=True)["value"]
    assert finished.tolist() == [k for k in range(14) if k != 9]


def test_a_task_that_kills_its_worker_fails_alone(tmp_path):
    sent_by_value = FunctionType(deadly.__code__, globals())  # so no worker imports this file
    found = run(sent_by_value, tmp_path / "a.db", workers=2)
    assert_only_the_guilty_failed(found)
    assert "SIGKILL" in found.failures[1].error


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_task_that_breaks_the_user_s_pool_fails_alone(tmp_path):
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        assert_only_the_guilty_failed(run(deadly, tmp_path / "a.db", executor=pool))


def test_a_worker_that_dies_once_fails_no_task(tmp_path):
    def unlucky(size, rng, instance):
        if (size, instance) == (2, 0) and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return 1.0

    found = run(unlucky, tmp_path / "a.db", workers=2)
    assert (tmp_path / "died").exists() and [row["value"] for row in found.rows()] == [1, 1]


def test_a_task_that_kills_the_coordinator_is_recorded_by_the_next_run(tmp_path):
    program = (
        "import os, isinglass as ig\n"
        "def task(size, rng, instance): return os._exit(7) if instance == 1 else 1.0\n"
        "ig.study.run(task, {'size': 2}, instances=3, store='a.db', seed=0, workers=1)"
    )
    command = [sys.executable, "-c", program]
    assert [subprocess.run(command, cwd=tmp_path).returncode for _ in range(2)] == [7, 0]
    (row,) = (found := study.load(tmp_path / "a.db")).rows()
    assert found.failures[0].instance == 1 and (row["instances"], row["failed"]) == (3, 1)


def test_an_executor_of_the_wrong_kind(tmp_path):
    with pytest.raises(ig.InputError, match="executor is 'tcp"):
        run(old.plain, tmp_path / "a.db", executor="tcp://127.0.0.1:8786")
