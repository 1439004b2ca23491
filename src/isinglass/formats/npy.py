"""NumPy's files of one array, which may hold a matrix, samples or observations."""

import numpy as np

from ..core.arguments import Array
from .files import parsed_by
from .source import Source

MAGIC = b"\x93NUMPY"


def is_array(source: Source) -> bool:
    return source.suffix == ".npy" or source.data.startswith(MAGIC)


def load(source: Source) -> Array:
    with parsed_by("NumPy"):
        return np.lib.format.read_array(source.open(), allow_pickle=False)
