"""Run a hand-written model forwards: prior and posterior predictive draws."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.infer import Predictive
from numpyro.primitives import Messenger

from bayesforge_lite.data.arguments import as_mapping, check_keys, model_arguments
from bayesforge_lite.dist.wrappers import unwrap
from bayesforge_lite.handwritten import checks, sites
from bayesforge_lite.handwritten.indexing import CheckedProgram, has_lookups, is_unchanged
from bayesforge_lite.handwritten.program import Program
from bayesforge_lite.handwritten.sites import Model, Site
from bayesforge_lite.results.source import Source


class _Unobserve(Messenger):
    """Draw each observed site afresh, in the shape of its observations.

    Attributes:
        masks: By observed site, the entries that count.
    """

    def __init__(self, model: Model, fitted: dict[str, tuple[int, ...]]) -> None:
        super().__init__()
        self.fn, self._fitted = model, fitted
        self.masks: dict[str, Any] = {}

    def process_message(self, site: Site) -> None:
        if sites.is_observation(site):
            checks.check_observed_shape(site)
            self.masks[site["name"]] = jnp.asarray(unwrap(site["fn"])[1])
            shape = np.broadcast_shapes(jnp.shape(site["value"]), site["fn"].shape())
            site["fn"] = site["fn"].expand(shape[: len(shape) - site["fn"].event_dim])
            site["value"], site["is_observed"] = None, False
        elif sites.is_latent(site) and site["value"] is None and site["name"] in self._fitted:
            checks.check_fitted_shape(site, self._fitted[site["name"]])


def predict(
    model: Model, posterior: dict[str, np.ndarray], count: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """`count` draws of every site, with those in `posterior` taken from its `count` draws."""
    forwards = _Unobserve(model, {name: values.shape[1:] for name, values in posterior.items()})
    seeds = rng.integers(2**32, size=2, dtype=np.uint32)
    with sites.tracing(), checks.explaining():
        names = _checked_sites(forwards, posterior, seeds, model)

        @jax.jit
        def run(seed: jax.Array, known: dict[str, jax.Array]) -> dict[str, Any]:
            predictive = Predictive(forwards, known, num_samples=count, return_sites=names)
            return predictive(jax.random.key(seed))

        found = run(seeds[0], posterior)
    ordered = {name: sites.as_arrays(found[name]) for name in names}
    return {name: np.array(values) for name, values in sites.flattened(ordered).items()}


def _checked_sites(
    forwards: _Unobserve, posterior: dict[str, np.ndarray], seeds: np.ndarray, model: Model
) -> list[str]:
    """The sites to draw, once a draw has shown that no index is out of range."""
    names: list[str] = []

    def one(seed: jax.Array, known: dict[str, jax.Array]) -> list[tuple[Any, Any]]:
        given = handlers.substitute(
            forwards, substitute_fn=lambda s: known.get(s["name"]) if sites.is_latent(s) else None
        )
        trace = handlers.trace(handlers.seed(given, jax.random.key(seed))).get_trace()
        drawn = [name for name, site in trace.items() if sites.is_latent(site)]
        names.extend(n for n in trace if n in drawn or trace[n]["type"] == "deterministic")
        stakes = []
        for name in drawn:
            base, value = unwrap(trace[name]["fn"])[0], trace[name]["value"]
            mask = forwards.masks.get(name, jnp.asarray(True))
            # The density shows a changed mean even where the drawn value is the same.
            stakes.append((base.log_prob(value), mask))
            stakes.append((value, mask.reshape(mask.shape + (1,) * base.event_dim)))
        if not any(mask.size > 1 for mask in forwards.masks.values()):
            tracked = [sites.as_arrays(trace[name]["value"]) for name in names if name not in drawn]
            stakes += [(value, True) for value in jax.tree.leaves(tracked)]
        return stakes

    known = [{name: values[row] for name, values in posterior.items()} for row in (0, -1)]
    inputs = list(zip(seeds, known, strict=True))
    program = Program(one, *inputs[0])
    if has_lookups(program):
        checked = CheckedProgram(program, lambda stakes: stakes, *inputs[0])
        checked.check_indexes(inputs, _is_harmless, model.arguments)
    return names


def _is_harmless(before: list[tuple], after: list[tuple]) -> bool:
    """Each item is an array, and the entries of it that count."""
    pairs = zip(before, after, strict=True)
    return all(is_unchanged(old, new, counted) for (old, counted), (new, _) in pairs)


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
