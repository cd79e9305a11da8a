"""The one compiled function of a fit: a chunk of draws, their records, and the data's checks."""

import hashlib
import math
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesforge_lite.handwritten.density import Target
from bayesforge_lite.handwritten.indexing import find_lookups
from bayesforge_lite.handwritten.nuts import integrator, kernel
from bayesforge_lite.handwritten.nuts.adaptation import StepSize, adapt_step_size
from bayesforge_lite.handwritten.nuts.kernel import Point
from bayesforge_lite.handwritten.options import NutsOptions
from bayesforge_lite.handwritten.program import Values
from bayesforge_lite.handwritten.tuning import STEP_JITTER

CHUNK_NUMBERS = 2**17
MAX_CHUNK = 128
KEPT_EXECUTABLES = 16

_CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512, "xla_cpu_multi_thread_eigen": False}
_executables: OrderedDict[bytes, Future] = OrderedDict()


class Settings(NamedTuple):
    """What stays the same through a chunk."""

    count: Any
    scale: Any
    max_depth: Any
    adapts: Any
    target_accept: Any
    pinned: Any
    fills_gaps: Any


class Chunk(NamedTuple):
    """A chunk's last state, its packed records and labels, and facts about the data."""

    point: Point
    step_size: StepSize
    records: Any
    labels: Any
    observations: Any
    concentrations: Any
    index_ranges: Any


