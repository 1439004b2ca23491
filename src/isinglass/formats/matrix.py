"""The matrix J in our sign: NumPy's .npy, Matrix Market's .mtx and MATLAB's .mat."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ..core.arguments import real, require_memory, require_size
from ..core.errors import InputError
from ..core.model import Ising
from ..models import rbm
from .common import positions, require_holds, require_promised
from .files import parsed_by, writing
from .table import Table
from .text import Text, words

_MACHINE = "vishid", "visbiases", "hidbiases"
_BANNER = re.compile(
    r"%+matrixmarket\W+matrix\W+(coordinate|array)\W+(real|double|integer|pattern)\W+(general|symmetric)\b"
)


def read(path: Path) -> Ising:
    with path.open("rb") as file:
        start = file.read(6)
    if start == b"\x93NUMPY" or path.suffix.lower() == ".npy":
        with parsed_by("NumPy"):
            matrix = np.load(path, mmap_mode="r", allow_pickle=False)
            require_memory(24 * matrix.size, str(path))
        return Ising(matrix)
    return (
        _read_matlab(path)
        if start == b"MATLAB" or path.suffix.lower() == ".mat"
        else _read_market(Text(path))
    )


def _read_matlab(path: Path) -> Ising:
    from scipy.io import loadmat, whosmat

    with parsed_by("SciPy's reader of MATLAB files up to version 7.2"), path.open("rb") as file:
        listed = whosmat(file)
        for name, shape, kind in listed:
            require_size(
                max(shape, default=0),
                0 if kind == "sparse" else int(np.prod(shape, dtype=float)) // 2,
                name,
            )
        found: dict[str, Any] = loadmat(file)
        for value in filter(sparse.issparse, found.values()):
            value.check_format(full_check=True) if value.format == "csc" else None
    if all(name in found for name in _MACHINE):
        return rbm(*(found[name] for name in _MACHINE), units="binary")
    square = [name for name, shape, _ in listed if len(shape) == 2 and shape[0] == shape[1] > 1]
    if "J" not in found and len(square) != 1:
        names = ", ".join(name for name, *_ in listed) or "nothing"
        raise InputError(f"it holds {names}; name the matrix of couplings J")
    h: Any = found.get("h")
    if h is not None:
        h = np.ravel(h.toarray() if sparse.issparse(h) else h)
    offset = real(np.squeeze(found.get("offset", 0.0)), "offset")
    return Ising(found["J" if "J" in found else square[0]], h, offset=offset)


def is_market(text: Text) -> bool:
    return "%matrixmarket" in text.content[:4096].lower()


def _read_market(text: Text) -> Ising:
    """SciPy's reader takes 0,5 for 0 and ignores what follows a number, so this one is ours."""
    lines = text.lines()
    banner = next(filter(None, (_BANNER.search(content.lower()) for _, content in lines)), None)
    if banner is None:
        raise text.error(
            None, "expected the banner of a real Matrix Market matrix, general or symmetric"
        )
    layout, field, symmetry = banner.groups()
    line, sizes = next(
        ((at, words(content)) for at, content in lines if "%" not in content), (0, [])
    )
    if len(sizes) != 2 + (layout == "coordinate"):
        raise text.error(line, "expected the matrix's sizes")
    n, columns, *count = (text.whole(line, size) for size in sizes)
    if n != columns or min([n, *count]) < 0:
        raise text.error(line, f"the matrix is {n} × {columns}; it must be square")
    require_size(n, sum(count) if count else n * n // 2, f"{text.path}, line {line}: the matrix")
    if layout == "array":
        values = [
            text.real(at, cell) for at, content in lines for cell in content.strip(';," \t').split()
        ]
        if len(values) != (n * (n + 1) // 2 if symmetry == "symmetric" else n * n):
            raise text.error(
                line,
                f"the file has {len(values):,} entries, which do not fill the matrix: "
                "it may be cut short",
            )
        j, i = np.triu_indices(n) if symmetry == "symmetric" else np.indices((n, n)).reshape(2, -1)
    else:
        if field == "pattern":
            text.content = re.sub(r"(?m)^([ \t]*\d+[ \t]+\d+)[ \t]*(?=\r?$)", r"\1 1", text.content)
            text.encoding = None
        rows = Table(text, line).read()
        require_promised(rows, line, count[0])
        (i, j), values = positions(rows, 1, n), rows.values  # type: ignore[assignment]
    matrix = sparse.csr_array((values, (i, j)), shape=(n, n), dtype=float)
    return Ising(
        matrix + matrix.T - sparse.diags_array(matrix.diagonal())
        if symmetry == "symmetric"
        else matrix
    )


def write(model: Ising, path: Path) -> None:
    from scipy.io import mmwrite, savemat

    kind = path.suffix.lower()
    require_holds(
        model,
        kind if kind == ".mat" else "matrix",
        fields=kind == ".mat",
        offset=kind == ".mat",
        labels=False,
    )
    if kind == ".npy":
        require_memory(8 * model.n**2, "a dense .npy matrix (.mtx is sparse)")
    with writing(path, "wb") as file:
        if kind == ".mat":
            savemat(file, {"J": model.J, "h": model.h, "offset": model.offset})
        elif kind == ".npy":
            np.save(file, model.J.toarray() if sparse.issparse(model.J) else model.J)
        else:
            mmwrite(file, sparse.coo_array(model.couplings.graph), symmetry="symmetric")
