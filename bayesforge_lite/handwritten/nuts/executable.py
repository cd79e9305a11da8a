"""A fit's compiled sampler: a chunk of draws, with all that each one records."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesforge_lite.handwritten import cache
from bayesforge_lite.handwritten.density import Outputs, Target
from bayesforge_lite.handwritten.mixtures import step as mixture_step
from bayesforge_lite.handwritten.mixtures.slots import ComponentSlots
from bayesforge_lite.handwritten.mixtures.step import Moving
from bayesforge_lite.handwritten.nuts import kernel, splitmix
from bayesforge_lite.handwritten.nuts.adaptation import StepSize, adapt_step_size
from bayesforge_lite.handwritten.nuts.kernel import Point
from bayesforge_lite.handwritten.options import NutsOptions
from bayesforge_lite.handwritten.program import Inputs, Program, compile_for
from bayesforge_lite.handwritten.tuning import ENERGY_TOLERANCE

CHUNK_NUMBERS = 2**17
MAX_CHUNK = 128

Records = dict[str, Any]  # a tree of arrays, each with one row a draw


class Settings(NamedTuple):
    """What stays the same through a chunk."""

    count: Any
    inverse_mass: Any
    max_depth: Any
    adapts: Any
    pinned: Any
    moving: Any


class Noise(NamedTuple):
    """For each draw: its momentum, the factor on its step size, and two keys of `jax.random`.

    `moves` are the numbers of a mixture's moves, if it has any.
    """

    momenta: Any
    jitters: Any
    keys: Any
    moves: Any


class _Compiled(NamedTuple):
    """What fits of the same program share: code, and how to read the buffers that it fills."""

    chunk: Future
    slope: Any
    record_tree: Any
    record_types: list[tuple[str, tuple[int, ...]]]


class Executable:
    """A target's sampler. It compiles in the background; the first call waits for it."""

    def __init__(
        self, target: Target, options: NutsOptions, slots: ComponentSlots | None = None
    ) -> None:
        self.target, self._options, self.slots = target, options, slots
        program, size = target.program, target.layout.size
        numbers = sum(math.prod(each.shape) for each in jax.tree.leaves(target.shapes.values))
        row = 3 * size + numbers + target.layout.mixture_rows // 8
        self.capacity = int(np.clip(CHUNK_NUMBERS // row, 1, MAX_CHUNK))
        # Elsewhere a divided step would hide the divergence that warns of a funnel.
        self._tolerance = ENERGY_TOLERANCE if target.layout.mixture else None
        self._has_slope = not target.layout.mixture and options.init_strategy is None
        self._mass_shape = options.initial_scale(target.layout).shape
        # Traced for each fit, since a custom rule for a derivative may close over data.
        inputs = program.inputs()
        self._gradient = Program(
            self._value_and_gradient,
            inputs,
            target.unpinned,
            self._floats(size),
            passes_numbers=False,
        )
        self._inputs = inputs, self._gradient.inputs()
        purpose = (
            "sampler",
            (self.capacity, self._tolerance, self._has_slope, self._mass_shape, slots),
            (options.target_accept_prob, max(options.depths)),
        )
        self._compiled = cache.reused([program, self._gradient], purpose, self._compile)

    def __call__(
        self, point: Point, step_size: StepSize, settings: Settings, noise: Noise
    ) -> tuple[Point, StepSize, Records]:
        """The last state and the records of `settings.count` draws, as NumPy arrays."""
        with self.target.program.computing():
            found = self._compiled.chunk.result()(self._inputs, point, step_size, settings, noise)
        last, buffers = np.asarray(found[0]), jax.device_get(found[1])
        leaves, starts = [], dict.fromkeys(buffers, 0)
        for buffer, shape in self._compiled.record_types:
            start, starts[buffer] = starts[buffer], starts[buffer] + math.prod(shape)
            part = buffers[buffer][: settings.count, start : starts[buffer]]
            leaves.append(part.reshape(settings.count, *shape))
        records = jax.tree.unflatten(self._compiled.record_tree, leaves)
        return Point(*(each[-1] for each in records["point"])), StepSize(*last), records

    def slope(self, position: np.ndarray) -> Point | None:
        """The density and its gradient in 64 bits, if they were compiled by themselves."""
        if not self._has_slope:
            return None
        with self.target.program.computing():
            found = np.array(
                self._compiled.slope(self._inputs, position.astype(self.target.dtype)), float
            )
        return Point(position, found[0], found[1:])

    def blank_noise(self) -> Noise:
        momenta = np.zeros((self.capacity, self.target.layout.size), self.target.dtype)
        moves = self.slots and self._floats(self.capacity, mixture_step.noise_size(self.slots))
        return Noise(
            momenta, momenta[:, 0].copy(), np.zeros((self.capacity, 2, 2), np.uint32), moves
        )

    @property
    def not_moving(self) -> Moving | None:
        return Moving.off(self.slots, self.target.dtype) if self.slots else None

    def _floats(self, *shape: int) -> Any:
        return np.zeros(shape, self.target.dtype)

    def _compile(self) -> _Compiled:
        floats, whole = self._floats, np.int32(0)
        size, device = self.target.layout.size, self.target.program.device
        lowered = jax.jit(self._run_chunk).lower(
            self._inputs,
            Point(floats(size), floats(), floats(size)),
            StepSize(*[floats()] * len(StepSize._fields)),
            Settings(
                whole,
                floats(*self._mass_shape),
                whole,
                np.bool_(False),
                self.target.unpinned,
                self.not_moving,
            ),
            self.blank_noise(),
        )
        compiler = ThreadPoolExecutor(1)
        chunk = compiler.submit(compile_for, lowered, device)
        compiler.shutdown(wait=False)
        slope = None
        if self._has_slope:
            slope = compile_for(jax.jit(self._slope).lower(self._inputs, floats(size)), device)
        return _Compiled(chunk, slope, self._record_tree, self._record_types)

    def _value_and_gradient(self, inputs: Inputs, pinned: Array, position: Array) -> tuple:
        own = self.target.program.bound(inputs, pinned, pick=lambda outputs: outputs.log_density)

        def log_density(at: Array) -> Array:
            return jnp.asarray(own(at), at.dtype)

        if self._options.forward_mode_differentiation:
            return log_density(position), jax.jacfwd(log_density)(position)
        return jax.value_and_grad(log_density)(position)

    def _slope(self, inputs: tuple[Inputs, Inputs], position: Array) -> Array:
        return jnp.append(
            *self._gradient.bound(inputs[1], inputs[0], self.target.unpinned)(position)
        )

    def _run_chunk(
        self,
        inputs: tuple[Inputs, Inputs],
        point: Point,
        step_size: StepSize,
        settings: Settings,
        noise: Noise,
    ) -> tuple[Array, dict[str, Array]]:
        slope = self._gradient.bound(inputs[1], inputs[0], settings.pinned)
        recorded = self.target.program.bound(inputs[0], settings.pinned, pick=_recorded)

        def draw(point: Point, step_size: StepSize, order: Any, noise: Noise) -> tuple:
            keys = splitmix.keys_from(noise.keys)
            step = jnp.exp(jnp.where(settings.adapts, step_size.log_step, step_size.log_average))
            depth = settings.max_depth
            if self.slots:
                depth = mixture_step.deepest_tree(settings.moving, step, depth)
            transition = partial(
                kernel.transition,
                key=keys[0],
                step_size=step * noise.jitters,
                depths=(depth, max(self._options.depths)),
                tolerance=self._tolerance,
            )
            start = slope, point, noise.momenta, settings.inverse_mass
            moved: Records = {}
            if self.slots:
                moving = settings.moving._replace(order=order)
                point, outcome, moved = mixture_step.step(
                    transition, *start, slots=self.slots, moving=moving, numbers=noise.moves
                )
            else:
                point, outcome = transition(*start)
            shortfall = self._options.target_accept_prob - outcome.accept_prob
            step_size = jax.tree.map(
                lambda new, old: jnp.where(settings.adapts, new, old),
                adapt_step_size(step_size, shortfall),
                step_size,
            )
            stats = outcome._asdict() | {"step_size": step}
            records = _record(recorded(point.position), point, stats, keys[1]) | moved
            return point, step_size, moved.get("order"), self._packed(records)

        # Tracing `draw` once tells the buffers' shapes and gives the loop its body.
        once = jax.jit(draw)
        first = point, step_size, settings.moving and settings.moving.order
        rows = jax.eval_shape(once, *first, jax.tree.map(lambda each: each[0], noise))[-1]

        def body(number: Array, state: tuple) -> tuple:
            *moved, rows = once(*state[:-1], jax.tree.map(lambda each: each[number], noise))
            return *moved, {
                name: lax.dynamic_update_index_in_dim(buffer, rows[name], number, 0)
                for name, buffer in state[-1].items()
            }

        buffers = jax.tree.map(lambda row: jnp.zeros((self.capacity, *row.shape), row.dtype), rows)
        _, step_size, _, buffers = lax.fori_loop(0, settings.count, body, (*first, buffers))
        return jnp.stack(step_size), buffers

    def _packed(self, records: Records) -> dict[str, Array]:
        """One vector for each type, since each buffer costs compilation and copies."""
        leaves, self._record_tree = jax.tree.flatten(records)
        self._record_types = [(each.dtype.name, each.shape) for each in leaves]
        return {
            name: jnp.concatenate([each.ravel() for each in leaves if each.dtype.name == name])
            for name in {each.dtype.name for each in leaves}
        }


def _recorded(outputs: Outputs) -> Records:
    names = ("values", "log_likelihood", "mixture")
    return {name: getattr(outputs, name) for name in names}


def _record(recorded: Records, point: Point, stats: dict[str, Any], key: Array) -> Records:
    records: Records = recorded | {"point": point, "stats": stats}
    if mixture := records.pop("mixture"):
        labels = records["labels"] = _sample_labels(mixture.logits, key)
        is_member = (labels == jnp.arange(len(mixture.logits))[:, None]) & mixture.counted
        stats["n_clusters"] = is_member.any(axis=1).sum()
        records["mixture"] = mixture._replace(logits=None, counted=None, means=None)
    return records


def _sample_labels(logits: Array, key: Array) -> Array:
    size, rows = logits.shape
    shares = jnp.exp(logits - logits.max(axis=0))
    cumulative = jnp.matmul(np.tri(size, dtype=logits.dtype), shares, precision="highest")
    thresholds = jax.random.uniform(key, (rows,), logits.dtype) * cumulative[-1]
    return (cumulative[:-1] <= thresholds).sum(axis=0).astype(np.min_scalar_type(-size))
