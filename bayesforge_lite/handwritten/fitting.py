"""Fit a model that the user wrote: trace it, compile once, run the chains, build the result."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import joblib
import numpy as np

from bayesforge_lite.data.arguments import model_arguments
from bayesforge_lite.handwritten import start
from bayesforge_lite.handwritten.code import CHECKED_DRAWS, TracedModel
from bayesforge_lite.handwritten.density import Observation, Target, trace_target
from bayesforge_lite.handwritten.mixtures import result as mixture_result
from bayesforge_lite.handwritten.mixtures.start import start_from_data
from bayesforge_lite.handwritten.nuts.chain import NutsChain
from bayesforge_lite.handwritten.nuts.executable import Executable
from bayesforge_lite.handwritten.options import NutsOptions
from bayesforge_lite.handwritten.sampler import NutsSampler
from bayesforge_lite.handwritten.sites import Model
from bayesforge_lite.handwritten.tuning import DRAWS, TYPICAL_STEPS
from bayesforge_lite.results.fit import Fit
from bayesforge_lite.results.source import Source
from bayesforge_lite.run.length import Workload, first_span
from bayesforge_lite.run.loop import Run, run_chains
from bayesforge_lite.run.options import RunOptions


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

    mixture, starter, gradient_work = None, None, 1.0
    if target.layout.mixture:
        mixture = mixture_result.describe(probe, observations[target.layout.mixture], data)
        gradient_work = mixture.size * mixture.table.values.size / 2
        if options.init_strategy is None:
            starter = partial(start_from_data, mixture=mixture)
    workload = Workload(
        warmup=DRAWS,
        work=TYPICAL_STEPS * gradient_work,
        snapshot_bytes=target.layout.mixture_rows,
        snapshots=DRAWS,
        draws=DRAWS,
        runs_on=mixture is not None,  # only a mixture's slow side modes are known to yield to it
    )
    warmup = first_span(workload, run).warmup
    samplers = [NutsSampler(chain, warmup, gradient_work, starter) for chain in chains]

    def build(done: Run) -> Fit:
        found = executable.unpack(done.draws["records"])
        fields = _fields(target, found, observations)
        fields["run"] = done.record
        if mixture is None:
            return Fit(**fields)
        return mixture.fit(fields, found["mixture"], np.array(done.snapshots))

    try:
        # Compiled code cannot be sent to other processes, whatever backend the user has chosen.
        with joblib.parallel_config("threading"):
            return run_chains(samplers, run, workload, build)
    finally:
        cancelled.set()


def _import_while_compiling(will_plot: bool) -> None:
    """The run needs these next, and the compiler leaves a core idle."""
    import scipy.optimize
    import scipy.stats  # noqa: F401

    if will_plot:
        import matplotlib.figure  # noqa: F401


def _fields(
    target: Target, found: dict[str, Any], observations: dict[str, Observation]
) -> dict[str, Any]:
    layout, values, point = target.layout, found["values"], found["point"]
    draws = {name: values[name] for name in layout.recorded if name in values}
    unknowns = {name: draws[name] for name in layout.shapes}
    log_joint = point.log_density - found["log_jacobian"]
    source = Source(
        arguments=dict(target.model.arguments),
        observations={name: each.value for name, each in observations.items()},
        counted={name: each.counted for name, each in observations.items()},
        unknowns=tuple(unknowns),
        log_joint=log_joint[0, :CHECKED_DRAWS],
    )
    code = TracedModel(target.model, source, unknowns, (target, point.position))
    totals = {"log_density": point.log_density}
    if found["log_prior"] is not None:
        totals["deviance"] = -2 * (point.log_density - found["log_prior"])
    return {
        "model": getattr(target.model.function, "__name__", "model"),
        "draws": draws,
        "stats": found["stats"] | totals,
        "judged": tuple(dict.fromkeys([*(name for name in draws if name in unknowns), *totals])),
        "priors": {
            name: _in_words(target.distributions[name]) for name in draws if name in layout.shapes
        },
        "source": replace(source, code=code),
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
