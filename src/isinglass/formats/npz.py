"""NumPy archives. Our own have a kind and a version, hold no pickles, and lose nothing."""

import json
import zipfile
from collections.abc import Hashable, Mapping
from pathlib import Path

import numpy as np
from scipy import sparse

from ..core.arguments import Array, count, real_array, require_memory, require_size
from ..core.couplings import LayeredCouplings
from ..core.errors import InputError
from ..core.labels import Labels, whole_numbers
from ..core.model import Ising
from .arrays import Arrays, matrix_model, named_model
from .base import Format, Problem
from .files import Location, parsed_by, writing
from .source import Source

VERSION = 1

_MAGIC = b"PK\x03\x04"
_COPIES = 3  # of an array while it becomes a model: as stored, as checked, and transposed
_SCIPY_ARRAYS = (
    "format",
    "data",
    "indices",
    "indptr",
    "row",
    "col",
    "coords",
    "offsets",
    "_is_array",
)


def is_archive(source: Source) -> bool:
    return source.suffix == ".npz" or source.data.startswith(_MAGIC)


def load(source: Source) -> tuple[str | None, Arrays]:
    """What the file says that it holds, if it is one of ours, and its other arrays."""
    with parsed_by("NumPy's .npz reader"):
        entries = zipfile.ZipFile(source.open()).infolist()
        if not all(entry.filename.endswith(".npy") for entry in entries):
            raise InputError("this archive holds other files than NumPy's; unpack it first")
        require_memory(_COPIES * sum(entry.file_size for entry in entries), str(source.path))
        stored = np.load(source.open(), allow_pickle=False)
        found = {name: np.asarray(array) for name, array in stored.items()}
        version = count(found.pop("version", np.array(VERSION)).item(), "its version")
    if version > VERSION:
        raise InputError(f"it has format version {version}, from a newer isinglass; upgrade")
    kind = str(found.pop("kind")) if "kind" in found else None
    return kind, Arrays(found, source.options.roles)


def save(location: Location, kind: str, arrays: Mapping[str, object]) -> None:
    with writing(location, "wb") as file:
        np.savez(file, allow_pickle=False, kind=kind, version=VERSION, **arrays)  # type: ignore[arg-type]


def encode_labels(labels: Labels) -> dict[str, Array]:
    """``labels`` is for people; ``labels_json`` keeps types other than whole numbers."""
    if all(type(label) is int for label in labels):
        numbers = whole_numbers(labels)
        if numbers is not None:
            return {"labels": numbers}
    try:
        encoded = json.dumps(list(labels), default=_unwrap)
    except TypeError as error:
        raise InputError(
            f"a file can hold numbers, text and tuples as labels, but {error}"
        ) from None
    return {"labels": np.array([str(label) for label in labels]), "labels_json": np.array(encoded)}


def _unwrap(label: object) -> object:
    if isinstance(label, np.generic):
        return label.item()
    raise TypeError(f"not {label!r}")


def json_label(label: object) -> Hashable:
    """JSON has lists where labels have tuples."""
    return tuple(map(json_label, label)) if isinstance(label, list) else label


def take_labels(arrays: Arrays) -> list[Hashable] | None:
    plain, encoded = arrays.take_if_there("labels"), arrays.take_if_there("labels_json")
    with parsed_by("isinglass"):
        if encoded is not None:
            return [json_label(label) for label in json.loads(encoded.item())]
        return None if plain is None else list(plain.tolist())


def read(source: Source) -> Problem:
    kind, arrays = load(source)
    if kind not in (None, "model"):
        raise InputError(f"it holds {kind}, not a model")
    with parsed_by("isinglass"):
        if kind is not None:
            return Problem(_read_own(arrays))
        if "format" in arrays and "shape" in arrays:
            return Problem(matrix_model(_read_sparse(source, arrays), None, source.options))
        return Problem(named_model(arrays, take_labels(arrays), source.options))


def _read_own(arrays: Arrays) -> Ising:
    """The numbers are always those of the spins, whatever the model's units are."""
    h, labels = arrays.take("h"), take_labels(arrays)
    if "weights" in arrays:
        weights = np.atleast_2d(real_array(arrays.take("weights"), "weights"))
        model = Ising(LayeredCouplings(weights), h)
    elif "w" in arrays:
        model = Ising.from_edges(arrays.take("i"), arrays.take("j"), arrays.take("w"), h)
    else:
        model = Ising(arrays.take("J"), h)
    if labels is not None and labels != list(model.labels):
        model = model.replace(labels=labels)
    model = model.replace(offset=arrays.take("offset"), fixed=model.by_label(arrays.take("pinned")))
    units = str(arrays.take("units"))
    arrays.require_all_used("those of a model")
    return model.replace(units=units)


def _read_sparse(source: Source, arrays: Arrays) -> sparse.sparray:
    """The matrix that `scipy.sparse.save_npz` wrote."""
    require_size(int(arrays.take("shape").max()))
    arrays.discard(_SCIPY_ARRAYS)
    arrays.require_all_used("those of a sparse matrix")
    matrix = sparse.load_npz(source.open())
    if hasattr(matrix, "indptr"):
        matrix.check_format(full_check=True)
    return matrix


def write(model: Ising, path: Path) -> None:
    arrays: dict[str, object]
    if isinstance(model.couplings, LayeredCouplings):
        arrays = {"weights": model.couplings.weights}
    elif sparse.issparse(model.J):
        arrays = dict(zip("ijw", model.edges, strict=True))
    else:
        arrays = {"J": model.J}
    arrays |= {"h": model.h, "offset": model.offset, "units": model.units, "pinned": model.pinned}
    save(path, "model", arrays | encode_labels(model.labels))


FORMAT = Format(
    name="npz",
    read=read,
    write=write,
    extensions=(".npz",),
    magic=(_MAGIC,),
    takes=("both_ways", "roles"),
)
