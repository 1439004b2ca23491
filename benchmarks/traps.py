"""Models of 100 to 1000 spins with a mode that cooling passes by, or with hard constraints.

Each has an exact answer, and is disguised: its spins are shuffled, and some are reversed.
"""

import itertools
from functools import wraps

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

import isinglass as ig
from benchmarks.families import Case, communities, solved

PENALTY = 40.0


def disguised(case, rng):
    order, signs = rng.permutation(case.model.n), rng.choice([-1.0, 1.0], case.model.n)
    gauge = sparse.diags_array(signs)
    J = sparse.csr_array(gauge @ sparse.csr_array(case.model.J) @ gauge)[order][:, order]
    model = ig.Ising(J, (signs * case.model.h)[order], offset=case.model.offset)
    return case._replace(model=model, mean=(signs * case.mean)[order])


def size_between(low, high, rng):
    """Uniform in the log."""
    return int(low * (high / low) ** rng.random())


def exclusive_groups(sizes, prizes):
    """A weighted independent set, in which members of different groups exclude each other."""
    sizes, prizes = np.array(sizes), np.array(prizes, float)
    couplings = -PENALTY / 4 * (1 - np.eye(len(sizes)))
    return communities(sizes, couplings, prizes / 2 + couplings @ sizes, 1.0)


def _prize_for(log_weight, size):
    """The prize with which a group of this size has this log weight."""
    return np.log(np.expm1(log_weight / size))


def _rivals(rng, margins):
    """A large group of small prizes, and small groups whose log weights exceed its own so much."""
    large, prize = size_between(90, 900, rng), rng.uniform(0.3, 1.5)
    small = rng.integers(5, 12, len(margins))
    rival_prizes = _prize_for(large * np.logaddexp(0, prize) + np.array(margins), small)
    return exclusive_groups([large, *small], [prize, *rival_prizes])


def rival_groups(rng):
    """Cooling fills the large group, and a small one is worth more."""
    return _rivals(rng, [rng.uniform(3, 30), -rng.uniform(10, 40)])


def even_rivals(rng):
    """Three modes of about equal weight, so that each must be weighed precisely."""
    return _rivals(rng, rng.uniform(-2, 2, 2))


def faint_rival(rng):
    """The mode that cooling misses has a weight of a few per cent, or less."""
    return _rivals(rng, [rng.uniform(-7, -2)])


def one_bid(rng):
    """One bid that excludes many small ones."""
    many, prize = size_between(100, 1000, rng), rng.uniform(0.2, 1.2)
    return exclusive_groups([many, 1], [prize, many * np.logaddexp(0, prize) + rng.uniform(-2, 8)])


def late_field(rng):
    """A magnet orders along one field; a stronger, opposite one acts only once it is cold."""
    size = size_between(50, 500, rng)
    couplings = np.array([[1, 0.3], [0.3, 0]]) / size
    return communities([size, size], couplings, [rng.uniform(0.2, 0.29), -0.32], rng.uniform(5, 9))


def hidden_latch(rng):
    """A few spins that pay only all together, against a large group that any one of them excludes.

    No single spin leads there, and neither does a quench.
    """
    large, few = size_between(100, 1000, rng), rng.integers(6, 12)
    weight = large * np.log(2) + rng.uniform(-2, 10)
    bond = (weight + 3 * few) / (few * (few - 1) / 2)  # each pair earns this, and each spin costs 3
    couplings = np.array([[0, -PENALTY], [-PENALTY, bond]]) / 4
    fields = np.array([0, -3 / 2]) + couplings @ [large, few] - couplings.diagonal()
    return communities([large, few], couplings, fields, 1.0)


def mirrored_rivals(rng):
    """Rival groups whose fields come from one more spin, so that every mode has a mirror image."""
    case = even_rivals(rng)
    h = sparse.csr_array(case.model.h[None])
    J = sparse.block_array([[sparse.csr_array(case.model.J), h.T], [h, None]])
    return Case(ig.Ising(J), case.beta, case.log_z + np.log(2), np.zeros(case.model.n + 1))


def _bids(rng, count, first):
    """The edges and fields of ``count`` bids against 15 to 40 each, numbered from ``first``."""
    edges, fields, hubs = [], [], []
    for many in rng.integers(15, 40, count):
        hubs.append(first + len(fields))
        case = exclusive_groups([1, many], [many * np.logaddexp(0, 1) + rng.uniform(-3, 6), 1])
        edges += [(hubs[-1], hubs[-1] + 1 + k, -PENALTY / 4) for k in range(many)]
        fields += list(case.model.h)
    return edges, fields, hubs


def _from_edges(edges, fields):
    i, j, w = zip(*edges, strict=True)
    return ig.Ising.from_edges(i, j, w, fields)


def many_bids(rng):
    """Up to 30 traps in a ring of weak links, which have up to 2^30 modes together."""
    edges, fields, hubs = _bids(rng, size_between(4, 30, rng), 0)
    edges += [(a + 1, b + 2, 0.3) for a, b in zip(hubs, np.roll(hubs, 1), strict=True)]
    return solved(_from_edges(edges, fields), 1.0)


