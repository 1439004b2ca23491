"""Damages small valid files at random, and reads them. Only `InputError` may come of it."""

import argparse
import itertools
import re
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import isinglass as ig
from isinglass.formats import comparisons, samples, uai
from isinglass.formats.text import Text

MODEL = ig.models.sk(4, h=[0.5, 0, -1, 2], rng=0)
DATA = ig.sync.planted((3, 3), 0.1, rng=0)[0]
PIECES = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"1e300",
    b"nan",
    b"9" * 30,
    b"100000000000",
    b"\n",
    b"\r",
    b",",
    b";",
    b'"',
    b" ",
    b"#",
    b"\0",
    b"\xff",
    b"1,5",
    b"\t",
    "²".encode(),
    b"1e-320",
]


def model_file(path):
    ig.write(
        ig.Ising(MODEL.J) if path.suffix in (".mc", ".mtx", ".npy", ".txt") else MODEL,
        path,
        "maxcut" if path.suffix == ".txt" else None,
    )


SEEDS = {
    f"model.{suffix}": (model_file, ig.read)
    for suffix in ("uai", "mc", "qubo", "coo", "csv", "mtx", "txt", "npy", "npz")
}
SEEDS |= {
    f"data.{suffix}": (partial(ig.write_comparisons, DATA), ig.read_comparisons)
    for suffix in ("csv", "npz")
}
SEEDS |= {
    "evidence.evid": (
        lambda path: path.write_text("2 0 1 3 0\n"),
        lambda path: uai.with_evidence(MODEL, Text(path)),
    ),
    "samples.csv": (
        lambda path: path.write_text("0,1,2,3,count\n1,1,-1,1,2\n1,-1,1,1,3\n"),
        lambda path: samples.read_samples(path, MODEL),
    ),
    "known.csv": (
        lambda path: path.write_text("label,sign\n0,1\n4,-1\n"),
        lambda path: comparisons.read_item_values(path, DATA),
    ),
}


def damaged(content, rng):
    for _ in range(rng.integers(1, 5)):
        tokens, kind = re.split(rb"([\s,])", content), rng.integers(5)
        k = rng.integers(len(tokens))
        at = rng.integers(len(content) + 1)
        piece = PIECES[rng.integers(len(PIECES))]
        content = [
            b"".join([*tokens[:k], piece, *tokens[k + 1 :]]),
            content[:at] + piece + content[at:],
            content[:at] + rng.bytes(1) + content[at + 1 :],
            content[:at] + content[rng.integers(len(content) + 1) :],
            content[:at],
        ][kind]
    return content


def run(name, folder, rng, cases=None, seconds=np.inf):
    """How many of the damaged files were refused."""
    write, read = SEEDS[name]
    path = Path(folder) / name
    refused = 0
    stop = time.process_time() + seconds
    write(path)
    original = path.read_bytes()
    for case in itertools.takewhile(
        lambda case: case != cases and time.process_time() < stop, itertools.count()
    ):
        path.write_bytes(content := damaged(original, rng) if case else original)
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                read(path)
        except ig.InputError:
            refused += 1
        except Exception as error:
            raise AssertionError(f"{name}: {content!r}") from error
    return refused


def report(seconds, name):
    with tempfile.TemporaryDirectory() as folder:
        refused = run(name, folder, np.random.default_rng(), seconds=seconds)
    return f"{name}: {refused:,} refused, and no other error"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="for each parser")
    with ProcessPoolExecutor() as pool:
        for line in pool.map(partial(report, parser.parse_args().seconds), SEEDS):
            print(line, flush=True)
