"""Two everyday models beside plain NumPyro, each fitted in a new process, compilation included."""

import json
import subprocess
import sys

import numpy as np
from common import report, timed

rng = np.random.default_rng(0)
X = rng.standard_normal((1000, 5))
GROUP = rng.integers(50, size=1000)
Y = X @ np.arange(5) + rng.standard_normal(50)[GROUP] + rng.standard_normal(1000)


def fit(engine, name):
    import numpyro
    import numpyro.distributions as dist

    def linear():
        intercept = numpyro.sample("intercept", dist.Normal(0, 5))
        slopes = numpyro.sample("slopes", dist.Normal(0, 5).expand([5]))
        noise = numpyro.sample("noise", dist.Exponential(1.0))
        numpyro.sample("y", dist.Normal(intercept + X @ slopes, noise), obs=Y)

    def varying_intercepts():
        centre = numpyro.sample("centre", dist.Normal(0, 5))
        spread = numpyro.sample("spread", dist.Exponential(1.0))
        intercepts = numpyro.sample("intercepts", dist.Normal(centre, spread).expand([50]))
        slopes = numpyro.sample("slopes", dist.Normal(0, 5).expand([5]))
        noise = numpyro.sample("noise", dist.Exponential(1.0))
        numpyro.sample("y", dist.Normal(intercepts[GROUP] + X @ slopes, noise), obs=Y)

    model = {"linear": linear, "varying_intercepts": varying_intercepts}[name]
    if engine == "ours":
        from bayesforge_lite import bf

        seconds, result = timed(bf(rand_seed=False).fit, model, progress_bar=False)
        draws = result.draws
    else:
        import jax

        numpyro.enable_x64()
        numpyro.set_host_device_count(4)
        lengths = {"num_warmup": 1000, "num_samples": 1000, "num_chains": 4}
        mcmc = numpyro.infer.MCMC(numpyro.infer.NUTS(model), progress_bar=False, **lengths)

        def run():
            mcmc.run(jax.random.key(0))
            return jax.device_get(mcmc.get_samples(group_by_chain=True))

        seconds, draws = timed(run)
    from bayesforge_lite.run.diagnostics import ess_bulk

    return seconds, min(float(ess_bulk(values).min()) for values in draws.values())


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(fit(*sys.argv[1:])))
        sys.exit()
    for name in ("linear", "varying_intercepts"):
        seconds = {}
        for engine in ("ours", "numpyro"):
            output = subprocess.check_output([sys.executable, __file__, engine, name])
            seconds[engine], ess = json.loads(output)
            print(f"{name}, {engine}: {seconds[engine]:.2f} s, least bulk ESS {ess:.0f}")
        report(f"{name}: times faster", seconds["numpyro"] / seconds["ours"], at_least=1)
