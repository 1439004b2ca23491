"""Other people's formats: each file gives the energies that its authors mean, or is refused."""

import gzip
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from laws import DATA, dense, energies, needs_data, random_model, states
from saving import refusal, saved
from scipy import io, sparse

import isinglass as ig
from benchmarks.fuzz import EXAMPLES, OPTIONS
from isinglass.formats.samples import read_samples

# The examples named qubo.* all state the first problem, and those named ising.* the second.
a, b, c = states(3).T
ISING = 0.5 * a - 2 * c + 1.5 * a * b - b * c
COUPLINGS = 1.5 * a * b - b * c
a, b, c = (states(3).T + 1) // 2
QUBO = -3 * a + 2 * b - c + 4 * a * b - 6 * a * c
Q = np.array([[-3, 4, -6], [0, 2, 0], [0, 0, -1]])
EXPECTED = {"qubo": QUBO, "ising": ISING, "couplings": COUPLINGS}
MODELS = sorted(path.name for path in EXAMPLES.iterdir() if path.stem in EXPECTED)
NEED_THEIR_EXTENSION = "qubo.sparse", "qubo.mat", "ising.qh", "ising.LG"


@pytest.mark.parametrize("name", MODELS)
def test_one_problem_in_every_format(tmp_path, name):
    content, options, kind = (
        (EXAMPLES / name).read_bytes(),
        OPTIONS.get(name, {}),
        name.split(".")[0],
    )
    versions = {name: content, f"{name}.gz": gzip.compress(content)}
    versions[name.upper()] = b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n")
    if name not in (*NEED_THEIR_EXTENSION, "qubo.coo"):
        versions["no_extension"] = content
    for version, data in versions.items():
        model = ig.read(saved(tmp_path, version, data), **options)
        np.testing.assert_allclose(energies(model), EXPECTED[kind], atol=1e-12, err_msg=version)
        assert model.units == ("binary" if kind == "qubo" else "spin")


@pytest.mark.parametrize("name", [*OPTIONS, *NEED_THEIR_EXTENSION])
def test_nothing_that_changes_a_sign_or_a_vartype_is_guessed(tmp_path, name):
    path = (
        EXAMPLES / name if name in OPTIONS else saved(tmp_path, "f", (EXAMPLES / name).read_bytes())
    )
    with pytest.raises(ig.InputError, match=r"give (the )?(format|vartype|problem)"):
        ig.read(path)


@pytest.mark.parametrize("name", MODELS)
def test_a_file_that_is_cut_short_or_mistyped_is_refused(tmp_path, name):
    content, options = (EXAMPLES / name).read_text(), OPTIONS.get(name, {})
    last = list(re.finditer(r"(?<![\w.])-[1-9]", content))[-1].start()  # the last negative value
    faults = [f"{content[:last]}x{content[last:]}"]
    if name not in ("qubo.coo", "ising.csv", "ising.net", "qubo.qplib"):  # whose last row may go
        faults.append(content.rstrip().rpartition("\n")[0] or content[:-9])
    for fault in faults:
        assert refusal(ig.read, saved(tmp_path, name, fault), **options)


def test_the_files_own_objective_is_reported(cli):
    assert "objective" not in cli(f"minimize {EXAMPLES}/qubo.sparse --json")
    for source in "qubo.mqlib --format mqlib", "qubo.orlib --problem 2", "qubo.qplib":
        found = cli(f"minimize {EXAMPLES}/{source} --json")
        assert (found["objective"], found["energy"], found["states"]) == (10, -10, [1, 0, 1])
    assert "objective 5\n" in cli(f"minimize {EXAMPLES}/qubo.orlib --problem 1")
    assert "cut 3\n" in cli(f"minimize {EXAMPLES}/cut.col")


