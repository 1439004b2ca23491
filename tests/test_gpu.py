import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import isinglass as ig

needs_extra = pytest.mark.skipif(
    not importlib.util.find_spec("numba_cuda"), reason="needs the cuda extra"
)


def has_gpu():
    try:
        ig.Chains(ig.models.sk(2), 1, device="cuda")
    except ig.InputError:
        return False
    return True


def run_checks(**variables):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-n0",
        "-q",
        "-Wdefault",
        Path(__file__).with_name("gpu_checks.py"),
    ]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]


def test_law_in_the_simulator():
    run_checks(NUMBA_ENABLE_CUDASIM="1")


def test_law_on_a_gpu():
    if not has_gpu():
        pytest.skip("there is no GPU")
    run_checks()


def test_no_gpu_names_the_remedy():
    if has_gpu():
        pytest.skip("there is a GPU")
    with pytest.raises(ig.InputError, match=r"device='cpu'|pip install"):
        ig.log_partition(ig.models.sk(4), device="cuda")
    with pytest.raises(ig.InputError, match="'cpu' or 'cuda'"):
        ig.Chains(ig.models.sk(4), 1, device="tpu")


@needs_extra
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_kernel_compiles_to_ptx(dtype, monkeypatch):
    from numba import cuda, typeof

    from isinglass.kernels import cuda as kernels

    # Numba asks the card which architecture to compile device functions for.
    monkeypatch.setattr(
        "numba.cuda.dispatcher.get_current_device",
        lambda: SimpleNamespace(compute_capability=(9, 0)),
    )

    def like(kind, dimensions=1):
        return np.zeros((1,) * dimensions, kind)

    bits, streams, table, reals = like("u1", 2), like("u8", 2), like("f8", 2), like(dtype)
    graph, matrix = (like("u4"), like("u4"), reals, reals), (like(dtype, 2), reals, like(bool))
    examples = {
        "sweep_colour": (bits, streams, graph, like("i8"), dtype(0), reals, True),
        "partial_energies": (bits, graph, table),
        "add_parts": (table, table, 0),
        "resample": (bits, like("i8"), bits),
        "sweep_dense": (bits, streams, matrix, like(dtype, 2), 0, reals, reals, table, True),
    }
    for name, arguments in examples.items():
        ptx, _ = cuda.compile_ptx(
            getattr(kernels, name).py_func, tuple(map(typeof, arguments)), cc=(9, 0), abi="numba"
        )
        assert ".entry" in ptx
        if name == "sweep_colour" and dtype is np.float32:
            assert ".f64" not in ptx  # a stray Python float would halve its speed
            assert ".local" not in ptx  # the eight fields stay in registers
