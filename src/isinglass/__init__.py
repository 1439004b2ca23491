"""Checked samples, log Z, marginals, ground states and hidden signs for Ising models.

The names in ``__init__.pyi`` are imported on first use (SPEC 1), so that ``--help`` stays quick.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "IsinglassSampler"]  # which needs an extra
