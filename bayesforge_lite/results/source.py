"""What the result of a hand-written model keeps of its data and its code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class ModelCode:
    """The user's function, and its pointwise log likelihood at a stack of positions."""

    function: Callable[..., Any]
    pointwise: Callable[[np.ndarray], dict[str, np.ndarray]] | None


@dataclass(frozen=True, eq=False)
class Source:
    """The data and code behind a fit.

    Attributes:
        arguments: What the model was called with.
        observations: Each observed site's value.
        counted: For each of those, the entries that no mask left out.
        positions: `(chains, draws, unknowns)`, the draws on the unconstrained scale.
        code: The model itself, which a file cannot hold.
    """

    arguments: dict[str, Any]
    observations: dict[str, np.ndarray]
    counted: dict[str, np.ndarray]
    positions: np.ndarray
    code: ModelCode | None = None

    @property
    def log_likelihood_shape(self) -> tuple[int, int]:
        """The draws and observations in `log_likelihood()`; none if it cannot be computed."""
        if self.code is None or self.code.pointwise is None:
            return 0, 0
        return self.positions[..., 0].size, sum(mask.size for mask in self.counted.values())

    def required_code(self) -> ModelCode:
        if self.code is None:
            raise ValueError(
                "This needs the model's code, which a saved fit does not hold. "
                "Load it with bf.load(path, model=your_model)."
            )
        return self.code

    def log_likelihood(self, every: int) -> dict[str, np.ndarray]:
        """By site, `(chains, draws, ...)`. A site with masked entries is flattened without them."""
        pointwise = self.required_code().pointwise
        if pointwise is None:
            raise ValueError(
                "This model has no pointwise log likelihood: it observes nothing, or has discrete "
                "unknowns. Write a mixture with m.dist.mixture_same_family to get one."
            )
        positions = self.positions[:, ::every]
        found = {}
        for name, values in pointwise(positions.reshape(-1, positions.shape[2])).items():
            kept = values if self.counted[name].all() else values[:, self.counted[name]]
            found[name] = kept.reshape(*positions.shape[:2], *kept.shape[1:])
        return found
