"""dimod's binary format, through dimod."""

import shutil
from pathlib import Path

from ..core.arguments import require_memory, require_size
from ..core.errors import import_extra
from ..core.model import Ising
from ..interop.dimod import from_dimod, to_dimod
from .files import parsed_by, writing
from .npz import encode_labels


def read(path: Path) -> Ising:
    dimod = import_extra("dimod", "dimod")
    require_memory(8 * path.stat().st_size, str(path))
    with parsed_by("dimod"), path.open("rb") as file:
        header = import_extra("dimod.serialization.fileview", "dimod").read_header(
            file, b"DIMODBQM"
        )
        spins, edges = header.data["shape"]
        require_size(spins, edges, str(path))
        file.seek(0)
        bqm = dimod.BinaryQuadraticModel.from_file(file)
    return from_dimod(bqm)


def write(model: Ising, path: Path) -> None:
    encode_labels(model.labels)  # refuses those that dimod could not store either
    with to_dimod(model).to_file() as source, writing(path, "wb") as file:
        shutil.copyfileobj(source, file)