@pytest.mark.parametrize(
    ("name", "content", "cut"),
    [
        ("g.col", "p edge 3 3\ne 1 2\ne 2 3\ne 2 2\n", 2),
        ("g.clq", "p col 3 4\ne 1 2\ne 2 3\n", 2),
        ("g.txt", "c weights\np edge 3 3\ne 1 2 5\ne 2 3 -1\ne 1 3 2\n", 7),
        ("g.mc", "3 2\n1 2\n2 3\n", 2),
        ("g.txt", "3 3\n1 2 1\n2 1 2\n2 3 1\n", 4),
    ],
)
def test_cuts(cli, name, content, cut):
    Path(name).write_text(content)
    assert cli(f"minimize {name} --json")["cut"] == cut


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("f.mc", "2 2\n1 2 3\n2 2 9\n", {}, "no max-cut.*biqmac"),
        ("f.txt", "2 2\n1 2 3\n2 2 9\n", {"format": "maxcut"}, "no max-cut"),
        ("f.txt", "# a QUBO\n2 1\n1 2 3\n", {}, "said to be a QUBO"),
        ("f.mc", "1\n2 1\n1 2 3\n", {}, "first line 'n m'"),
        ("f.mc", "2 2\n1 2 3\n2 1 3\n", {}, "both directions"),
        ("f.mc", "2 1\n1 2 3 4\n", {}, "3 columns"),
        ("f.mc", "2 1\n1 2 3\n", {"problem": 2}, "does not apply"),
        ("f.sparse", "2 2\n1 2 3\n2 1 4\n", {}, "two values"),
        ("f.sparse", "2 1 7\n1 2 3\n", {}, "first line 'n m'"),
        ("f.txt", "3\n2 1\n1 2 3\n", {}, "promises 3 problems"),
        ("f.col", "p edge 3 3\ne 1 2\ne 2 3\n", {}, "cut short"),
        ("f.col", "p edge 2 1\nn 1 5\ne 1 2\n", {}, "line 2.*'n'"),
        ("f.qubo", "0 0 5\np qubo 0 1 1 0\n0 0 1\n", {}, "p qubo"),
        ("f.qplib", "x\nQBL\nminimize\n2\n1\n", {}, "constraints"),
        ("f.qplib", "x\nQBN\nminimize\n2\n2\n2 1 1\n0.0\n", {}, "line 7"),
        ("f.coo", "# vartype=SPIN\n0 1 1\n", {"vartype": "binary"}, "read as spin"),
        ("f.coo", "0 1 1\n", {"vartype": "bits"}, "'spin' or 'binary'"),
        ("f.coo", "i j coupling\n0 1 1\n", {"vartype": "spin"}, "our sign"),
        ("f.csv", "i,j,Q\n0,1,1\n", {}, "--vartype"),
        ("f.csv", "0,1,1\n", {"vartype": "binary"}, "do not show their sign"),
        ("f.csv", "0,2,1\n2,0,5\n1,5,0\n", {}, "3 × 3 matrix or 3 edges"),
        ("f.csv", "x,y,z\n1,2,1\n0,3,5\n0,0,4\n", {}, "3 × 3 matrix or 3 edges"),
        ("f.csv", ",a,b\na,0,1\nc,1,0\n", {}, "same names"),
        ("f.json", '{"linear_biases": [1], "linear_biases": [2]}', {}, "twice"),
        ("f.csv", ",a,b,c\na,0,1,2\nb,1,0,3\nc,2,3,0\nSum,3,4,5\n", {}, "must be square"),
        ("f.csv", "5,6,7\n0,2,1\n2,0,5\n1,5,0\n", {}, "3 × 3 matrix or 3 edges"),
        ("f.csv", "u,v,w,x\n0,1,2,3\n1,0,4,5\n2,4,0,6\n3,5,6,0\n", {}, "4 × 4 matrix or 4 edges"),
        ("f.csv", "from,to,time\n1,2,11\n", {}, "holds times"),
        ("f.coo", "O,1,1.5\n1 2 1\n", {"vartype": "spin"}, "line 1"),
        ("f.json", "[1, 2]", {}, "JSON object"),
        ("f.net", "*Vertices 2\n*Edges\n1 2 -l\n", {}, "line 3"),
        ("f.net", "*Vertices 2\n*Edges\n1 2\n*Vector h\n", {}, "would be ignored"),
        (
            "f.gml",
            "graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 cost 2 ] ]",
            {},
            "--weight",
        ),
        ("f.csv.gz", gzip.compress(b"a,b,1\n" * 99)[:-9], {}, "cut short"),
    ],
)
def test_refusals_name_the_cause(tmp_path, name, content, options, message):
    with pytest.raises(ig.InputError, match=message):
        ig.read(saved(tmp_path, name, content), **options)


