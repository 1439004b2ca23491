import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from dimod.serialization import coo
from hypothesis import given, strategies as st
from laws import energies, random_model, states
from scipy import io, sparse

import isinglass as ig
from benchmarks import fuzz
from isinglass.formats.comparisons import read_item_values
from isinglass.formats.samples import read_samples

HOLDS_ALL = ["uai", "qubo", "coo", "csv", "tsv", "bqm", "mat", "npz"]
HOLDS_J = ["mc", "npy", "mtx"]
TABLE = "i,j,coupling\nZoë,José,0.5\nJosé,Åsa,-1.25\nÅsa,Åsa,2\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.parametrize("suffix", HOLDS_ALL + HOLDS_J)
@given(
    n=st.integers(0, 6),
    seed=st.integers(0, 99),
    scale=st.sampled_from([1e-7, 1, 30]),
    binary=st.booleans(),
)
def test_round_trips(folder, suffix, n, seed, scale, binary):
    model = random_model(n, seed, 0.6) if n else ig.Ising(np.zeros((0, 0)))
    extras = (
        {"h": scale * model.h, "offset": 1.5, "units": "binary" if binary else "spin"}
        if suffix in HOLDS_ALL
        else {}
    )
    model = ig.Ising((sparse.csr_array if seed % 2 else np.array)(scale * model.J), **extras)
    ig.write(model, folder / f"a.{suffix}")
    np.testing.assert_allclose(
        energies(ig.read(folder / f"a.{suffix}")), energies(model), rtol=1e-12, atol=1e-12
    )


@pytest.mark.parametrize("suffix", ["csv", "npz", "bqm"])
def test_labels_round_trip_and_stay_text(folder, suffix):
    labels = [
        "x10",
        "=SUM(A1)",
        "007",
        "7",
        7,
        -3,
        "'=a",
        "'tis",
        "#tag",
        "a,b;c",
        'say "é"',
        "-x",
        "nan",
    ]
    labels += [("t", (1, 2.5))] * (suffix != "csv")
    ig.write(model := random_model(len(labels), 0).replace(labels=labels), folder / f"b.{suffix}")
    back = ig.read(folder / f"b.{suffix}")
    assert list(back.labels) == labels and np.allclose(back.h, model.h)
    if suffix == "csv":
        cells = [row[0] for row in csv.reader((folder / "b.csv").open(encoding="utf-8"))]
        assert not any(cell[0] in "=+@" or cell == "-x" for cell in cells)


def test_what_a_format_would_lose_is_refused_and_the_old_file_stays(folder):
    plain = ig.Ising([[0, 1], [1, 0]])
    cases = [
        ("mc", {"h": [1, 0]}),
        ("npy", {"offset": 1}),
        ("uai", {"labels": "ab"}),
        ("coo", {"labels": "ab"}),
    ]
    cases += [
        ("csv", {"labels": [(1, 2), 3]}),
        ("qubo", {"fixed": {0: 1}}),
        ("uai", {"h": [1e3, 0]}),
        ("npz", {"labels": [frozenset(), 1]}),
    ]
    for suffix, changes in cases:
        path = saved(folder, f"c.{suffix}", "precious")
        with pytest.raises(ig.InputError):
            ig.write(plain.replace(**changes), path)
        assert path.read_text() == "precious" and not list(folder.glob(".*"))
    ig.write(plain.replace(labels="ab"), folder / "c.uai", relabel=True)


def test_files_of_version_1_open(folder):
    arrays = {
        "i": [0],
        "j": [1],
        "w": [2.0],
        "h": [0.0, 1.0],
        "offset": 3.0,
        "units": "spin",
        "pinned": [0, 1],
    }
    np.savez(
        folder / "v1.npz",
        kind="model",
        version=1,
        labels=["a", "(1, 2)"],
        labels_json='["a", [1, 2]]',
        **arrays,
    )
    model = ig.read(folder / "v1.npz")
    assert dict(model.fixed) == {(1, 2): 1} and model.energy([1, 1]) == 0
    np.savez(folder / "v2.npz", kind="model", version=2, **arrays)
    with pytest.raises(ig.InputError, match="newer"):
        ig.read(folder / "v2.npz")