class Executable:
    """A target's sampler. It compiles in the background; the first call waits for it."""

    def __init__(self, target: Target, options: NutsOptions) -> None:
        self.target = target
        self._options = options
        outputs, program = target.outputs, target.program
        self._recorded: dict[str, Any] = {
            "values": outputs.values,
            "log_prior": outputs.log_prior,
            "log_jacobian": outputs.log_jacobian,
        }
        if outputs.mixture:
            self._recorded["mixture"] = outputs.mixture._replace(logits=None, counted=None)
        self.lookups = find_lookups(program, outputs)
        self.has_gaps = any(
            np.issubdtype(array.dtype, np.floating) and np.isnan(np.asarray(array)).any()
            for array in program.constants.values()
        )
        size, rows = target.layout.size, target.layout.mixture_rows
        numbers = sum(program.types[slot].size for slot in jax.tree.leaves(self._recorded))
        self.capacity = int(
            np.clip(CHUNK_NUMBERS // (3 * size + numbers + rows // 8), 1, MAX_CHUNK)
        )

        def floats(*shape: int) -> Any:
            return np.zeros(shape, target.dtype)

        self._constants = jax.device_put(program.constants)
        whole, flag = np.int32(0), np.bool_(False)
        scale = floats(*options.initial_scale(target.layout).shape)
        lowered = jax.jit(self._run_chunk).lower(
            self._constants,
            Point(floats(size), floats(), floats(size)),
            StepSize(*[floats()] * len(StepSize._fields)),
            Settings(whole, scale, whole, flag, floats(), np.zeros(rows, np.int32), flag),
            floats(self.capacity, size),
            np.zeros(self.capacity, np.uint32),
        )
        self._compiled = _compile_once(lowered, jax.device_put(whole).device)

    def __call__(self, *arguments: Any) -> Chunk:
        """`(point, step_size, settings, momenta, seeds)` to a chunk of NumPy arrays."""
        return jax.device_get(self._compiled.result()(self._constants, *arguments))

    def wait(self) -> None:
        """Return once compilation is over. Ctrl-C interrupts the wait."""
        self._compiled.result()

    def unpack(self, records: np.ndarray) -> dict[str, Any]:
        """Packed `(..., numbers)` records as a tree of `(..., *shape)` arrays."""
        leaves, start = [], 0
        for shape, dtype in self._record_types:
            part = records[..., start : (start := start + math.prod(shape))]
            leaves.append(part.reshape(records.shape[:-1] + shape).astype(dtype, copy=False))
        return jax.tree.unflatten(self._record_tree, leaves)

    def _run_chunk(
        self,
        constants: Values,
        point: Point,
        step_size: StepSize,
        settings: Settings,
        momenta: Array,
        seeds: Array,
    ) -> Chunk:
        program, outputs = self.target.program, self.target.outputs
        fixed = program.fixed_part(constants, (outputs, program.effects), settings.pinned)
        integrate = integrator.leapfrog(self._value_and_gradient(fixed, settings), settings.scale)
        if outputs.mixture:
            integrate = integrator.refined(integrate)

        def draw(point: Point, step_size: StepSize, number: Array) -> tuple:
            seed = seeds[number]
            step = jnp.exp(jnp.where(settings.adapts, step_size.log_step, step_size.log_average))
            jitter = 1 + STEP_JITTER * (2 * kernel.uniform(~seed, 0) - 1)
            point, outcome = kernel.transition(
                integrate,
                point,
                momenta[number],
                seed,
                step_size=step * jitter,
                max_depth=settings.max_depth,
                depth_limit=max(self._options.depths),
            )
            adapted = adapt_step_size(step_size, outcome.accept_prob, settings.target_accept)
            step_size = integrator.choose(settings.adapts, adapted, step_size)
            stats = outcome._asdict() | {"step_size": step}
            return point, step_size, *self._record(fixed, point, stats, seed)

        # Tracing `draw` once tells the buffers' shapes and gives the loop its body.
        traced, shapes = jax.make_jaxpr(draw, return_shape=True)(point, step_size, jnp.int32(0))

        def body(number: Array, state: tuple) -> tuple:
            flat = jax.core.eval_jaxpr(traced.jaxpr, traced.consts, *state[0], *state[1], number)
            point, step_size, *new = jax.tree.unflatten(jax.tree.structure(shapes), flat)
            pairs = zip(state[2:], new, strict=True)
            return (
                point,
                step_size,
                *(lax.dynamic_update_index_in_dim(*p, number, 0) for p in pairs),
            )

        buffers = [jnp.zeros((self.capacity, *each.shape), each.dtype) for each in shapes[2:]]
        state = lax.fori_loop(jnp.int32(0), settings.count, body, (point, step_size, *buffers))
        wanted = (outputs.observations, outputs.concentrations)
        facts = program.evaluate(fixed, wanted, state[0].position)
        return Chunk._make([*state, *facts, [lookup.extremes(fixed) for lookup in self.lookups]])

    def _value_and_gradient(self, fixed: Values, settings: Settings) -> Callable:
        program = self.target.program
        if self.has_gaps:
            # A masked NaN adds nothing to the density, but zero times NaN spoils its gradient.
            fixed = fixed | {
                slot: jnp.where(settings.fills_gaps & jnp.isnan(value), 1, value)
                for slot, value in fixed.items()
                if np.ndim(value) and jnp.issubdtype(value.dtype, jnp.floating)
            }

        def log_density(position: Array) -> Array:
            wanted = self.target.outputs.log_density
            return program.evaluate(fixed, wanted, position).astype(position.dtype)

        if self._options.forward_mode_differentiation:
            return lambda position: (log_density(position), jax.jacfwd(log_density)(position))
        return jax.value_and_grad(log_density)

    def _record(
        self, fixed: Values, point: Point, stats: dict[str, Array], seed: Array
    ) -> tuple[Array, Array]:
        """One draw's record, packed into a vector, and its sampled labels."""
        mixture = self.target.outputs.mixture
        program = self.target.program
        wanted = (self._recorded, mixture and (mixture.logits, mixture.counted), program.effects)
        record, rows, _ = program.evaluate(fixed, wanted, point.position)
        labels = jnp.zeros(0, np.int8)
        if rows:
            labels = _sample_labels(rows[0], seed)
            is_member = (labels == jnp.arange(len(rows[0]))[:, None]) & rows[1]
            stats = stats | {"n_clusters": is_member.any(axis=1).sum()}
        leaves, self._record_tree = jax.tree.flatten(record | {"point": point, "stats": stats})
        self._record_types = [(jnp.shape(leaf), jnp.result_type(leaf)) for leaf in leaves]
        return jnp.concatenate(
            [jnp.ravel(leaf).astype(point.position.dtype) for leaf in leaves]
        ), labels


def _sample_labels(logits: Array, seed: Array) -> Array:
    size, rows = logits.shape
    cumulative = np.tri(size, dtype=logits.dtype) @ jnp.exp(logits - logits.max(axis=0))
    thresholds = kernel.uniform(~seed, 1 + jnp.arange(rows)) * cumulative[-1]
    return (cumulative[:-1] < thresholds).sum(axis=0).astype(np.min_scalar_type(-size))


def _compile_once(lowered: Any, device: Any) -> Future:
    """The same code, whatever the data's values, gets the executable that it had before."""
    text = lowered.as_text()
    key = hashlib.sha256(f"{device}{text}".encode()).digest()
    if key not in _executables or "callback" in text:  # a callback's code is not in the text
        compiler = ThreadPoolExecutor(1)
        options = _CPU_OPTIONS if device.platform == "cpu" else {}
        _executables[key] = compiler.submit(lowered.compile, options)
        compiler.shutdown(wait=False)
    _executables.move_to_end(key)
    if len(_executables) > KEPT_EXECUTABLES:
        _executables.popitem(last=False)
    return _executables[key]
