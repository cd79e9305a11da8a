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
from bayesforge_lite.imifa.options import FactorMixtureDesign
from bayesforge_lite.imifa.proposals.approximation import fit_afresh
from bayesforge_lite.imifa.proposals.launch import reassign, sphered_scores
from bayesforge_lite.imifa.proposals.spectrum import pool, summarise
from bayesforge_lite.imifa.state import as_data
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
    (chain.search if searching else chain.sweep)()
    return np.array([chain.log_evidence()])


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
    chain.settle(tuning.SEARCH_SCANS)
    return chain
