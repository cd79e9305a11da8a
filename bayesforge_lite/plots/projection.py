"""A plane in which to draw rows that have more than two columns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Plane:
    """Two labelled directions."""

    origin: np.ndarray
    directions: np.ndarray
    names: list[str]

    def project(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.origin) @ self.directions


def separating_plane(rows: np.ndarray, labels: np.ndarray, names: list[str]) -> Plane:
    """The plane of the standardised columns in which the clusters' centres spread most.

    With fewer than three clusters, the directions left over are principal components.
    """
    if rows.shape[1] == 2:
        return Plane(np.zeros(2), np.eye(2), names)
    origin, scale = rows.mean(axis=0), rows.std(axis=0)
    scale[scale == 0] = 1
    standard = (rows - origin) / scale
    centres = np.zeros_like(standard)
    for cluster in np.unique(labels):
        centres[labels == cluster] = standard[labels == cluster].mean(axis=0)
    # The small second term decides only where the centres leave a direction open.
    directions = np.linalg.eigh(centres.T @ centres + 1e-3 * standard.T @ standard)[1][:, :-3:-1]
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])
    shares = (standard @ directions).var(axis=0) / (standard.var(axis=0).sum() or 1)
    titles = [
        f"Projection {axis + 1} ({shares[axis]:.0%} of variance)\n{_recipe(direction, names)}"
        for axis, direction in enumerate(directions.T)
    ]
    return Plane(origin, directions / scale[:, None], titles)


def _recipe(direction: np.ndarray, names: list[str]) -> str:
    """The two heaviest columns of a direction."""
    first, second = np.argsort(-np.abs(direction))[:2]
    sign = "+" if direction[second] >= 0 else "-"
    return (
        f"{direction[first]:.2f} {names[first]} {sign} {abs(direction[second]):.2f} "
        f"{names[second]} + …"
    )
