"""A square matrix: NumPy's .npy, Matrix Market's .mtx, MATLAB's .mat, or a table of numbers.

It is J in our sign, or the Q of a QUBO if the user gives the vartype binary.
"""

from pathlib import Path

import numpy as np
from scipy import sparse

from ..core.arguments import require_memory, require_size
from ..core.couplings import Matrix, square_matrix
from ..core.errors import InputError
from ..core.labels import Labels, checked_labels
from ..core.model import Ising
from . import dense, market, npy
from .arrays import Arrays, matrix_model, named_model
from .base import EdgeList, Format, Problem
from .files import parsed_by, writing
from .source import Source
from .terms import require_holds

_MATLAB = b"MATLAB 5.0 MAT-file", b"MATLAB 7.3 MAT-file"


def _is_matlab(source: Source) -> bool:
    """Files before version 5 have no name at their start, but unlike text they hold zero bytes."""
    if source.suffix == ".mat" and not source.data.startswith(npy.MAGIC):
        return source.data.startswith(b"MATLAB") or b"\0" in source.data
    return source.data.startswith(_MATLAB)


def recognises(source: Source) -> bool:
    return market.recognises(source.text) or dense.recognises(source)


def _load_matlab(source: Source) -> Arrays:
    from scipy.io import loadmat, whosmat

    with parsed_by("SciPy's reader of MATLAB files up to version 7.2"):
        for name, shape, kind in whosmat(source.open()):
            entries = 0 if kind == "sparse" else int(np.prod(shape, dtype=float))
            require_size(max(shape, default=0), entries // 2, name)
        found = {name: value for name, value in loadmat(source.open()).items() if name[:2] != "__"}
        for value in found.values():
            if sparse.issparse(value) and value.format == "csc":
                value.check_format(full_check=True)
    return Arrays(found, source.options.roles)


def _read_unnamed(source: Source) -> tuple[Matrix, Labels | None]:
    if source.options.roles:
        raise InputError("roles applies only to the named arrays of an .npz or .mat file")
    if npy.is_array(source):
        return npy.load(source), None
    if source.suffix == ".mtx" or market.recognises(source.text):
        return market.read_matrix(source), None
    return dense.read_square(source)


def read(source: Source) -> Problem:
    if _is_matlab(source):
        return Problem(named_model(_load_matlab(source), None, source.options))
    return Problem(matrix_model(*_read_unnamed(source), source.options))


def read_edges(source: Source) -> EdgeList:
    """A signed network's adjacency matrix. If it is symmetric, each pair is one comparison."""
    if _is_matlab(source):
        raise InputError("comparisons cannot be read from a MATLAB file; save them as a table")
    matrix, labels = _read_unnamed(source)
    matrix = square_matrix(matrix, "the matrix")
    is_symmetric = not (matrix != matrix.T).sum()
    is_sure = is_symmetric or sparse.issparse(matrix) or not matrix.diagonal().any()
    if not is_sure and source.options.format is None:
        raise InputError("this could be a matrix or a list of edges; give format matrix or edges")
    entries = sparse.coo_array(sparse.triu(matrix, 1) if is_symmetric else matrix)
    if entries.nnz and entries.data.min() >= 0:
        raise InputError(
            "the matrix has no negative entry, so a zero could mean different or missing; make "
            "the entries for pairs that differ negative"
        )
    nodes = checked_labels(labels, matrix.shape[0])
    i, j = ([nodes[k] for k in ends.tolist()] for ends in entries.coords)
    return EdgeList(i, j, entries.data, nodes)


def write(model: Ising, path: Path) -> None:
    from scipy.io import mmwrite, savemat

    kind = path.suffix.lower()
    is_matlab = kind == ".mat"
    name = kind if is_matlab else "matrix"
    require_holds(model, name, fields=is_matlab, offset=is_matlab, labels=False)
    if kind == ".npy":
        require_memory(8 * model.n**2, "a dense .npy matrix (.mtx is sparse)")
    with writing(path, "wb") as file:
        if is_matlab:
            savemat(file, {"J": model.J, "h": model.h, "offset": model.offset})
        elif kind == ".npy":
            np.save(file, model.J.toarray() if sparse.issparse(model.J) else model.J)
        else:
            mmwrite(file, sparse.coo_array(model.couplings.graph), symmetry="symmetric")


FORMAT = Format(
    name="matrix",
    read=read,
    write=write,
    read_edges=read_edges,
    extensions=(".npy", ".mtx", ".mat", ".csv", ".tsv"),
    magic=(npy.MAGIC, *_MATLAB),
    recognises=recognises,
    takes=("both_ways", "roles"),
)
