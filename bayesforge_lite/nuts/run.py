"""Fit a model that the user wrote: trace it, compile once, run the chains, build the result."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from bayesforge_lite.chains import ChainPool, RunOptions
from bayesforge_lite.data.arguments import model_arguments
from bayesforge_lite.nuts import mixture_result, starts
from bayesforge_lite.nuts.chain import NutsChain
from bayesforge_lite.nuts.density import Target, trace_target
from bayesforge_lite.nuts.executable import Executable
from bayesforge_lite.nuts.mixture_starts import start_from_data
from bayesforge_lite.nuts.options import NutsOptions
from bayesforge_lite.nuts.sites import Model
from bayesforge_lite.nuts.walker import FREE, Draws, Walker
from bayesforge_lite.results.fit import Fit, RunRecord
from bayesforge_lite.results.source import ModelCode, Source

DEFAULT_DRAWS = 1000
PARTITION_CELLS = 100_000_000


def fit_model(
    function: Callable[..., Any], data: Mapping[str, Any], run: RunOptions, options: NutsOptions
) -> Fit:
    """Run NUTS on `function(**data)`. The function is called on this thread only."""
    target = trace_target(Model(function, model_arguments(data)))
    layout = target.layout
    is_dense = options.initial_scale(layout).ndim == 2
    executable = Executable(
        target, is_dense, max(options.depths), options.forward_mode_differentiation
    )
    _import_while_compiling()
    executable.wait()

    cancelled = threading.Event()
    walkers = [Walker(executable, options, rng, cancelled) for rng in run.generators()]
    probe = Walker(executable, options, np.random.default_rng(run.seed), cancelled)
    observations = starts.check_data(probe)
    starts.place(walkers)

    record = RunRecord(
        seed=run.seed,
        warmup=DEFAULT_DRAWS if run.num_warmup is None else run.num_warmup,
        sweeps=run.num_samples or max(DEFAULT_DRAWS, run.thinning),
        thinning=run.thinning,
    )
    kept = record.sweeps // run.thinning
    stride = int(
        np.clip(-(-run.num_chains * kept * layout.mixture_rows // PARTITION_CELLS), 1, kept)
    )
    table, starter = None, None
    if layout.mixture:
        table = mixture_result.observed_table(target, observations[layout.mixture], data)
        if options.init_strategy is None:
            starter = partial(
                start_from_data, rows=table.values, components=mixture_result.size(target)
            )
    chains = [NutsChain(walker, record.warmup, run.thinning, stride, starter) for walker in walkers]
    records, labels = _run(chains, run, record.warmup + record.sweeps, cancelled)

    found = executable.unpack(records)
    draws = {name: found["values"][name] for name in layout.recorded if name in found["values"]}
    source = Source(
        arguments=dict(target.model.arguments),
        observations={name: each.value for name, each in observations.items()},
        counted={name: each.counted for name, each in observations.items()},
        positions=found["point"].position,
        code=model_code(target),
    )
    fields: dict[str, Any] = {
        "model": getattr(function, "__name__", "model"),
        "draws": draws,
        "stats": found["stats"] | {"log_density": found["point"].log_density},
        "judged": (*sorted(layout.shapes, key=list(draws).index), "log_density"),
        "run": record,
        "source": source,
    }
    if table is None:
        return Fit(**fields)
    return mixture_result.build(fields, table, found["mixture"], labels, stride, chains[0].walker)


def model_code(target: Target) -> ModelCode:
    """The function, and its log likelihood as it was traced: later edits cannot change that."""
    pointwise = target.program.compiled(target.outputs.pointwise)
    unpinned = np.full(target.layout.mixture_rows, FREE, np.int32)
    has_pointwise = bool(target.outputs.pointwise)
    return ModelCode(
        target.model.function,
        (lambda positions: pointwise(positions, unpinned)) if has_pointwise else None,
    )


def _import_while_compiling() -> None:
    """The diagnostics need these next, and the compiler leaves a core idle."""
    import joblib  # noqa: F401
    import scipy.stats  # noqa: F401


def _run(chains: list[NutsChain], run: RunOptions, steps: int, cancelled: threading.Event) -> Draws:
    import joblib

    try:
        # Compiled code cannot be sent to other processes, whatever backend the user has chosen.
        with joblib.parallel_config("threading"), ChainPool(chains, run, steps) as pool:
            histories = pool.advance(steps)
    finally:
        cancelled.set()
    by_chain = [Draws.join([part for parts in history for part in parts]) for history in histories]
    return Draws(*map(np.stack, zip(*by_chain, strict=True)))
