"""How long a loop's error remembers itself, and whether it swings with a steady period."""

from collections.abc import Iterator

import numpy as np
from scipy.signal import correlate

from drumloop.analysis.regression import block_means
from drumloop.arrays import Floats, runs

LAGS = 400  # at each time scale
FEWEST_CYCLES = 5
SHORTEST_PERIOD = 4  # samples
LEAST_SHARE = 0.25  # of the error's variance, that swings
CHANCE = 1.2  # a correlation of this over the root of the cycles may be chance
LEAST_DECAY_RATIO = 0.4


def autocovariance(values: Floats, lags: int) -> Floats:
    """From lag 0, of each run of known values about its own mean. Lags that no run spans are cut off."""
    sums, counts = np.zeros(lags), np.zeros(lags)
    for run in runs(np.isfinite(values)):
        centred = values[run] - values[run].mean()
        reach = min(lags, len(centred))
        sums[:reach] += correlate(centred, centred)[len(centred) - 1 :][:reach]
        counts[:reach] += len(centred) - np.arange(reach)
    spanned = counts > 0.2 * counts.max(initial=0)
    return np.asarray(sums[spanned] / counts[spanned])


def memory(error: Floats) -> int:
    """The samples over which the error's correlation falls to 1/e. White noise on it does not count."""
    covariance = autocovariance(error, len(error))
    if len(covariance) < 3 or covariance[1] < 0.1 * covariance[0]:
        return 1
    return int(np.argmax(np.append(covariance, -np.inf) < covariance[1] / np.e))


def find_oscillation(error: Floats, dt: float) -> float | None:
    """The period in seconds of a swing that lasts, or None. Rows with NaN are left out.

    The error's autocovariance swings as the error does, but without the noise. Its first two troughs and peaks must
    be evenly spaced, and the second swing must keep much of the first.
    """
    first_lags = autocovariance(error, 2)
    size = 1
    while len(first_lags) == 2 and len(error) // size >= FEWEST_CYCLES * SHORTEST_PERIOD:
        means = block_means(error, size)
        covariance = autocovariance(means, LAGS)
        for period, strength in _swings(covariance):
            cycles = np.isfinite(means).sum() / period
            by_chance = CHANCE * covariance[0] / np.sqrt(cycles)
            # The mean of the first two lags counts white noise by half.
            if cycles >= FEWEST_CYCLES and strength > max(LEAST_SHARE * first_lags.mean(), by_chance):
                return period * size * dt
        size *= 4
    return None


def _swings(covariance: Floats) -> Iterator[tuple[float, float]]:
    """Each period at which the autocovariance swings evenly, shortest first, with the variance that swings."""
    halves, signs = np.array([0.5, 1, 1.5, 2]), (-1, 1, -1, 1)
    for period in np.geomspace(SHORTEST_PERIOD, LAGS / 2.3, 30):
        edges = np.ceil(period * np.append(0.25, halves + 0.25)).astype(int)
        if edges[-1] > len(covariance):
            return
        windows = zip(edges[:-1], edges[1:], signs, strict=True)
        at = np.array([start + np.argmax(sign * covariance[start:stop]) for start, stop, sign in windows])
        trough, peak, next_trough, next_peak = covariance[at]
        even = np.abs(at - period * halves).max() <= 0.2 * period + 0.5
        if even and next_peak - next_trough > LEAST_DECAY_RATIO * (peak - trough):
            yield float(at[1] + at[3]) / 3, float(peak - (trough + next_trough) / 2) / 2
