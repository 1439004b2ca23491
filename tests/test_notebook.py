"""Results and the progress bar, as a Jupyter kernel sends them to a notebook."""

from xml.etree import ElementTree

import pytest
from jupyter_client.manager import start_new_kernel

import isinglass as ig


@pytest.fixture(scope="module")
def run_cell():
    """Runs code in a real kernel, and gives the (kind, content) of each of its outputs."""
    manager, client = start_new_kernel()

    def run(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        outputs = [(message["msg_type"], message["content"]) for message in messages]
        return [output for output in outputs if output[0] not in ("status", "execute_input")]

    run("import isinglass as ig")
    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("model", ["sk(60, rng=0)", "lattice((14, 14, 14), rng=0)"])
def test_one_bar_is_drawn_and_then_cleared(run_cell, model):
    """The larger model is solved on another thread than the cell's."""
    outputs = run_cell(f"z = ig.log_partition(ig.models.{model}, 0.3, tol=0.2, progress=True)")
    kinds, contents = zip(*outputs, strict=True)
    assert kinds[0] == "display_data" and set(kinds[1:]) == {"update_display_data"}
    assert len({content["transient"]["display_id"] for content in contents}) == 1
    assert any("%" in content["data"].get("text/html", "") for content in contents)
    assert contents[-1]["data"] == {"text/plain": ""}


def test_a_result_is_shown_as_a_table(run_cell):
    [(_, content)] = run_cell("ig.marginals(ig.Ising([[0, 1], [1, 0]], [0.5, 0], labels='ab'))")
    table = ElementTree.fromstring(content["data"]["text/html"]).find("table")
    rows = [[cell.text for cell in row] for row in table]
    assert rows[:2] == [["labels", "mean", "stderr"], ["a", "0.462117", "0"]]


def test_every_kind_of_result_gives_short_and_well_formed_html():
    chain = ig.models.lattice(3000, h=0.1, rng=0).replace(labels=[f"<{k}&" for k in range(3000)])
    small = ig.models.sk(6, rng=0)
    drawn = ig.sample(small, rng=0)
    results = [
        *(verb(chain) for verb in (ig.sample, ig.log_partition, ig.marginals, ig.minimize)),
        ig.marginals(chain, method="bp"),
        ig.observables(small, [0.5, 1.0], rng=0),
        ig.log_probability(small, drawn.spins[:3]),
        ig.check(small, drawn.spins, rng=0),
        ig.synchronize(ig.sync.planted((6, 6), p=0.05, rng=0)[0], p=0.05, rng=0),
    ]
    for result in results:
        html = result._repr_html_()
        assert ElementTree.fromstring(html).find("code").text == repr(result)
        assert len(html) < 10_000
