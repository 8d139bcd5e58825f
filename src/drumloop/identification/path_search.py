"""A first guess at one path: every whole delay against a ladder of time constants."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from drumloop.arrays import Floats
from drumloop.identification.rows import Rows, whiten


def search_path(
    rows: Rows, index: int, target: Floats, taps: Floats, longest: int, sign: int = 0
) -> tuple[float, float, float]:
    """The gain, time constant and lag (both in periods) of the one path that best explains `target`.

    A `sign` other than 0 is the one that the gain must have.
    """
    count, size = len(rows), next_fast_len(len(rows) + longest, real=True)
    weight = rows.weight**2
    wanted = whiten(target, taps)
    wanted = weight * (wanted - np.average(wanted, weights=weight))
    spectra = rfft(np.array([wanted, weight]), size)
    source = rows.inputs[index] - rows.inputs[index, 0]
    time_constants = np.geomspace(0.4, min(4 * longest, count), 12)
    shapes = np.array([whiten(rows.lagged(source, np.exp(-1 / one)), taps) for one in time_constants])

    def correlate(spectrum: Floats, with_spectra: Floats) -> Floats:
        return np.asarray(irfft(spectrum * with_spectra.conj(), size)[:, : longest + 1])

    shape_spectra = rfft(shapes, size)
    match, totals = correlate(spectra[0], shape_spectra), correlate(spectra[1], shape_spectra)
    energy = correlate(spectra[1], rfft(shapes**2, size)) - totals**2 / weight.sum()
    energy = np.maximum(energy, 1e-6 * energy.max() + 1e-300)
    if index == 0:
        match[:, : rows.least_lag] = 0.0
    match[match * sign < 0] = 0.0
    best = np.unravel_index(np.argmax(match**2 / energy), match.shape)
    return float(match[best] / energy[best]), float(time_constants[best[0]]), float(best[1])
