"""Fit a model that the user wrote: trace it, compile once, run the chains, build the result."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayesforge_lite.data.arguments import model_arguments
from bayesforge_lite.handwritten import start
from bayesforge_lite.handwritten.density import Observation, Target, trace_target
from bayesforge_lite.handwritten.mixtures import result as mixture_result
from bayesforge_lite.handwritten.mixtures.start import start_from_data
from bayesforge_lite.handwritten.nuts.chain import Draws, NutsChain
from bayesforge_lite.handwritten.nuts.executable import Executable
from bayesforge_lite.handwritten.options import NutsOptions
from bayesforge_lite.handwritten.sampler import NutsSampler
from bayesforge_lite.handwritten.sites import Model
from bayesforge_lite.results.fit import Fit, RunRecord
from bayesforge_lite.results.mixture_fit import MixtureFit
from bayesforge_lite.results.source import ModelCode, Source
from bayesforge_lite.run.diagnostics import have_mixed
from bayesforge_lite.run.options import RunOptions
from bayesforge_lite.run.pool import ChainPool

DEFAULT_DRAWS = 1000
PARTITION_CELLS = 100_000_000
# A mixture of default length that has not mixed runs on, within both budgets.
MOST_SWEEPS = 32 * DEFAULT_DRAWS
MOST_WORK = 8e10  # gradients times components times cells


def fit_model(
    function: Callable[..., Any], data: Mapping[str, Any], run: RunOptions, options: NutsOptions
) -> Fit:
    """Run NUTS on `function(**data)`. The function is called on this thread only."""
    target = trace_target(Model(function, model_arguments(data)))
    executable = Executable(target, options)
    _import_while_compiling(will_plot=target.layout.mixture is not None)
    executable.wait()

    cancelled = threading.Event()
    chains = [NutsChain(executable, options, rng, cancelled) for rng in run.generators()]
    probe = NutsChain(executable, options, np.random.default_rng(run.seed), cancelled)
    observations = start.check_data(probe)
    start.place(chains)

    record = RunRecord(
        seed=run.seed,
        warmup=DEFAULT_DRAWS if run.num_warmup is None else run.num_warmup,
        sweeps=run.num_samples or max(DEFAULT_DRAWS, run.thinning),
        thinning=run.thinning,
    )
    kept = record.sweeps // run.thinning
    cells = run.num_chains * kept * target.layout.mixture_rows
    stored = max(1, kept // max(1, -(-cells // PARTITION_CELLS)))
    stride = kept // stored
    mixture, starter = None, None
    if target.layout.mixture:
        mixture = mixture_result.describe(probe, observations[target.layout.mixture], data)
        if options.init_strategy is None:
            starter = partial(start_from_data, mixture=mixture)
    samplers = [
        NutsSampler(chain, record.warmup, run.thinning, stride, starter) for chain in chains
    ]

    def result(draws: Draws, record: RunRecord) -> Any:
        found = executable.unpack(draws.records)
        fields = _fields(target, found, observations)
        fields["run"] = record
        if mixture is None:
            return Fit(**fields)
        return mixture.fit(fields, found["mixture"], draws.labels, stride)

    with _pool(samplers, run, record.warmup + record.sweeps, cancelled) as pool:
        draws = _advance(pool, record.warmup + record.sweeps)
        fit = result(draws, record)
        while mixture and run.num_samples is None and _should_run_on(fit):
            # Twice the sweeps, thinned twice as much, leave the draws' shapes as promised.
            for sampler in samplers:
                sampler.thinning *= 2
            pairs = zip(draws, _advance(pool, record.sweeps), strict=True)
            draws = Draws(*(np.concatenate([old[:, 1::2], new], axis=1) for old, new in pairs))
            record = replace(record, sweeps=2 * record.sweeps, thinning=2 * record.thinning)
            fit = result(draws, record)
    return fit


def model_code(target: Target) -> ModelCode:
    """The function, and its log likelihood as it was traced: later edits cannot change that."""
    pointwise = target.outputs.pointwise
    return ModelCode(target.model.function, target.compiled(pointwise) if pointwise else None)


def _import_while_compiling(will_plot: bool) -> None:
    """The run needs these next, and the compiler leaves a core idle."""
    import scipy.optimize
    import scipy.stats  # noqa: F401

    if will_plot:
        import matplotlib.figure  # noqa: F401


@contextmanager
def _pool(
    samplers: list[NutsSampler], run: RunOptions, steps: int, cancelled: threading.Event
) -> Iterator[ChainPool]:
    import joblib

    try:
        # Compiled code cannot be sent to other processes, whatever backend the user has chosen.
        with joblib.parallel_config("threading"), ChainPool(samplers, run, steps) as pool:
            yield pool
    finally:
        cancelled.set()


def _advance(pool: ChainPool, steps: int) -> Draws:
    """The next draws of all samplers, with the chain as the first axis."""
    histories = pool.advance(steps)
    by_chain = [Draws.join([part for parts in history for part in parts]) for history in histories]
    return Draws(*map(np.stack, zip(*by_chain, strict=True)))


def _should_run_on(fit: MixtureFit) -> bool:
    gradients = fit.stats["num_steps"].sum(dtype=float) * fit.run.thinning
    work = gradients * fit.mixture.lengths[0] * fit.data.values.size
    is_affordable = 2 * fit.run.sweeps <= MOST_SWEEPS and 2 * work <= MOST_WORK
    return is_affordable and not have_mixed(fit.quantities(fit.judged))


def _fields(
    target: Target, found: dict[str, Any], observations: dict[str, Observation]
) -> dict[str, Any]:
    layout, values, point = target.layout, found["values"], found["point"]
    draws = {name: values[name] for name in layout.recorded if name in values}
    source = Source(
        arguments=dict(target.model.arguments),
        observations={name: each.value for name, each in observations.items()},
        counted={name: each.counted for name, each in observations.items()},
        positions=point.position,
        code=model_code(target),
    )
    return {
        "model": getattr(target.model.function, "__name__", "model"),
        "draws": draws,
        "stats": found["stats"] | {"log_density": point.log_density},
        "judged": (*(name for name in draws if name in layout.shapes), "log_density"),
        "priors": {
            name: _in_words(target.distributions[name]) for name in draws if name in layout.shapes
        },
        "source": source,
    }


def _in_words(prior: Any) -> str:
    """`Normal(loc=0, scale=10)`, with dots for a parameter that is not one plain number."""
    parts = []
    for name in prior.arg_constraints:
        if (value := vars(prior).get(name)) is not None:
            is_plain = (
                isinstance(value, int | float | np.ndarray | np.number) and np.size(value) == 1
            )
            parts.append(f"{name}={np.ravel(value)[0]:g}" if is_plain else f"{name}=...")
    return f"{type(prior).__name__}({', '.join(parts)})"
