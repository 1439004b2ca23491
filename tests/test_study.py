import csv
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import FunctionType

import numpy as np
import pytest
from distributed import Client
from laws import log_z

import isinglass as ig
from isinglass import study
from isinglass.study import crossing, executors, physics

GRID, CALLS = {"size": [1, 2], "p": [0.1, 0.2]}, []


def task(size, p, rng):
    CALLS.append((size, p))
    return {"x": size * rng.random() + p, "pair": rng.random(2)}


def flaky(size, rng, instance):
    if instance == 2 and size == 1:
        raise ig.NotConverged("=too hard")
    return 1.0


@pytest.fixture
def run(tmp_path):
    def call(function=task, grid=GRID, name="a.db", **options):
        return study.run(
            function,
            grid,
            store=tmp_path / name,
            **{"instances": 20, "seed": 1, "workers": 1} | options,
        )

    return call


def test_results_depend_on_neither_order_workers_nor_restarts(run):
    expected = run().rows()
    sent_by_value = FunctionType(task.__code__, {"CALLS": []})  # so no worker imports this file
    assert run(sent_by_value, name="b.db", workers=2).rows() == expected
    run(name="c.db", grid={"p": np.array([0.2]), "size": [2.0]}, instances=7)
    with ThreadPoolExecutor(3) as pool:
        assert run(name="c.db", executor=pool).rows() == expected
    assert run(name="d.db", seed=2).rows() != expected


def test_a_worker_loads_no_more_than_its_function_needs(run):
    found = run(lambda point, rng: "numba" in sys.modules, {}, instances=1, workers=2)
    assert found.values({})["value"].tolist() == [False]


def test_only_what_is_missing_is_computed(run):
    run()
    CALLS.clear()
    assert run(instances=5).rows()[0]["instances"] == 5 and not CALLS
    assert (
        run(instances=23).values({"size": 1, "p": 0.1})["pair"].shape == (23, 2)
        and len(CALLS) == 12
    )


def test_other_settings_and_other_files_are_refused(run, tmp_path):
    run()
    with pytest.raises(ig.InputError, match="different settings: its seed is 1"):
        run(seed=2)
    with pytest.raises(ig.InputError, match="different settings: its function is 'task'"):
        run(lambda point, rng: 1.0)
    with pytest.raises(ig.InputError, match="must take"):
        run(task, {"other": [1]})
    (tmp_path / "notes.db").write_text("my notes, which are not a database" * 9)
    with pytest.raises(ig.InputError, match="not a database"):
        run(name="notes.db")
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(ig.InputError, match="newer"):
        run()


def test_a_task_s_stream_is_part_of_the_format(run):
    found = run(lambda point, rng: rng.integers(1000), {"n": 3}, instances=3)
    assert found.values({"n": 3})["value"].tolist() == [869, 953, 182]


def test_failures_are_recorded_and_never_averaged_away(run, tmp_path):
    found = run(flaky, {"size": [1, 2]})
    assert [failure[1:] for failure in found.failures] == [(2, "NotConverged: =too hard")]
    assert [(row["failed"], row["value"]) for row in found.rows()] == [(1, None), (0, 1.0)]
    assert found.rows(skip_failed=True)[0]["value"] == 1
    with pytest.raises(ig.NotConverged, match="1 tasks failed"):
        found.bootstrap(lambda means: means["value"], {"size": 1})
    found.to_csv(tmp_path / "a.csv")
    rows = list(csv.DictReader((tmp_path / "a.csv").open()))
    assert len(rows) == 40 and rows[2]["error"] == "NotConverged: =too hard"


def test_the_bootstrap_of_a_ratio(run):
    found = run(
        lambda point, rng: {"a": rng.normal(4, 1), "b": rng.normal(2, 0.5)}, {}, instances=2000
    )
    value, error = found.bootstrap(lambda means: means["a"] / means["b"], {})
    assert abs(value - 2) < 4 * error and error == pytest.approx(np.sqrt(0.5 / 2000), rel=0.15)