def test_a_symmetric_matrix_listed_in_full_is_not_doubled(tmp_path):
    listed = "3 7\n1 1 -3\n1 2 2\n2 1 2\n1 3 -3\n3 1 -3\n2 2 2\n3 3 -1\n"
    assert energies(ig.read(saved(tmp_path, "q.sparse", listed))) == pytest.approx(QUBO)
    market = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 2 3\n2 1 3\n"
    assert ig.read(saved(tmp_path, "j.mtx", market)).edges[2].tolist() == [3]


def test_the_scale_multiplies_the_offset_too(tmp_path):
    path = saved(tmp_path, "s.qubo", "c scale : 3\nc offset : 0.5\np qubo 0 1 1 0\n0 0 -2\n")
    assert energies(ig.read(path)).tolist() == [1.5, -4.5]


@pytest.mark.parametrize("n", [2, 4, 5, 30])
@pytest.mark.parametrize("names", ["letters", "numbers"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"index": False},
        {"index": False, "header": False},
        {"sep": ";", "decimal": ","},
        {"index_label": "id"},
    ],
    ids=str,
)
def test_dense_matrices_as_pandas_saves_them(tmp_path, n, names, options):
    import pandas as pd

    J = dense(random_model(n, 0))
    labels = [f"s{k}" for k in range(n)] if names == "letters" else list(range(n))
    pd.DataFrame(J, labels, labels).to_csv(tmp_path / "j.csv", **options)
    model = ig.read(tmp_path / "j.csv")
    assert (dense(model) == J).all()
    assert list(model.labels) == (labels if options.get("header", True) else list(range(n)))


@pytest.mark.parametrize("names", ["abc", "uvw"])
@pytest.mark.parametrize("delimiter", [",", " "])
def test_named_rows_make_a_matrix(tmp_path, names, delimiter):
    content = "_{0}_{1}_{2}\n{0}_0_-1.5_0\n{1}_-1.5_0_1\n{2}_0_1_0\n".format(*names)
    model = ig.read(saved(tmp_path, "j.csv", content.replace("_", delimiter)))
    assert model.labels == tuple(names) and energies(model) == pytest.approx(COUPLINGS)


def test_a_matrix_is_j_or_with_the_vartype_binary_q(tmp_path):
    np.save(tmp_path / "q.npy", Q)
    np.savetxt(tmp_path / "q.txt", Q)
    io.mmwrite(tmp_path / "q.mtx", sparse.coo_array(Q))
    sparse.save_npz(tmp_path / "q.npz", sparse.csr_array(Q))
    for path in tmp_path.iterdir():
        assert energies(
            ig.read(path, None if path.suffix != ".txt" else "matrix", vartype="binary")
        ) == pytest.approx(QUBO)
        assert refusal(ig.read, path)
    assert energies(ig.read(saved(tmp_path, "q", "1 4\n0 -2\n"), "qubo")).tolist() == [0, -2, 1, 3]
    triangle = saved(tmp_path, "j.txt", "0 -1.5 0\n0 0 1\n0 0 0\n")
    assert energies(ig.read(triangle, "matrix", both_ways="add")) == pytest.approx(COUPLINGS)