def test_signs_and_conventions(folder):
    x = states(2)
    cases = {
        "a.mc": ("2 2 J\n1 2 3\n2 2 9\n", [3, -3, -3, 3]),
        "a.coo": ("5 9 1e0\n9 5 2\n9 9 1\n", [2, -2, -4, 4]),
        "b.coo": ("# vartype=BINARY\n0 1 2\n0 0 1\n1 1 -3\n", [0, -3, 1, 0]),
        "a.qubo": ("c x\np qubo 0 2 2 1\n0 0 1\n1 1 -3\n0 1 2\n", [0, -3, 1, 0]),
        "a.csv": ("a,b,3\nb,b,1\n", [-2, 2, 4, -4]),
        "a.uai": ("MARKOV 2 2 2 1 2 1 0 4 1 2 3 4", -np.log([1, 3, 2, 4])),
        "b.uai": (
            "BAYES\n2\n2 2\n2\n1 0\n2 0 1\n2 .2 .8\n4 .5 .5 .1 .9",
            -np.log([0.1, 0.1, 0.08, 0.72]),
        ),
        "a.mtx": (
            "%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n",
            [-1, 1, 1, -1],
        ),
        "b.mtx": ("%%MatrixMarket matrix array real general\n2 2\n0\n2\n2\n0\n", [-2, 2, 2, -2]),
    }
    for name, (content, expected) in cases.items():
        np.testing.assert_allclose(
            ig.read(saved(folder, name, content)).energy(x), expected, err_msg=name
        )
        if name not in ("a.coo", "a.csv"):
            np.testing.assert_allclose(
                ig.read(saved(folder, "no_extension", content)).energy(x), expected, err_msg=name
            )


def test_other_tools_read_ours_and_we_read_theirs(folder):
    model = ig.Ising(1e-9 * random_model(5, 0).J)
    ig.write(model, folder / "d.coo")
    theirs = coo.loads((folder / "d.coo").read_text())
    np.testing.assert_allclose(theirs.energies((states(5), range(5))), energies(model))
    sparse.save_npz(folder / "d.npz", sparse.csr_array(model.J))
    io.mmwrite(folder / "d.mtx", model.J)
    for name in "d.npz", "d.mtx":
        np.testing.assert_allclose(energies(ig.read(folder / name)), energies(model))


def test_uai_zeros_fix_spins(folder):
    model = ig.read(
        saved(folder, "z.uai", "MARKOV 3 2 2 2 3 1 0 2 0 1 2 1 2 2 0 3 4 5 5 2 0 4 1 2 3 4")
    )
    assert dict(model.fixed) == {0: 1, 1: -1} and ig.log_partition(model).value == pytest.approx(
        np.log(18)
    )
    ig.write(model, folder / "z2.uai")
    assert ig.marginals(ig.read(folder / "z2.uai")).mean == pytest.approx([1, -1, 1 / 3])


SAVED_AGAIN = {
    "semicolons and decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "quoted decimal commas": TABLE.replace("0.5", '"0,5"').replace("-1.25", '"-1,25"'),
    "tabs": TABLE.replace(",", "\t"),
    "blanks": TABLE.replace(",", "  "),
    "byte-order mark": "\ufeff" + TABLE,
    "Windows": TABLE.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": TABLE.replace("\n", "\r"),
    "UTF-16": TABLE.replace(",", "\t").encode("utf-16"),
    "title and empty rows": "My model,,\n,,\n\n" + TABLE.replace("5\n", "5\n,,\n"),
    "title without a header": "Exported on Monday\n" + TABLE.partition("\n")[2],
    "other case": TABLE.replace("i,j,coupling", "I, J, Coupling"),
    "other names": TABLE.replace("i,j,coupling", "Von,Nach,Stärke"),
    "other columns": "n,weight,source,target\n0,0.5,Zoë,José\n1,−1.25,José,Åsa\n2,2,Åsa,Åsa",
    "padded": TABLE.replace("\n", ",,\n"),
}


