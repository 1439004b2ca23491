"""Studies over many random instances, kept in a store so that they can be resumed.

The names in ``__init__.pyi`` are imported on first use, so that a worker process loads only `tasks`
and what the study's own function needs.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
