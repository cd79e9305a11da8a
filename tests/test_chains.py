import numpy as np
import pytest

from bayesforge_lite.run import pool as parallel
from bayesforge_lite.run.loop import RunLength, run_chains
from bayesforge_lite.run.options import RunOptions

LENGTH = RunLength(warmup=10, sweeps=40, max_sweeps=300, snapshots=20, max_snapshots=50)


class Counter:
    def __init__(self):
        self.count = 0

    def sweep(self, count, warmup):
        assert warmup == (self.count < 10)
        self.count += count
        return {"count": np.arange(self.count - count, self.count) + 1}

    def snapshot(self):
        return self.count


def run(is_enough, **options):
    options = RunOptions(seed=0, cores=2, num_chains=3, progress_bar=False, **options)
    return run_chains([Counter() for _ in range(3)], options, LENGTH, is_enough)


@pytest.mark.parametrize("slice_seconds", [1e-9, 0.4])
def test_a_set_length_is_kept_whatever_the_diagnostics(monkeypatch, slice_seconds):
    monkeypatch.setattr(parallel, "SLICE_SECONDS", slice_seconds)
    found = run(lambda _: False, num_samples=12, thinning=3)
    assert found.draws["count"].tolist() == found.snapshots == [[13, 16, 19, 22]] * 3


def test_a_run_grows_until_it_is_enough_and_drops_its_oldest_draws():
    found = run(lambda draws: draws["count"].shape[1] >= 90)
    kept = found.draws["count"][0]
    assert (len(kept), found.record.sweeps) == (90, 90)
    assert kept[0] == found.record.warmup + 1 > 11
    assert 10 <= len(found.snapshots[0]) <= 20
    assert set(found.snapshots[0]) <= set(kept)


def test_the_budget_ends_a_run_that_never_mixes():
    assert run(lambda _: False).draws["count"][0, -1] == 10 + 300
