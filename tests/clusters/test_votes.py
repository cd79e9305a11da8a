"""What comes back in several partitions of the same rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bayesforge_lite.clusters.draws import at_each_sweep
from bayesforge_lite.clusters.votes import Votes, consensus, without_blanks
from bayesforge_lite.partitions.counts import STRAY
from bayesforge_lite.run.diagnostics import ess_bulk

ROWS = np.arange(200)
HALVES = ROWS // 100


def test_a_cut_that_falls_elsewhere_each_time_is_no_boundary():
    """Each vote parts the halves, and cuts off a tenth of the first at a place of its own."""
    votes = np.array([np.where(place == ROWS // 10, 2, HALVES) for place in range(10)])
    assert consensus(votes).tolist() == HALVES.tolist()


@pytest.mark.parametrize(("n_parting", "count"), [(4, 1), (6, 2)])
def test_most_votes_decide(n_parting, count):
    assert consensus(np.outer(np.arange(10) < n_parting, HALVES)).max() + 1 == count


@pytest.mark.parametrize(("n_parting", "n_left"), [(5, 10), (6, 6)])
def test_votes_for_one_cluster_abstain_only_if_they_are_the_fewer(n_parting, n_left):
    assert len(without_blanks(np.outer(np.arange(10) < n_parting, HALVES))) == n_left


def test_a_small_group_that_comes_back_stays_and_rows_that_all_votes_leave_out_are_strays():
    vote = np.repeat([0, 1, STRAY], [190, 6, 4])
    assert consensus(np.tile(vote, (5, 1))).tolist() == vote.tolist()


def test_stability_is_the_mean_jaccard_index():
    votes = Votes(ROWS, np.array([HALVES, ROWS * 0, np.where(ROWS < 50, STRAY, HALVES)]))
    assert votes.stabilities(HALVES) == pytest.approx([(1 + 0.5 + 0.5) / 3, (1 + 0.5 + 1) / 3])


def test_a_cluster_comes_back_though_a_vote_cuts_it_up():
    assert Votes(ROWS, np.array([ROWS // 25])).stabilities(HALVES).tolist() == [1, 1]


@given(arrays(int, (5, 40), elements=st.integers(0, 3)), st.permutations(range(4)))
def test_no_answer_depends_on_how_votes_are_numbered(votes, numbers):
    labels, renumbered = consensus(votes), np.array(numbers)[votes]
    assert consensus(renumbered).tolist() == labels.tolist()
    labels = np.maximum(labels, 0)
    stabilities = Votes(ROWS[:40], votes).stabilities(labels)
    assert Votes(ROWS[:40], renumbered).stabilities(labels) == pytest.approx(stabilities)
    assert ((stabilities > 0) & (stabilities <= 1)).all()


def test_holding_a_stored_value_between_draws_adds_no_effective_draws():
    stored = np.random.default_rng(0).normal(size=(4, 100))
    assert ess_bulk(at_each_sweep(stored, 1000)) < 1.2 * ess_bulk(stored)
