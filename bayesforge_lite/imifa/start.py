"""Where chains begin: pilots search from different partitions, and the best ones go on."""

from functools import partial
from itertools import cycle

import numpy as np
from numpy.random import Generator

from bayesforge_lite.data.kmeans import k_means
from bayesforge_lite.imifa import priors, tuning
from bayesforge_lite.imifa.analyser import Analyser
from bayesforge_lite.imifa.base import Base
from bayesforge_lite.imifa.chain import FactorChain
from bayesforge_lite.imifa.moves.labels import evaluate
from bayesforge_lite.imifa.moves.split_merge import ClusterMoves
from bayesforge_lite.imifa.options import FactorMixtureDesign
from bayesforge_lite.imifa.proposals.approximation import fit_afresh
from bayesforge_lite.imifa.proposals.launch import reassign, sphered_scores
from bayesforge_lite.imifa.proposals.spectrum import pool, summarise
from bayesforge_lite.imifa.state import as_data, unpack
from bayesforge_lite.run.options import RunOptions
from bayesforge_lite.run.pilots import Pilot, compete, rank


def find_starts(design: FactorMixtureDesign, run: RunOptions) -> list[FactorChain]:
    """One state a chain. A short warm-up shortens the rounds too."""
    rngs = np.random.default_rng([run.seed, 1]).spawn(2 * max(run.num_chains, 2))
    pilots = [
        Pilot(partial(chain_from, design, *start, rng), partial(_step, True), np.median, rng)
        for start, rng in zip(cycle(tuning.STARTS), rngs)
    ]
    sweeps = tuning.ROUND if run.num_warmup is None else min(max(run.num_warmup, 2), tuning.ROUND)
    pilots = rank(pilots, run, sweeps)[0][: run.num_chains]
    pilots = compete(pilots, run, sweeps, tuning.SEARCH_ROUNDS)
    for pilot in pilots:
        pilot.step = partial(_step, False)
    return [pilot.state for pilot in compete(pilots, run, sweeps, tuning.EXACT_ROUNDS)]


def _step(searching: bool, chain: FactorChain) -> np.ndarray:
    search(chain) if searching else chain.sweep()
    return np.array([_log_evidence(chain)])


def search(chain: FactorChain) -> None:
    """A sweep that is not exact: its moves are more willing, and small clusters vanish."""
    moves = ClusterMoves(chain, searching=True)
    with np.errstate(all="ignore"):
        for _ in range(tuning.SEARCH_MOVES):
            moves.any()
    _settle(chain)


def _settle(chain: FactorChain) -> None:
    chain.scan(tuning.SEARCH_SCANS, chain.priors._replace(fewest_rows=1))
    sizes, analysers = np.bincount(chain.labels), unpack(chain.clusters)
    kept = np.flatnonzero(sizes >= min(chain.priors.fewest_rows, int(sizes.max())))
    chain.densities, is_same = chain.densities[kept], chain.labels == kept[:, None]
    chain.labels = np.where(is_same, np.inf, chain.densities).argmax(axis=0)
    chain.hold([analysers[k] for k in kept], chain.clusters.superclusters[kept].tolist())


def _log_evidence(chain: FactorChain) -> float:
    """Roughly the log posterior mass of the present mode, by Chib's (1995) identity.

    The rows' t densities stand in for their normal ones given the weights, and the labels'
    entropy for a sum over them.
    """
    filled = chain.data._replace(incomplete=chain.data.incomplete[:0])
    normal, distances = evaluate(filled, chain.clusters, np.inf)
    normal += (1 - chain.data.weights) * distances / 2
    log_sizes = np.log(np.bincount(chain.labels))[:, None]
    given_labels = np.take_along_axis(normal + log_sizes, chain.labels[None], axis=0).sum()
    with np.errstate(all="ignore"):
        marginal = ClusterMoves(chain).log_marginal()
    return marginal + np.logaddexp.reduce(chain.densities + log_sizes).sum() - given_labels


def chain_from(
    design: FactorMixtureDesign, count: int, on_scores: bool, tied: bool, rng: Generator
) -> FactorChain:
    """A chain at so many k-means clusters, each near its mode, all of one supercluster if `tied`.

    Strong factors that groups share lead k-means astray, unless it runs on the factors' scores.
    """
    fixed, values = priors.default_priors(design), design.values
    tied = tied and fixed.sharing_alpha < np.inf
    data, rows = as_data(values, priors.rounding(values, design.scales)), np.arange(len(values))
    count = design.clusters or min(count, len(values) // (2 * fixed.fewest_rows))
    labels, centres = k_means(values, count, rng)
    levels = np.minimum(np.var(data.cells.T - centres[labels], axis=0), 1) / 2 + data.rounding
    ranks = priors.log_rank_prior(design.factors, design.most_factors)
    base = Base(1.5 * tuning.LEAST_NOISE_SHAPE, tuning.SLAB_SHAPE / tuning.SLAB_RATE, levels, ranks)
    if on_scores:
        whole = summarise(data, rows)
        scores = sphered_scores(data.cells, fit_afresh(whole, base, 10), whole.average).T
        tries = [k_means(scores, count, rng, 3) for _ in range(tuning.K_MEANS_RESTARTS)]
        labels = min(tries, key=lambda each: np.square(scores - each[1][each[0]]).sum())[0]
    labels = reassign(data, labels, base, tied, 10)[0]

    parts = [summarise(data, rows[labels == k]) for k in range(labels.max() + 1)]
    fits = [fit_afresh(each, base, 10) for each in ([pool(parts)] if tied else parts)]
    analysers = []
    for part, fit in zip(parts, cycle(fits)):
        strengths = np.maximum(fit.spectrum.values[: fit.rank, None] - 1, 0.1)
        loadings = np.sqrt(strengths) * fit.spectrum.axes[: fit.rank]
        analysers.append(Analyser(part.average, fit.noise, loadings))
    alpha, tail_dof = design.partition.alpha.start, fixed.tail_dofs[len(fixed.tail_dofs) // 2]
    chain = FactorChain(data, fixed, labels, base, alpha, tail_dof, rng)
    chain.hold(analysers, [0 if tied else k for k in range(len(parts))])
    _settle(chain)
    return chain
