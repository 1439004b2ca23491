"""The default solver: posterior samples at the given or estimated noise, then their signs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.arguments import Array
from ..core.errors import InputError
from ..core.model import Ising
from ..exact import choice
from . import noise, posterior, recipe
from .comparisons import Comparisons
from .draws import Draws
from .problem import Problem

_LIKELIHOODS = 100  # exact solves that an estimate of p may take
_ENOUGH_CYCLES = 2000  # without one that is frustrated, to take p for 0 outright


class Posterior(NamedTuple):
    draws: Draws
    p: float
    solver: str
    exponent: float = 1.0


def sample(problem: Problem, p: float | None, rng: np.random.Generator) -> Iterator[Posterior]:
    """Yields samples of rising quality; the last are the answer."""
    data = problem.data
    if p == 0 and problem.consistent is None:
        raise InputError(
            "p is 0, but the comparisons contradict each other; leave p out to estimate it"
        )
    beta = noise.from_squares(data) if p is None else max(data.beta(p), 1e-12 * data.certain_beta)
    if p is None and problem.consistent and problem.cycles >= _ENOUGH_CYCLES:
        beta = data.certain_beta
    if beta == data.certain_beta and problem.consistent and not data.side:
        yield Posterior(_certain(problem, rng), 0.0, "exact")
        return
    model, at = problem.model(1.0 if beta is None else beta)
    pieces, hard = posterior.exact_pieces(model, _LIKELIHOODS if beta is None else 1)
    if not len(hard):
        yield _exactly(problem, pieces, beta, p, rng)
        return
    if beta is None:
        beta, words = _estimate(problem, rng)
        if len(data.sizes[0]) > 1 and (exponent := noise.better_exponent(problem, words)) < 1:
            tempered = replace(data, y=np.sign(data.y) * np.abs(data.y) ** exponent)
            for found in sample(Problem(tempered, problem.pinned, problem.h), None, rng):
                yield found._replace(exponent=found.exponent * exponent)
            return
        model, at = problem.model(beta)
    for draws in posterior.improving(_task(problem, model, at, hard), rng):
        words = np.empty((model.n, draws.words.shape[1]), np.uint64)
        words[hard] = draws.words[:-1]
        for piece in pieces:
            law = model.part(piece.sites), at, 64 * words.shape[1]
            words[piece.sites] = posterior.exact_words(piece, [law], rng)
        yield Posterior(
            Draws(problem.expand(words), draws.family),
            data.noise(beta) if p is None else p,
            "monte-carlo",
        )


def _task(problem: Problem, model: Ising, beta: float, sites: Array) -> recipe.Task:
    part, data = model.part(sites), problem.data
    if data.side is None:
        return recipe.Task(part, beta, part.edges[:2])
    return recipe.Task(
        part, beta, posterior.near_pairs(part, data.i, data.j, problem.free[sites], data.n)
    )


def _certain(problem: Problem, rng: np.random.Generator) -> Draws:
    """Without noise, only the sign of each group that no known sign anchors is left to draw."""
    groups, flips, size = problem.consistent or ()  # type: ignore[misc]
    pull = np.bincount(groups[:-1], problem.h * flips[:-1], size)
    pull[groups[-1]] = flips[-1] * np.inf
    width = posterior.exact_width(problem.data.n)
    up = 2 * pull[:, None] > rng.logistic(size=(size, 64 * width))
    words = np.packbits(up, axis=1).view(np.uint64)[groups]
    return Draws(np.where(flips[:, None] > 0, words, ~words))


def _exactly(
    problem: Problem,
    pieces: list[choice.Piece],
    beta: float | None,
    p: float | None,
    rng: np.random.Generator,
) -> Posterior:
    """With p unknown, each sample first draws its own beta, so confidence allows for that doubt."""
    data = problem.data

    def part(piece: choice.Piece, beta: float) -> tuple[Ising, float]:
        model, at = problem.model(beta)
        return piece.model if problem.is_plain else model.part(piece.sites), at

    def log_z(beta: float) -> float:
        model, at = problem.model(beta)
        parts = [part(piece, beta)[0] for piece in pieces]
        each = (
            piece.solver.for_model(own).log_partition(at)
            for piece, own in zip(pieces, parts, strict=True)
        )
        return sum(each) - at * model.offset

    betas, weights = (
        noise.posterior(problem, log_z) if beta is None else (np.array([beta]), np.ones(1))
    )
    if p is None:
        informative = problem.cycles or not problem.is_plain
        likeliest = (
            0.0 if problem.consistent and problem.cycles else data.noise(betas[np.argmax(weights)])
        )
        p = likeliest if informative else float(weights @ [data.noise(beta) for beta in betas])
    words = np.empty((len(problem.free), posterior.exact_width(data.n)), np.uint64)
    counts = rng.multinomial(64 * words.shape[1], weights)
    for piece in pieces:
        laws = ((*part(piece, float(betas[k])), int(counts[k])) for k in np.flatnonzero(counts))
        words[piece.sites] = posterior.exact_words(piece, laws, rng)
    return Posterior(Draws(problem.expand(words)), p, "exact")


def lattice_noise(data: Comparisons, rng: np.random.Generator) -> float:
    """p from the lattice's own comparisons, for the methods that do not estimate it themselves."""
    if (beta := noise.from_squares(data)) is not None:
        return data.noise(beta)
    problem = Problem(replace(data, side=None), np.zeros(data.n, np.int8), np.zeros(data.n))
    return next(sample(problem, None, rng)).p


def _estimate(problem: Problem, rng: np.random.Generator) -> tuple[float, Array]:
    """Expectation maximisation on chains that a solve has freed of walls; and their words."""
    cooled, sites = noise.from_cooling(problem, rng), np.arange(len(problem.free))
    # Without short cycles, the data show their order only once they are as cold as a glass.
    beta = max(cooled, noise.glass_beta(problem))
    task = _task(problem, *problem.model(beta), sites)
    chains, _ = recipe.solve(task, recipe.Effort(120, 2, 0, 64), rng)
    chains.sweep(task.beta, 60)
    if beta > cooled and noise.improved(problem, chains.words()) < beta:
        chains.set_model(problem.model(cooled)[0])
        chains.sweep(problem.model(cooled)[1], 60)
        return cooled, chains.words()
    for _ in range(int(np.clip(2e6 / (task.model.n + task.model.couplings.n_edges), 16, 200))):
        model, at = problem.model(beta)
        chains.set_model(model)
        chains.sweep(at, 4)
        beta = max(noise.improved(problem, chains.words()), 1e-6 * problem.data.certain_beta)
    return beta, chains.words()
