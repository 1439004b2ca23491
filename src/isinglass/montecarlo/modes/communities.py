"""Sets of spins that are coupled more to each other than to the rest."""

import numpy as np
from scipy import sparse

from ...core.arguments import Array
from ...kernels import regions

_PROPAGATIONS = 8  # sweeps over the sites; the labels have nearly always settled by then
_WEAK_LINK = 2.0  # beta times all couplings between two sets, up to which they are apart


def tight_sets(sizes: sparse.csr_array) -> Array:
    """A label for each site, by label propagation along couplings of these sizes."""
    n = sizes.shape[0]
    labels, pull = np.arange(n), np.zeros(n)
    order = np.random.default_rng(0).permutation(n)
    lists = sizes.indptr.astype(np.int64), sizes.indices.astype(np.int64)
    for _ in range(_PROPAGATIONS):
        if not regions.propagate_labels(*lists, sizes.data, order, labels, pull):
            break
    return labels


def communities(sizes: sparse.csr_array) -> Array:
    """Tightly knit sets, joined wherever their couplings add up to more than a weak link."""
    from scipy.sparse.csgraph import connected_components

    n, labels = sizes.shape[0], tight_sets(sizes)
    members = sparse.csr_array((np.ones(n), (labels, np.arange(n))), shape=(n, n))
    between = members @ sizes @ members.T
    return connected_components(between > _WEAK_LINK, directed=False)[1][labels]