@pytest.mark.parametrize("suffix", ["mat", "npz"])
def test_every_array_has_a_role(cli, suffix):
    def write(**arrays):
        io.savemat("m.mat", arrays) if suffix == "mat" else np.savez("m.npz", **arrays)
        return f"m.{suffix}"

    J, h = np.array([[0, -1.5, 0], [-1.5, 0, 1], [0, 1, 0]]), np.array([-0.5, 0, 2])
    for name in "H", "b":
        with pytest.raises(ig.InputError, match=f"{name}, which would be ignored.*--role"):
            ig.read(path := write(J=J, **{name: h}))
        assert energies(ig.read(path, roles={name: "h"})) == pytest.approx(ISING)
        assert cli(f"minimize {path} --role {name}=ignore --json")["energy"] == -2.5
    assert energies(ig.read(write(Q=Q))) == pytest.approx(QUBO)
    assert energies(ig.read(write(weights=J))) == pytest.approx(COUPLINGS)
    with pytest.raises(ig.InputError, match="no array named 'J'"):
        ig.read(write(W=J, b=h))
    with pytest.raises(ig.InputError, match="h, which would be ignored"):
        ig.read(write(Q=Q, h=h))


def test_named_arrays_heed_both_ways(tmp_path):
    def read(both_ways, **arrays):
        np.savez(tmp_path / "m.npz", **arrays)
        return ig.read(tmp_path / "m.npz", both_ways=both_ways)

    J, h = np.array([[0, -1.5, 0], [-1.5, 0, 1], [0, 1, 0]]), [-0.5, 0, 2]
    i, j = J.nonzero()
    assert energies(read("once", i=i, j=j, w=J[i, j], h=h)) == pytest.approx(ISING)
    assert energies(read("add", i=i, j=j, w=J[i, j] / 2, h=h)) == pytest.approx(ISING)
    assert energies(read("add", couplings=J / 2, h=h)) == pytest.approx(ISING)
    assert "not every pair" in refusal(read, "once", i=[0], j=[1], w=[1.0])
    assert "both triangles" in refusal(read, "once", Q=Q + Q.T)


def test_a_matrix_with_unlike_names_always_gives_one_message(tmp_path):
    path = saved(tmp_path, "m.csv", ",a,b,c\nx,0,1,0\ny,1,0,0\nz,0,0,0\n")
    assert "only one has 'a'" in refusal(ig.read, path, "matrix")


def test_a_stored_machine_keeps_its_labels(tmp_path):
    machine = {"vishid": [[1.0]], "visbiases": [0.0], "hidbiases": [0.0]}
    np.savez(tmp_path / "m.npz", labels=["seen", "hidden"], **machine)
    assert ig.read(tmp_path / "m.npz").labels == ("seen", "hidden")


def test_arrays_beside_comparisons_and_samples_are_not_ignored(tmp_path):
    np.savez(tmp_path / "c.npz", i=[0], j=[1], y=[1], trust=[0.1])
    assert "trust" in refusal(ig.read_comparisons, tmp_path / "c.npz")
    assert ig.read_comparisons(tmp_path / "c.npz", roles={"trust": "ignore"}).n == 2
    np.savez(tmp_path / "s.npz", spins=[[1, 1]], weights=[3])
    assert "weights" in refusal(read_samples, tmp_path / "s.npz", ig.models.sk(2))


def pairs_of(data):
    rows = zip(data.i, data.j, np.sign(data.y), strict=True)
    return {(*sorted([data.labels[i], data.labels[j]]), y) for i, j, y in rows if y}


SIGNS = {(1, 2, 1), (2, 3, -1), (3, 4, 1), (1, 4, -1)}


@pytest.mark.parametrize("name", ["out.signs", "signs.csv", "signs.snap", "signs.txt"])
def test_signed_networks_as_they_are_downloaded(tmp_path, name):
    packed = saved(tmp_path, f"{name}.gz", gzip.compress((EXAMPLES / name).read_bytes()))
    for data in map(ig.read_comparisons, [EXAMPLES / name, packed]):
        assert data.n == len(data.y) == 4 and pairs_of(data) == SIGNS