def test_the_crossing_and_its_drift():
    sizes, x = np.repeat([8.0, 16, 32], 5), np.tile(np.linspace(0.1, 0.12, 5), 3)
    noise = np.random.default_rng(0).normal(0, 0.002, (200, 15))
    (steady, *_), (drifting, *_) = (
        crossing.find(sizes, x, np.tanh((0.109 + shift / sizes - x) * sizes**0.7 * 5) + noise)
        for shift in (0, 0.03)
    )
    assert abs(steady.value - 0.109) < 3 * steady.stderr < 0.001
    assert abs(drifting.value - 0.109) < 3 * drifting.stderr < 0.005
    assert crossing.find(sizes, x, sizes + noise) is None


@pytest.mark.parametrize("omega", [0.8, 1.3, 2.0])
def test_a_correction_to_scaling_is_taken_out(omega):
    sizes, x = np.repeat([4.0, 6, 8, 12], 5), np.tile(np.linspace(0.8, 1, 5), 4)
    noise = np.random.default_rng(0).normal(0, 0.0005, (200, 20))
    values = np.tanh((x - 0.92) * sizes**0.5) - 0.04 * (4 / sizes) ** omega + noise
    found = crossing.find(sizes, x, values).crossing
    uncorrected = crossing._fit(sizes, x, values).crossings[0]
    assert abs(found.value - 0.92) < 2 * found.stderr
    assert abs(found.value - 0.92) < abs(uncorrected - 0.92) / 2


def test_only_curves_that_change_order_cross():
    sizes, x = np.repeat([8.0, 16, 32], 5), np.tile(np.linspace(0.1, 0.12, 5), 3)
    noise = np.random.default_rng(0).normal(0, 0.002, (200, 15))
    merging = np.exp(-sizes * np.exp(-500 * (x - 0.1)))
    beyond = np.tanh((0.122 - x) * sizes**0.7 * 5)
    for values in merging, beyond, 0 * x:
        assert crossing.find(sizes, x, values + noise) is None


def test_far_points_do_not_pull_the_crossing():
    places = [0.02, 0.06, 0.1, 0.105, 0.11, 0.115, 0.2, 0.3]
    sizes, x = np.repeat([8.0, 16, 32], 8), np.tile(places, 3)
    noise = np.random.default_rng(0).normal(0, 0.002, (200, 24))
    found, nu, _ = crossing.find(sizes, x, np.tanh((0.109 - x) * sizes**0.7 * 5) + noise)
    assert abs(found.value - 0.109) < 3 * found.stderr < 0.001
    assert nu == pytest.approx(1 / 0.7, rel=0.1)


def slow(size, rng, instance):
    if instance > 4:
        ig.Chains(ig.models.lattice((8, 8), rng=rng), 64).sweep(1.0, 10**12)
    return 1.0


def test_a_time_limit_keeps_what_is_finished(run):
    ig.Chains(ig.models.lattice((8, 8), rng=0), 64).sweep(1.0)
    with pytest.raises(ig.NotConverged, match="1 of 20 tasks stored; run again") as refusal:
        run(slow, {"size": [1]}, time_limit=0.3)
    assert refusal.value.result.rows()[0]["instances"] == 1
    assert run(slow, {"size": [1]}, instances=5, time_limit=60).rows()[0]["instances"] == 5


def test_the_domain_wall_is_the_exact_log_odds():
    (i, j, *_), rng = physics._strip(4), np.random.default_rng(3)
    y, beta = physics._noisy_signs(len(i), 0.15, rng), np.log(0.85 / 0.15) / 2
    wall = log_z(ig.Ising.from_edges(i, j, y), beta) - log_z(
        ig.Ising.from_edges(i, j, np.append(y[:-4], -y[-4:])), beta
    )
    assert physics.domain_wall(4, 0.15, np.random.default_rng(3))["wall"] == pytest.approx(
        wall * np.tanh(wall / 2)
    )


