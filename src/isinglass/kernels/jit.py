"""The project's Numba decorators, and what they need to know of the target."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core import event

from ..core.execution import compilation

# Numba keys a cached function on its own file alone, so a changed helper in another file would
# leave it stale. The digest of all kernel sources goes into the name that the cache is filed under.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:10]
_FLAGS = {"nogil": True, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}


def _register_bytes() -> int:
    features = numba.config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 64 if "+avx512bw" in features else 32


REGISTER_BYTES = _register_bytes()


def _cached(function: Callable[..., Any], **flags: bool) -> Any:
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return numba.njit(cache=True, **_FLAGS, **flags)(function)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(**_FLAGS, **flags)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point that allocates nothing.

    Without reference counts, threads that share an array never write to the same cache line.
    """
    return _cached(function, _nrt=False)


def allocating(function: Callable[..., Any]) -> Any:
    """Compile an entry point that creates arrays."""
    return _cached(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return _cached(function, _nrt=False, no_cpython_wrapper=True)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into the kernels that call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_FLAGS)(function)


class _Watcher(event.Listener):
    """Tells the job's clock when one of these kernels is compiled rather than loaded."""

    def on_start(self, happening: Any) -> None:
        if happening.data["dispatcher"].py_func.__module__.startswith(__package__):
            compilation.start()

    def on_end(self, happening: Any) -> None:
        if happening.data["dispatcher"].py_func.__module__.startswith(__package__):
            compilation.end()


event.register("numba:compile", _Watcher())