def test_a_counted_signed_list_that_is_cut_short_is_refused(tmp_path):
    with pytest.raises(ig.InputError, match=r"line 1.*cut short"):
        ig.read_comparisons(saved(tmp_path, "s.txt", "4 4\n1 2 1\n2 3 -1\n"))


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize(
    ("name", "write", "attribute"),
    [
        ("g.gml", nx.write_gml, "sign"),
        ("g.graphml", nx.write_graphml, "sign"),
        ("g.net", nx.write_pajek, "weight"),
        ("g.csv", lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path), "weight"),
    ],
)
def test_signed_graphs_as_networkx_writes_them(tmp_path, kind, name, write, attribute):
    graph = kind([(str(i), str(j), {attribute: y}) for i, j, y in sorted(SIGNS)])
    graph.add_node("alone")
    write(graph, tmp_path / name)
    data = ig.read_comparisons(tmp_path / name)
    assert set(data.labels) == {1, 2, 3, 4, "alone"} and pairs_of(data) == SIGNS


def test_a_graph_with_two_kinds_of_value_needs_a_choice(tmp_path):
    nx.write_graphml(nx.Graph([("a", "b", {"weight": 3, "sign": -1})]), path := tmp_path / "g.xml")
    assert "--weight" in refusal(ig.read_comparisons, path)
    assert ig.read_comparisons(path, weight="sign").y.tolist() == [-1]


def test_a_pajek_files_relations_are_not_added_up(tmp_path):
    content = '*Vertices 3\n*Arcs :1 "likes"\n1 2 3\n*Arcs :2 "dislikes"\n2 3 5\n1 3\n'
    path = saved(tmp_path, "g.net", content)
    assert "1 (likes), 2 (dislikes)" in refusal(ig.read_comparisons, path)
    assert ig.read(path, weight="likes").edges[2].tolist() == [3]
    assert ig.read(path, weight=2).edges[2].tolist() == [1, 5]


def test_evidence_resolves_a_zero(cli):
    Path("z.uai").write_text("BAYES 2 2 2 2 1 0 2 0 1 2 .4 .6 4 1 0 .5 .5")
    Path("z.evid").write_text("1 1 1")
    assert "ties variables" in cli("logz z.uai", 2)
    assert cli("logz z.uai --evidence z.evid --json")["value"] == pytest.approx(np.log(0.3))
    assert dict(ig.read("z.uai", evidence="z.evid").fixed) == {0: 1, 1: 1}


def test_the_competitions_answers_count_each_variables_states(cli):
    Path("m.uai").write_text("MARKOV 3 2 1 2 2 2 0 1 1 2 2 1 4 2 3 1")
    assert cli("marginals m.uai --uai") == "MAR\n3 2 0.2 0.8 1 1 2 0.75 0.25\n"
    cli("minimize m.uai -o m.MPE")
    assert Path("m.MPE").read_text() == cli("minimize m.uai --uai") == "MPE\n3 1 0 0\n"


def test_an_lg_file_holds_logs_even_if_all_are_positive(tmp_path):
    content = "MARKOV 1 2 1 1 0 2 1 2"
    assert energies(ig.read(saved(tmp_path, "m.uai.LG", content))).tolist() == [-1, -2]


@needs_data
@pytest.mark.parametrize(
    ("source", "field", "value"),
    [
        ("qubo/bqp50-1.sparse", "energy", -2098),
        ("qubo/bqp50_1.qubo", "energy", -5176),
        ("qubo/smallestTest.qubo", "energy", -2.5),
        ("triplets/chimera128_001.txt --format coo --vartype spin", "energy", -210.933333),
    ],
)
def test_published_minima(cli, source, field, value):
    found = cli(f"minimize {DATA}/{source} --target {value + 1e-4} --seed 0 --json")
    assert found[field] == pytest.approx(value, abs=1e-4)
