"""One small regression on many data sets, beside a loop of NumPyro's `MCMC.run`.

python benchmarks/refits.py [--fits 200] [--peer-fits 200]
"""

import argparse
import resource

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from common import report, timed

from bayesforge_lite import bf

ROWS, CHAINS = 100, 4


def line(x, y):
    a = numpyro.sample("a", dist.Normal(0, 10))
    b = numpyro.sample("b", dist.Normal(0, 10))
    sd = numpyro.sample("sd", dist.Exponential(1))
    numpyro.sample("y", dist.Normal(a + b * x, sd), obs=y)


def data_set(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=ROWS)
    return {"x": x, "y": rng.normal(1 + 2 * x, 0.5)}


def fit_ours(seed):
    assert bf(rand_seed=seed).fit(line, data_set(seed), progress_bar=False).converged


def numpyro_loop(count):
    lengths = {"num_warmup": 1000, "num_samples": 1000, "num_chains": CHAINS}
    mcmc = numpyro.infer.MCMC(numpyro.infer.NUTS(line), progress_bar=False, **lengths)
    for seed in range(count):
        mcmc.run(jax.random.key(seed), **data_set(seed))
        jax.block_until_ready(mcmc.get_samples())
        if seed % 20 == 19:
            jax.clear_caches()  # or its dead executables would use up the process's mappings


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fits", type=int, default=200)
    parser.add_argument("--peer-fits", type=int, default=200, help="scaled up to --fits")
    arguments = parser.parse_args()
    numpyro.enable_x64()
    numpyro.set_host_device_count(CHAINS)  # so that NumPyro compiles once for all chains
    bf().fit(lambda: numpyro.sample("a", dist.Normal()), progress_bar=False)  # pays for the imports
    times, peaks = [], []
    for seed in range(arguments.fits):
        times.append(timed(fit_ours, seed)[0])
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10)
    print(f"First {times[0]:.2f} s, tenth {times[9]:.2f} s, all {sum(times):.1f} s")
    print(f"The peak memory grew by {peaks[-1] - peaks[9]:.0f} MB after the tenth")
    report("The tenth fit over the first", times[9] / times[0], at_most=0.2)
    theirs = timed(numpyro_loop, arguments.peer_fits)[0] * arguments.fits / arguments.peer_fits
    print(f"NumPyro: {theirs:.1f} s")
    report("Times faster", theirs / sum(times), at_least=8)
