"""Filters that use no future sample, so that a model meets the same signal in training as live."""

import numpy as np
import polars as pl

from drumloop.arrays import Flags, Floats

WAVELET_WINDOW = 64  # the shortest power of two that holds three levels of db4


def noise_level(values: Floats) -> float:
    """The standard deviation of white noise on a signal, little moved by its steps, ramps and spikes."""
    bends = np.abs(np.diff(values, 2))
    bends = bends[np.isfinite(bends)]
    # The 80% point of a normal's size is 1.2816 sigma; unlike the median it survives coarse rounding.
    return float(np.quantile(bends, 0.8) / (1.2816 * np.sqrt(6))) if bends.size else 0.0


def despike(values: Floats, jump: float = 2.0, persist: int = 3) -> Floats:
    """NaN in place of each value more than `jump` from the last accepted one.

    A new level is accepted on its `persist`-th sample in a row, and so is a ramp that is too steep.
    """
    known = np.flatnonzero(np.isfinite(values))
    readings, kept = values[known], np.array(values, dtype=np.float64)
    settled = 0
    for first in (np.flatnonzero(np.abs(np.diff(readings)) > jump) + 1).tolist():
        if first <= settled:
            continue
        level, streak = readings[first - 1], 0  # the streak counts up above the level, and down below it
        for settled in range(first, len(readings)):
            away = readings[settled] - level
            streak = max(streak, 0) + 1 if away > 0 else min(streak, 0) - 1
            if abs(away) <= jump or abs(streak) >= persist:
                break
            kept[known[settled]] = np.nan
    return kept


def bursts(values: Floats, jump: float, longest: int) -> Flags:
    """The readings between a `jump` and one that undoes it, within `longest` of them."""
    known, flags = np.flatnonzero(np.isfinite(values)), np.zeros(len(values), dtype=bool)
    changes = np.diff(values[known])
    jumps, ended = np.flatnonzero(np.abs(changes) > jump), -1
    for index, first in enumerate(jumps.tolist()):
        if first <= ended:
            continue
        later = jumps[index : np.searchsorted(jumps, first + longest, "right")]
        # Only the jumps are summed, since the true signal may be on the move meanwhile.
        away = np.abs(np.cumsum(changes[later]))
        if (back := np.flatnonzero(away < 0.3 * np.maximum.accumulate(away))).size:
            ended = later[back[0]]
            flags[known[first + 1 : ended + 1]] = True
    return flags


def fill_short_gaps(values: Floats, rows: int) -> Floats:
    """Hold the last value through the first `rows` rows of each gap."""
    index = np.arange(len(values))
    last = np.maximum.accumulate(np.where(np.isnan(values), 0, index))
    return np.where(index - last <= rows, values[last], np.nan)


def low_pass(values: Floats, dt: float, cutoff: float = 0.1) -> Floats:
    """A first-order filter with its corner at `cutoff` Hz, which starts afresh after each gap."""
    signal = pl.col("signal")
    lagged = signal.ewm_mean(alpha=1 - np.exp(-2 * np.pi * cutoff * dt), adjust=False)
    frame = pl.Series("signal", values, dtype=pl.Float64, nan_to_null=True).to_frame()
    return frame.select(lagged.over(signal.is_null().rle_id())).to_series().to_numpy(writable=True)


def wavelet_denoise(values: Floats, wavelet: str = "db4", levels: int = 3, strength: float = 0.5) -> Floats:
    """Each value from the window that ends on it, soft-thresholded at `strength` x the universal threshold.

    A value without a whole window of known ones behind it stays as it is.
    """
    import pywt

    size = max(WAVELET_WINDOW, 2**levels * pywt.Wavelet(wavelet).dec_len)
    denoised = np.array(values, dtype=np.float64)
    for start in range(0, len(values) - size + 1, 2**14):
        windows = np.lib.stride_tricks.sliding_window_view(values[start : start + 2**14 + size - 1], size)
        trend, *details = pywt.wavedec(np.array(windows), wavelet, level=levels)
        noise = np.median(np.abs(details[-1]), axis=1, keepdims=True) / 0.6745
        threshold = strength * noise * np.sqrt(2 * np.log(size))
        shrunk = [np.sign(detail) * np.maximum(np.abs(detail) - threshold, 0) for detail in details]
        ends = pywt.waverec([trend, *shrunk], wavelet)[:, size - 1]
        np.copyto(denoised[start + size - 1 :][: len(ends)], ends, where=np.isfinite(ends))
    return denoised
