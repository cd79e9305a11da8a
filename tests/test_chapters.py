"""Each listing of BayesForge's chapters runs unchanged, with short chains."""

import runpy
from functools import partial

import numpy as np
import pytest

from bayesforge_lite import bf
from bayesforge_lite.handwritten.nuts import executable
from bayesforge_lite.handwritten.program import compile_for
from tests.conftest import SHARED

LISTINGS = sorted((SHARED / "pages" / "chapters").glob("*.py"))
SHORT = {"num_warmup": 40, "num_samples": 30, "num_chains": 2, "progress_bar": False}


@pytest.mark.slow
@pytest.mark.usefixtures("chapters_data")
@pytest.mark.filterwarnings("ignore::bayesforge_lite.FitWarning")
@pytest.mark.parametrize("path", LISTINGS, ids=lambda path: path.stem)
def test_the_listing_runs(path, tmp_path, monkeypatch):
    fit = bf.fit
    monkeypatch.setattr(bf, "fit", lambda m, model, **own: fit(m, model, **own | SHORT, seed=0))
    # So few draws do not repay an optimised sampler.
    monkeypatch.setattr(executable, "compile_for", partial(compile_for, runs_often=False))
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(path))
    for site, draws in names["m"].posteriors.items():
        assert np.isfinite(draws).all(), site
        assert draws.std(axis=0).max() > 0, site
    if "p_mean" in names:
        assert len(names["p_mean"]) == names["n_grid"] ** 2