def bid_in_glass(rng):
    """A trap that is tied, in several places, into a cold spin glass."""
    glass = ig.models.lattice((6, size_between(14, 40, rng)), rng=rng)
    i, j, w = glass.edges
    edges, fields, (hub,) = _bids(rng, 1, glass.n)
    edges += zip(i, j, rng.uniform(1, 2) * w, strict=True)
    edges += [(k, hub + 1 + k, 0.5) for k in range(3)]
    return solved(_from_edges(edges, [*rng.normal(0, 0.3, glass.n), *fields]), 1.0)


def random_fields(rng):
    """A cold magnet, whose domains in random fields are nearly free to turn over."""
    shape = 10, size_between(10, 40, rng)
    h = rng.normal(0, rng.uniform(0.3, 1.2), np.prod(shape))
    return solved(ig.models.lattice(shape, couplings="ferro", h=h), rng.uniform(0.8, 2))


def wishart(rng):
    """A planted state (Hamze et al. 2020), so cold that all other modes are negligible.

    log Z comes from independent flips of its spins, as importance sampling, to about 0.0005.
    """
    n, beta = size_between(200, 400, rng), rng.uniform(3.7, 4.5)
    w = rng.normal(size=(n, int(n * rng.uniform(1, 1.2))))
    w -= w.mean(axis=0)
    J = -w @ w.T / n * (1 - np.eye(n))
    odds = np.exp(-2 * beta * J.sum(axis=1))
    flips = sparse.csr_array(rng.random((100_000, n), np.float32) < odds / (1 + odds), dtype=float)
    between_flips = 2 * beta * flips.multiply(flips @ J).sum(axis=1)
    log_z = beta * J.sum() / 2 + np.log1p(odds).sum() + np.log(2 * np.exp(between_flips).mean())
    return Case(ig.Ising(J), beta, log_z, np.zeros(n))


def choose(rng):
    """Costs on n items, of which k are to be chosen; solved by counting over the items in turn."""
    n = size_between(100, 300, rng)
    k, beta, costs = rng.integers(3, n // 3), rng.uniform(0.5, 3), rng.normal(size=n)
    model = ig.Ising.from_qubo(PENALTY + np.diag(costs - 2 * PENALTY * k), offset=PENALTY * k**2)

    def log_z(items, taken):
        by_count = np.append(0, np.full(len(items), -np.inf))
        for cost in items:
            by_count[1:] = np.logaddexp(by_count[1:], by_count[:-1] - beta * cost)
        return logsumexp(by_count - beta * PENALTY * (np.arange(len(by_count)) + taken - k) ** 2)

    mean, whole = np.full(n, np.nan), log_z(costs, 0)
    for item in np.argsort(costs)[k - 1 : k + 1]:
        mean[item] = 2 * np.exp(log_z(np.delete(costs, item), 1) - beta * costs[item] - whole) - 1
    return Case(model, beta, whole, mean)


def one_hot(rng):
    """A ring of variables with three to five values each, and a random table on each link."""
    values = rng.integers(3, 6)
    count = size_between(100, 400, rng) // values
    Q = np.kron(np.eye(count), PENALTY * (1 - 2 * np.eye(values)))
    for a, b in itertools.pairwise([*range(count), 0]):
        table = rng.normal(size=(values, values))
        Q[a * values : (a + 1) * values, b * values : (b + 1) * values] += table
    return solved(ig.Ising.from_qubo(Q), rng.uniform(0.5, 1.5))


def beside_bulk(case, rng):
    """With a hot, field-free model hung on by one link: a dense magnet, or a long strip."""
    if rng.random() < 0.5:
        size = size_between(200, 5000, rng)
        bulk = communities([size], [[0.4 / size]], [0.0], 1.0)
    else:
        strip = ig.models.lattice((5, size_between(200, 1000, rng)), couplings="bimodal", rng=rng)
        bulk = solved(ig.Ising(0.3 * strip.J), 1.0)
    n, link = case.model.n, 0.3
    own, hot = sparse.csr_array(case.model.J), sparse.csr_array(bulk.model.J) / case.beta
    tie = sparse.csr_array(([link / case.beta], ([n - 1], [0])), shape=(n, bulk.model.n))
    J = sparse.block_array([[own, tie], [tie.T.tocsr(), hot]], format="csr")
    model = ig.Ising(J, np.append(case.model.h, bulk.model.h), offset=case.model.offset)
    log_z = case.log_z + bulk.log_z + np.log(np.cosh(link))
    return Case(model, case.beta, log_z, np.append(case.mean, np.full(bulk.model.n, np.nan)))


def _alone(family):
    return wraps(family)(lambda rng: disguised(family(rng), rng))


def _with_bulk(family):
    def build(rng):
        return disguised(beside_bulk(family(rng), rng), rng)

    build.__name__ = f"{family.__name__}_and_bulk"
    return build


FAMILIES = [
    *(rival_groups, even_rivals, faint_rival, one_bid, late_field, hidden_latch, mirrored_rivals),
    *(many_bids, bid_in_glass, random_fields, wishart, choose, one_hot),
]
ALONE = [_alone(family) for family in FAMILIES]
BESIDE_BULK = [_with_bulk(family) for family in FAMILIES]