@pytest.mark.parametrize("content", SAVED_AGAIN.values(), ids=SAVED_AGAIN)
def test_tables_as_people_save_them(folder, content):
    path = saved(folder, "e.csv", content)
    model, data = ig.read(path), ig.read_comparisons(path)
    assert model.labels == data.labels == ("Zoë", "José", "Åsa")
    assert model.edges[2].tolist() == data.y[:2].tolist() == [0.5, -1.25] and model.h.tolist() == [
        0,
        0,
        2,
    ]


@pytest.mark.parametrize("suffix", ["uai", "qubo", "coo", "mc", "mtx"])
@pytest.mark.parametrize(
    "change",
    [
        str.upper,
        str.lower,
        lambda s: "\ufeff" + s.replace("\n", "\r\n\r\n"),
        lambda s: s.replace(" ", "\t").replace(".", ","),
        lambda s: "Modèle of today\n\n" + s,
        lambda s: s.replace(" ", ";").replace(".", ","),
    ],
)
def test_other_text_formats_saved_again(folder, suffix, change):
    model = ig.Ising(random_model(4, 0).J, offset=0.0 if suffix in HOLDS_J else 1.5)
    ig.write(model, path := folder / f"f.{suffix}")
    np.testing.assert_allclose(
        energies(ig.read(saved(folder, path.name, change(path.read_text())))), energies(model)
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.txt", "1 2 0.5\n2 3 1\n", "coo.*edges"),
        ("g.mc", "3 3\n1 2 1\n", "line 1.*promises 3.*cut short"),
        ("g.mc", "3 1\n1 2 1\n2 3 1\n", "promises 1"),
        ("g.mc", "3 2\n1 2 1\n\n0 3 1\n", "line 4.*outside"),
        ("g.mc", "3 2\n1 2 nan\n1 3 1\n", "line 2.*finite"),
        ("g.mc", f"{10**12} 1\n1 2 1\n", "too large"),
        ("g.qubo", f"p qubo 0 {10**12} 0 0\n", "too large"),
        ("g.uai", f"MARKOV {10**12}", "too large"),
        (
            "g.mtx",
            f"%%MatrixMarket matrix coordinate real general\n{10**12} {10**12} 0\n",
            "too large",
        ),
        ("g.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 1\n", "not symmetric"),
        ("g.uai", "MARKOV\n1\n3\n", "line 3.*3 states"),
        ("g.uai", "MARKOV 3 2 2 2 1 3 0 1 2", "3 variables"),
        ("g.uai", "MARKOV 2 2 2 1 2 0 1 4 1 0 0 1", "zero"),
        ("g.uai", "MARKOV 2 2 2 1 2 0 1 4 1 1 1", "cut short"),
        ("g.csv", "a,b,oops\nb,c,1\n", "line 1.*oops"),
        ("g.csv", "1,2\n2,3,1\n", "line 1.*3 columns"),
        ("g.csv", "i,j,w\n1,2,0,5\n", "line 2.*found 4"),
        ("g.csv", "a,b,1\nb,c,\n", "line 2"),
        ("g.csv", 'a,b,"1,234"\nb,c,0.5\n', "line 1.*ambiguous"),
        ("g.csv", "", "empty"),
        ("g.coo", "not a model\n", "line 1"),
        ("g.npz", "PK", "damaged"),
        ("g.npy", b"\x93NUMPY", "damaged"),
        ("g.mat", "MATLAB", "damaged"),
        ("g.bqm", "DIMODBQM", "damaged"),
    ],
)
def test_bad_files_name_the_cause_and_place(folder, name, content, message):
    with pytest.raises(ig.InputError, match=f"{name}.*{message}"):
        ig.read(saved(folder, name, content))


