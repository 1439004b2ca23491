"""Measurements behind the figures in the docs. Run each as ``python -m benchmarks.NAME``."""

import os

# The peers and BLAS read these when they load, and every comparison is on one core.
for _library in "OMP", "OPENBLAS", "RAYON":
    os.environ.setdefault(f"{_library}_NUM_THREADS", "1")
