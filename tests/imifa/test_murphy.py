"""`model="murphy"` samples the paper's model."""

import math

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from bayesforge_lite import bf
from bayesforge_lite.imifa import murphy
from bayesforge_lite.imifa.options import read_design
from tests.imifa.simulate import simulate
from tests.monte_carlo import Z_LIMIT

ROWS, WIDTH, RANK = 5, 3, 2
DESIGN = read_design(np.random.default_rng(0).normal(size=(ROWS, WIDTH)), model="murphy")


def joint_draw(rng):
    """The paper's hierarchy, with the numbers of its Table 1."""
    chain, shape = murphy.MurphyChain(DESIGN, rng), (ROWS, WIDTH, RANK)
    discount = rng.random() * (rng.random() < 0.5)
    chain.alpha = rng.gamma(2, 1 / 4) - discount
    chain.partition, labels = chain.partition._replace(discount=discount), [0]
    for _ in range(ROWS - 1):
        odds = np.append(np.bincount(labels) - discount, chain.alpha + discount * len({*labels}))
        labels.append(rng.choice(len(odds), p=odds / odds.sum()))
    chain.labels = rng.permutation(ROWS)[labels]
    chain.deltas, chain.sigmas = rng.gamma([2.1, 3.1], 1, (ROWS, RANK)), rng.gamma(3, 1 / 2, ROWS)
    chain.local = rng.gamma(3, 1 / 2, shape)
    precisions = chain.local * chain.deltas.cumprod(axis=1)[:, None] * chain.sigmas[:, None, None]
    chain.loadings, chain.means = rng.normal(0, precisions**-0.5), rng.normal(0, 10, shape[:2])
    rates = 1.5 / np.linalg.inv(np.cov(DESIGN.values.T)).diagonal()
    chain.noises = rates / rng.standard_gamma(2.5, shape[:2])
    for row, k in enumerate(chain.labels):
        signal = chain.means[k] + chain.loadings[k] @ rng.standard_normal(RANK)
        chain.data.cells[:, row] = rng.normal(signal, np.sqrt(chain.noises[k]))
    return chain


def statistics(chain):
    k = chain.labels[0]
    covariance = chain.loadings[k] @ chain.loadings[k].T + np.diag(chain.noises[k])
    residual = chain.data.cells[:, 0] - chain.means[k]
    positive = [*chain.deltas[k], chain.sigmas[k], chain.local[k, 0, 0], chain.noises[k, 0]]
    return [
        *(len({*chain.labels}), chain.alpha, chain.partition.discount, chain.means[k, 0] ** 2),
        *np.log([*positive, *np.square(chain.loadings[k]).sum(axis=0)]),
        residual @ np.linalg.solve(covariance, residual),
    ]


def largest_drift(count):
    rng, changes = np.random.default_rng(0), []
    for _ in range(count):
        chain = joint_draw(rng)
        before = statistics(chain)
        for _ in range(3):
            chain.sweep()
        changes.append(np.subtract(statistics(chain), before))
    return np.abs(np.mean(changes, axis=0) / np.std(changes, axis=0)).max() * math.sqrt(count)


@pytest.mark.slow
def test_its_sweeps_keep_the_papers_joint_distribution():
    assert largest_drift(2500) < Z_LIMIT


@pytest.mark.slow
@pytest.mark.parametrize(("name", "wrong"), [("LATER_DELTA", 2.1), ("NO_DISCOUNT", 0.25)])
def test_a_wrong_prior_is_caught(monkeypatch, name, wrong):
    monkeypatch.setattr(murphy, name, wrong)
    assert largest_drift(600) > Z_LIMIT


@pytest.mark.parametrize("options", [{}, {"clusters": 3}, {"factors": 2}])
def test_it_recovers_clusters_and_factors(quick, options):
    truth = simulate(600, 10, [2, 2, 2], spread=3)
    fit = quick(truth.rows, warmup=500, model="murphy", **options)
    assert adjusted_rand_score(truth.labels, fit.labels) > 0.98
    assert fit.n_factors.tolist() == [2, 2, 2]
    assert "tail_weight" not in fit.draws


def test_it_refuses_priors_that_are_not_the_papers():
    with pytest.raises(ValueError, match="paper's own priors"):
        bf().models.imifa.fit(DESIGN.values, model="murphy", alpha=1.0)