def test_comparison_files(folder):
    data = ig.read_comparisons(saved(folder, "h.csv", "A;B;Same\n007;7;1\n7;x;0\nx;y;\n"))
    assert data.labels == ("007", 7, "x", "y") and data.y.tolist() == [1, -1, 0]
    assert ig.read_comparisons(saved(folder, "h.csv", "1,2,YES\n2,3,False\n")).y.tolist() == [1, -1]
    assert ig.read_comparisons(saved(folder, "h.csv", "01,1,1\n")).labels == ("01", 1)
    for first, second, rows in (
        ("a,b,same", "c,d,different", 2),
        ("i,j,same", "c,d,different", 1),
        ("a,b,same", "a,b,no", 1),
        ("p,q,y", "q,r,n", 2),
    ):
        assert len(ig.read_comparisons(saved(folder, "h.csv", f"{first}\n{second}\n")).y) == rows
    with pytest.raises(ig.InputError, match="either sign"):
        ig.read_comparisons(saved(folder, "h.csv", "i,j,different\n1,2,1\n"))
    lattice = ig.sync.planted((4, 5), 0.2, periodic=True, eta=1.0, reach=2, rng=0)[0]
    for original, name in (data, "h.tsv"), (lattice, "h.npz"):
        ig.write_comparisons(original, folder / name)
        assert (
            ig.read_comparisons(folder / name).posterior(0.1).J != original.posterior(0.1).J
        ).nnz == 0


def test_sample_tables(folder):
    model = ig.models.sk(3, rng=0)
    content = "Reads\n2.0;0.0;1.0;energy;Count\n1;-1;1;0,5;3\n"
    values, labels, counts = read_samples(saved(folder, "s.csv", content), model)
    assert (values.tolist(), labels, counts.tolist()) == ([[1, -1, 1]], [2, 0, 1], [3])
    with pytest.raises(ig.InputError, match="line 2: expected 3 columns but found 4"):
        read_samples(saved(folder, "s.csv", "1,1,-1\n1,-1,1,1\n"), model)


def test_one_item_saved_in_two_ways_is_one_item(folder, caplog):
    content = "first,second,same,remarks\n1,2.0,yes,ok\n2,Zo\u00eb,no,\nZoe\u0308,1.0,no,ok\n"
    data = ig.read_comparisons(saved(folder, "h.csv", content))
    assert data.labels == (1, 2, "Zoë") and data.y.tolist() == [1, -1, -1] and not caplog.text
    assert ig.read(saved(folder, "m.csv", "Bob,x,1\nx,bob,1\n")).n == 3
    assert "'Bob' and 'bob' look alike" in caplog.text


@pytest.mark.parametrize("content", ["first,second,same\n", "i,j\n1,2\n", "i,j,sign\n1,2,\n"])
def test_comparisons_without_values_are_refused(folder, content):
    with pytest.raises(ig.InputError, match="expected rows 'i, j, sign'"):
        ig.read_comparisons(saved(folder, "h.csv", content))


@pytest.mark.parametrize(
    "content",
    [
        "a b,1\n2,-1\n",
        "Known so far\n\nwho;what\na b;yes\n2,0;no\n",
        "Sign\tLabel\n1\ta b\n-1\t2\n",
        "label,sign,confidence,component\na b,1,0.9,0\n2,-1,0.8,0\n",
    ],
)
def test_values_of_items(folder, content):
    data = ig.Comparisons.from_edges(["a b"], [2], [1])
    assert read_item_values(saved(folder, "k.csv", content), data) == {"a b": 1, 2: -1}


@pytest.mark.parametrize("name", fuzz.SEEDS)
def test_a_slice_of_the_fuzzing(folder, name):
    assert 0 < fuzz.run(name, folder, np.random.default_rng(0), cases=300) < 300


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_large_files_are_refused_under_a_memory_cap(folder):
    with (folder / "huge.csv").open("wb") as file:
        file.truncate(2**32)
    for path in folder / "huge.csv", saved(folder, "wide.mc", "40000000 1\n1 2 1\n"):
        capped = f"ulimit -v 1000000; exec {Path(sys.executable)} -m isinglass logz {path}"
        done = subprocess.run(["sh", "-c", capped], capture_output=True, text=True, timeout=60)
        assert done.returncode == 2 and "too large" in done.stderr
