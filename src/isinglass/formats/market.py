"""Matrix Market files (Boisvert, Pozo and Remington, NISTIR 5935), for the ``matrix`` format.

SciPy's reader takes 0,5 for 0 and ignores what follows a number, so this one is ours.
"""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..core.terms import Terms
from .counted import checked_counts, read_entries
from .source import Source
from .terms import one_triangle
from .text import Text, WordLine, words

_BANNER = re.compile(
    r"%+matrixmarket\W+matrix\W+(coordinate|array)\W+(real|double|integer|pattern)\W+(general|symmetric)\b"
)
_LARGEST_COUNT = 10**17  # that can still be read as a whole number; far beyond any size limit


def recognises(text: Text) -> bool:
    return "%matrixmarket" in text.opening.lower()


def _banner(text: Text) -> tuple[int, Sequence[str]]:
    """The banner's line, and the layout, the field and the symmetry that it states."""
    for line, content in text.lines():
        if banner := _BANNER.search(content.lower()):
            return line, banner.groups()
    raise text.error(
        None, "expected the banner of a real Matrix Market matrix, general or symmetric"
    )


def _sizes(text: Text, after: int) -> WordLine:
    """The first line past the banner that is not a comment; without one, no words."""
    for line, content in text.lines(after):
        if "%" not in content:
            return WordLine(line, words(content))
    return WordLine(0, [])


def read_matrix(source: Source) -> sparse.csr_array:
    text = source.text
    banner_line, (layout, field, symmetry) = _banner(text)
    is_listed, is_symmetric = layout == "coordinate", symmetry == "symmetric"
    line, sizes = _sizes(text, banner_line)
    if len(sizes) != (3 if is_listed else 2):
        raise text.error(line, "expected the matrix's sizes")
    n = text.whole(line, sizes[0])
    if n != text.whole(line, sizes[1]):
        raise text.error(line, f"the matrix is {sizes[0]} × {sizes[1]}; it must be square")
    n_entries = sizes[2] if is_listed else str(min(n * n // 2, _LARGEST_COUNT))
    counts = checked_counts(text, line, sizes[0], n_entries)
    if is_listed:
        entries = read_entries(text, counts, 1, source.options, may_be_bare=field == "pattern")
    else:
        entries = _columns(text, line, n, is_symmetric)
    i, j, values = one_triangle(entries, n) if is_symmetric else entries
    matrix = sparse.csr_array((values, (i, j)), shape=(n, n), dtype=float)
    if is_symmetric:
        return matrix + matrix.T - sparse.diags_array(matrix.diagonal())
    return matrix


def _columns(text: Text, after: int, n: int, is_symmetric: bool) -> Terms:
    """The entries column by column; those of a symmetric matrix from the diagonal down."""
    lines = text.lines(after)
    values = [
        text.real(at, cell) for at, content in lines for cell in content.strip(';," \t').split()
    ]
    if len(values) != (n * (n + 1) // 2 if is_symmetric else n * n):
        raise text.error(
            after,
            f"the file has {len(values):,} entries, which do not fill the matrix: "
            "it may be cut short",
        )
    j, i = np.triu_indices(n) if is_symmetric else np.indices((n, n)).reshape(2, -1)
    return i, j, np.array(values)
