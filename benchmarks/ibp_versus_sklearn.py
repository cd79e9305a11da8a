"""`m.models.ibp` beside scikit-learn's FactorAnalysis with its size chosen by cross-validation.

Both get the same rows and two cores. Times leave out imports and the one compilation.
"""

import numpy as np
from common import dataset, report, timed
from sklearn.decomposition import FactorAnalysis
from sklearn.model_selection import GridSearchCV

from bayesforge_lite import bf


def ecoli(rng, rows):
    links = dataset("ecoli_connectivity").select_dtypes("number").to_numpy() != 0
    loadings = links * rng.standard_normal(links.shape)
    noise = np.sqrt(np.square(loadings).sum(axis=1).mean() / 10)
    signal = rng.standard_normal((rows, links.shape[1])) @ loadings.T
    return signal + noise * rng.standard_normal(signal.shape)


def full_posterior(values):
    fit = bf(rand_seed=False, cores=2).models.ibp.fit(values, ordinal=False, progress_bar=False)
    return fit, fit.loadings


def search(values, most):
    grid = {"n_components": range(1, most + 1)}
    return GridSearchCV(FactorAnalysis(), grid, cv=5, n_jobs=2).fit(values)


def compare(name, train, test, most, least_gain):
    our_seconds, (fit, _) = timed(full_posterior, train)
    their_seconds, peer = timed(search, train, most)
    ours, theirs = fit.score_samples(test).mean(), peer.score(test)
    verdict = "converged" if fit.converged else "NOT converged"
    print(f"\n{name}: {len(train)} rows fitted, {len(test)} held out")
    factors = f"{fit.n_factors} + {fit.n_minor_factors} factors"
    print(f"  ours: {factors}, {ours:.3f} a row, {our_seconds:.1f} s, {verdict}")
    chosen = peer.best_params_["n_components"]
    print(f"  scikit-learn: {chosen} factors, {theirs:.3f} a row, {their_seconds:.1f} s")
    report("  gain in held-out log density", ours - theirs, at_least=least_gain)
    report("  our time over theirs", our_seconds / their_seconds, at_most=5)


if __name__ == "__main__":
    simulated = ecoli(np.random.default_rng(0), 1100)
    full_posterior(simulated[:100, :10])
    search(simulated[:100, :10], 2)
    compare("E. coli simulation", simulated[:100], simulated[100:], 25, 0)

    complete = dataset("bfi").loc[:, "A1":"O5"].dropna().to_numpy(float)
    train, test = np.split(np.random.default_rng(0).permutation(complete), [len(complete) * 4 // 5])
    compare("bfi, complete rows", train, test, 15, -0.05)
