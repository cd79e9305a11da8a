"""A column that wraps round is cut open where it has the fewest rows."""

import numpy as np

_PLACES, _CONCENTRATION = 96, 20.0  # of the von Mises kernel that smooths the rows


def cut_open(numbers: np.ndarray, length: float) -> tuple[float, float, float]:
    """The `period` of a `Reading`: its length, where it is cut, and its least value."""
    seen = numbers[np.isfinite(numbers)]
    least = min(seen.min(initial=0), 0) if seen.max(initial=0) < length else seen.min()
    places = (np.arange(_PLACES) + 0.5) / _PLACES
    counts = np.histogram((seen - least) / length % 1, _PLACES, (0, 1))[0]
    heights = np.exp(_CONCENTRATION * np.cos(2 * np.pi * (places[:, None] - places))) @ counts
    share = places[heights.argmin()]
    start = least + length * (share - round(share))  # so that most values stay as they are
    return float(length), float(start), float(least)
