"""Every move leaves the posterior invariant, and the tests that say so fail on planted errors."""

import math
from dataclasses import replace

import numpy as np
import pytest

from bayesforge_lite.imifa.moves import split_merge as regroup
from bayesforge_lite.imifa.proposals import groups
from bayesforge_lite.imifa.proposals.held_loadings import weigh_noise
from bayesforge_lite.imifa.proposals.launch import Allocation
from bayesforge_lite.imifa.sampler import Pace
from bayesforge_lite.partitions.priors import NO_CAP, PartitionPrior
from tests.imifa.joint import Joint, statistics
from tests.monte_carlo import Z_LIMIT, z_between

slow = pytest.mark.slow

HOLES = Joint(missing=((0, 0), (0, 2), (3, 1)), rounding=0.01)
JOINTS = {
    "missing cells and rounding": HOLES,
    "shared noise": replace(HOLES, shares_noise=True),
    "wide": Joint(n_rows=4, width=34, ranks=(0.4, 0.4, 0.2)),
    "wider than noises are coupled": Joint(n_rows=4, width=66, ranks=(0.5, 0.5), sharing_alpha=0.3),
    "many rows, Pitman-Yor": Joint(n_rows=24, partition=PartitionPrior(0.3, NO_CAP, 2.0, 4.0)),
    "fixed clusters and factors": Joint(
        ranks=(0, 0, 1.0), partition=PartitionPrior(-1.0, 3), alpha=3.0
    ),
    "normal, unshared": Joint(tail_dofs=(np.inf,), sharing_alpha=np.inf),
}


def scans(chain):
    chain.pace = Pace(scans=12, moves=0, search_sweeps=0)
    chain.scan()


def thrice(name):
    return lambda chain: chain.move(lambda moves: [getattr(moves, name)() for _ in range(3)])


MOVES = {
    name: thrice(name)
    for name in ["redraw", "change_supercluster", "split_or_merge", "merge_and_split"]
}


def largest_drift(joint, move, count, corrupt=None):
    """Start from exact joint draws. A right move changes no statistic's mean."""
    rng, changes = np.random.default_rng(0), []
    for _ in range(count):
        chain = joint.draw(rng)
        before = statistics(chain)
        if corrupt:
            corrupt(chain)
        move(chain)
        changes.append(np.subtract(statistics(chain), before, dtype=float))
    errors = np.std(changes, axis=0) / math.sqrt(count)
    assert errors.any(), "the move changed nothing"
    return np.abs(np.mean(changes, axis=0) / np.maximum(errors, 1e-9)).max()


def geweke(joint, count, corrupt=None):
    """Geweke's (2004) test: sweeps alternate with fresh data, and must keep the joint law."""
    rng = np.random.default_rng(1)
    forward = [statistics(joint.draw(rng)) for _ in range(count)]
    chain, successive = joint.draw(rng), []
    chain.pace = Pace(scans=2, moves=1, search_sweeps=0)
    if corrupt:
        corrupt(chain)
    for _ in range(count):
        chain.sweep(1, warmup=False)
        joint.redraw_data(chain, chain.data.weights, rng)
        successive.append(statistics(chain))
    return np.abs(z_between(successive, forward)).max()


def wrong_rank_prior(chain):
    tilted = chain.base.log_rank_prior + np.arange(len(chain.base.log_rank_prior))
    chain.base = chain.base._replace(log_rank_prior=tilted)


def wrong_sharing_alpha(chain):
    chain.model = chain.model._replace(sharing_alpha=4 * chain.model.sharing_alpha)


def wrong_slab(chain):
    chain.model = chain.model._replace(hyperprior=chain.model.hyperprior._replace(slab_rate=3.0))


def wrong_noise_scale(chain):
    chain.base = chain.base._replace(noise_scale_shape=4 * chain.base.noise_scale_shape)


def wrong_rounding(chain):
    chain.base = chain.base._replace(rounding=10 * chain.base.rounding)


@pytest.mark.parametrize("shares_noise", [False, True])
@pytest.mark.parametrize("count", [1500, pytest.param(10_000, marks=slow)])
def test_the_sampler_passes_gewekes_test(count, shares_noise):
    assert geweke(replace(HOLES, shares_noise=shares_noise), count) < Z_LIMIT


def test_gewekes_test_fails_on_a_planted_error():
    assert geweke(HOLES, 800, wrong_rank_prior) > Z_LIMIT


@slow
@pytest.mark.parametrize("joint", JOINTS)
def test_gibbs_scans_keep_the_posterior(joint):
    assert largest_drift(JOINTS[joint], scans, 4000) < Z_LIMIT


@slow
@pytest.mark.parametrize(
    "corrupt",
    [wrong_rank_prior, wrong_sharing_alpha, wrong_slab, wrong_noise_scale, wrong_rounding],
)
def test_gibbs_scans_under_a_wrong_prior_are_caught(corrupt):
    assert largest_drift(HOLES, scans, 800, corrupt) > Z_LIMIT


@slow
@pytest.mark.parametrize("shares_noise", [False, True])
@pytest.mark.parametrize("move", MOVES)
def test_each_move_on_clusters_keeps_the_posterior(move, shares_noise):
    assert largest_drift(replace(HOLES, shares_noise=shares_noise), MOVES[move], 2500) < Z_LIMIT


@slow
@pytest.mark.parametrize("joint", list(JOINTS)[2:])
def test_moves_on_clusters_keep_other_posteriors(joint):
    assert largest_drift(JOINTS[joint], thrice("any"), 1500) < Z_LIMIT


@slow
@pytest.mark.parametrize(
    ("move", "owner", "name", "wrong"),
    [
        ("split_or_merge", Allocation, "log_probability", lambda *_: 0.0),
        ("split_or_merge", groups, "log_pair_chance", lambda *_: 1.0),
        ("merge_and_split", groups, "log_superclusters_prior", lambda clusters, _: 0.0),
        ("change_supercluster", groups, "log_superclusters_prior", lambda clusters, _: 0.0),
        ("split_or_merge", regroup, "weigh_noise", lambda *given: (weigh_noise(*given)[0], 0.0)),
        ("redraw", regroup, "log_node_weight", lambda *given: np.log(given[-1]).sum()),
    ],
)
def test_a_wrong_term_in_a_ratio_is_caught(monkeypatch, move, owner, name, wrong):
    monkeypatch.setattr(owner, name, wrong)
    assert largest_drift(replace(HOLES, sharing_alpha=4.0), MOVES[move], 2500) > Z_LIMIT


def test_the_search_stops_with_the_warm_up(monkeypatch):
    seen, chain = [], HOLES.draw(np.random.default_rng(0))
    chain.pace = Pace(scans=1, moves=1, search_sweeps=100)
    monkeypatch.setattr(chain, "regroup", lambda searching: seen.append(searching))
    chain.sweep(2, warmup=True)
    chain.sweep(2, warmup=False)
    assert seen == [True, True, False, False]