def test_ready_made_studies(cli):
    found = cli(
        "study threshold --sizes 4,10 --p 0.07,0.11,0.15 --instances 150 --seed 1 --workers 1 "
        "--store t.db --json"
    )
    assert len(found["rows"]) == 6 and abs(found["threshold"] - 0.1092) < 3 * found["stderr"] < 0.03
    assert "its dim is 2" in cli(
        "study threshold --dim 3 --sizes 4 --p 0.2 --seed 1 --store t.db", 2
    )
    rows = cli(
        "study threshold --dim 3 --sizes 3 --p 0.1,0.4 --instances 8 --workers 1 --store u.db "
        "--json"
    )["rows"]
    assert rows[0]["binder"] > 0.9 > 0.3 > rows[1]["binder"]
    rows = cli(
        "study glass --dim 0 --sizes 12 --betas 0.3,3 --instances 30 --workers 1 --store g.db "
        "--json"
    )["rows"]
    assert abs(rows[0]["energy"] + 0.15 * 11 / 12) < 4 * rows[0]["energy_stderr"] + 0.003
    assert all(cli(f"plot {name}.db") and os.path.getsize(f"{name}.png") for name in "tg")  # noqa: PTH202


def stored(path):
    if not path.exists():
        return 0
    with closing(sqlite3.connect(path, timeout=30)) as db:
        tables = db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
        return db.execute("SELECT count(*) FROM tasks").fetchone()[0] if tables else 0


def wait_for(condition):
    stop = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < stop
        time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def start(tmp_path):
    """Starts a Python module in a process of its own, which is killed when the test ends."""
    with ExitStack() as stack:

        def call(line):
            command = [sys.executable, "-m", *line.split()]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, **quiet))
            stack.callback(process.kill)
            return process

        yield call


def test_killing_a_dask_worker_and_then_the_coordinator_loses_nothing(cli, start, tmp_path):
    port, store = free_port(), tmp_path / "a.db"
    address = f"tcp://127.0.0.1:{port}"
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    start(f"dask scheduler --port {port} {local}")
    doomed, _ = (start(f"dask worker {address} --nthreads 1 --no-nanny {local}") for _ in range(2))
    line = "study threshold --sizes 4,6 --p 0.1,0.12 --json"
    remote = f"{line} --store a.db --scheduler {address}"
    with Client(address, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        # This study is far too long to finish before the coordinator is killed.
        coordinator = start(f"isinglass {remote} --instances 10000")
        wait_for(lambda: stored(store) > 20)
        doomed.kill()
        before = stored(store)
        wait_for(lambda: stored(store) > before + 20)
        before = stored(store)
        coordinator.kill()
        assert coordinator.wait() == -signal.SIGKILL and stored(store) >= before

        instances = study.load(store).instances + 5
        resumed = cli(f"{remote} --instances {instances}")
        assert resumed == cli(f"{line} --instances {instances} --store b.db --workers 1")
        assert stored(store) == 4 * instances

        options = {"instances": 9, "store": "c.db", "seed": 0, "executor": client}
        found = study.run(lambda size, rng: size, {"size": [4]}, **options)
        assert found.values({"size": 4})["value"].tolist() == [4] * 9
    with study.dask_executor(address) as pool:
        model = ig.models.sk(60, rng=0)
        on_cluster = ig.log_partition(model, 0.5, rng=0, executor=pool)
        assert on_cluster.value == ig.log_partition(model, 0.5, rng=0).value


def test_an_unreachable_scheduler(cli, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECTING", 0.2)
    assert "cannot reach" in cli(
        f"study threshold --sizes 4 --p 0.1 --store a.db --scheduler tcp://127.0.0.1:{free_port()}",
        2,
    )


def test_a_full_disk_leaves_the_store_intact(run, tmp_path, monkeypatch):
    connect = sqlite3.connect

    def cramped(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 12")
        return db

    with (
        monkeypatch.context() as patch,
        pytest.raises(ig.InputError, match=r"disk is full.*intact"),
    ):
        patch.setattr(sqlite3, "connect", cramped)
        run(instances=2000)
    assert 0 < stored(tmp_path / "a.db") < 8000
    assert run(instances=2000).rows() == run(instances=2000, name="b.db").rows()
