"""GraphML (Brandes et al.), through NetworkX."""

import warnings
from xml.etree import ElementTree

from ..core.errors import InputError
from .files import parsed_by
from .graphs import Graph, from_parsed, graph_format
from .source import Source


def parse(source: Source) -> Graph:
    import networkx as nx

    with parsed_by("NetworkX's reader of GraphML"), warnings.catch_warnings(action="ignore"):
        graph = nx.read_graphml(source.open(), force_multigraph=True)
        listed = len(ElementTree.parse(source.open()).findall(".//{*}edge"))
    if listed != graph.number_of_edges():
        raise InputError(
            f"it lists {listed:,} edges, but its first graph has {graph.number_of_edges():,} with "
            "different ids; keep one graph, without nested ones, in a file"
        )
    # NetworkX notes the keys' defaults, but does not apply them.
    for *_, attributes in graph.edges(data=True):
        attributes.update(graph.graph.get("edge_default", {}) | attributes)
    for _, attributes in graph.nodes(data=True):
        attributes.update(graph.graph.get("node_default", {}) | attributes)
    return from_parsed(graph, list(graph))


def recognises(source: Source) -> bool:
    opening = source.text.opening
    return opening.startswith("<") and "<graphml" in opening


FORMAT = graph_format("graphml", parse, (".graphml",), recognises)
