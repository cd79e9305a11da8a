"""Run a hand-written model forwards: prior and posterior predictive draws."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.primitives import Messenger

from bayesforge_lite.data.arguments import as_mapping, check_keys, model_arguments
from bayesforge_lite.handwritten import checks, sites
from bayesforge_lite.handwritten.indexing import find_lookups
from bayesforge_lite.handwritten.program import Program
from bayesforge_lite.handwritten.sites import Model, Site
from bayesforge_lite.results.source import Source


class _Unobserve(Messenger):
    """Draw each observed site afresh, in the shape of its observations."""

    def process_message(self, site: Site) -> None:
        if sites.is_observation(site):
            checks.check_observed_shape(site)
            shape = np.broadcast_shapes(jnp.shape(site["value"]), site["fn"].shape())
            site["fn"] = site["fn"].expand(shape[: len(shape) - site["fn"].event_dim])
            site["value"], site["is_observed"] = None, False


def predict(
    model: Model, posterior: dict[str, np.ndarray], count: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """`count` draws of every site, with those in `posterior` taken from its `count` draws."""

    def run(inputs: tuple[jax.Array, dict[str, jax.Array]]) -> dict[str, jax.Array]:
        seed, known = inputs

        def value(site: Site) -> jax.Array | None:
            drawn = known.get(site["name"]) if sites.is_latent(site) else None
            is_scanned = "_scan_current_index" in site.get("infer", {})
            if drawn is not None and not is_scanned:
                checks.check_fitted_shape(site, drawn.shape)
            return drawn

        forwards = handlers.substitute(_Unobserve(model), substitute_fn=value)
        trace = handlers.trace(handlers.seed(forwards, jax.random.key(seed))).get_trace()
        return {
            name: jnp.asarray(site["value"])
            for name, site in trace.items()
            if site["type"] == "deterministic" or sites.is_latent(site)
        }

    stack = (rng.integers(2**32, size=count, dtype=np.uint32), posterior)
    types = jax.tree.map(lambda each: jax.ShapeDtypeStruct(each.shape[1:], each.dtype), stack)
    leaves, structure = jax.tree.flatten(types)
    with sites.staged_only(), checks.explaining():
        program = Program(lambda *parts: run(jax.tree.unflatten(structure, parts)), *leaves)
    lookups = find_lookups(program, program.outputs)

    @jax.jit
    def at_each(constants: dict[int, Any], stack: list[jax.Array]) -> tuple:
        def one(parts: list[jax.Array]) -> tuple:
            fixed = program.fixed_part(constants, program.outputs, *parts[1:])
            ranges = [lookup.extremes(fixed) for lookup in lookups]
            return program.evaluate(fixed, program.outputs, parts[0]), ranges

        return jax.lax.map(one, stack)

    found, ranges = jax.device_get(at_each(program.constants, jax.tree.leaves(stack)))
    for lookup, extremes in zip(lookups, ranges, strict=True):
        checks.check_index(int(extremes.min()), int(extremes.max()), lookup.length, model.arguments)
    return {name: np.array(values) for name, values in found.items()}


def on_new_data(source: Source, data: Any) -> Model:
    """The fitted model with some arguments replaced. Outcomes need not be given."""
    fitted = Model(source.required_code().function, source.arguments)
    data = {} if data is None else data
    if hasattr(data, "columns"):  # a table may have columns that the model does not use
        data = {name: data[name] for name in source.arguments if name in data.columns}
    given = {
        key: each for key, each in model_arguments(as_mapping(data)).items() if each is not None
    }
    arguments = dict(source.arguments) | given
    check_keys(fitted.function, arguments, "data")

    outcomes = {fitted.key_of(value): value for value in source.observations.values()}
    lengths = {_length(source.arguments.get(key)): _length(value) for key, value in given.items()}
    for key, old in source.arguments.items():
        rows = lengths.get(_length(old), _length(old))
        if key in given or not _length(old) or rows == _length(old):
            continue
        if key not in outcomes:
            raise ValueError(
                f"The new data have {rows} rows, but {key!r} still has the {len(old)} fitted ones. "
                "Give it too; for an outcome, any valid values will do."
            )
        known = np.asarray(old)  # only its shape matters, unless the model masks its NaNs
        arguments[key] = np.resize(np.nan_to_num(known), (rows, *known.shape[1:]))
    return Model(fitted.function, arguments)


def _length(value: Any) -> int:
    return len(value) if isinstance(value, np.ndarray | jax.Array) and value.ndim else 0
