"""Dead time and first-order lag, sampled exactly for an input that is held between samples."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from drumloop.arrays import Floats
from drumloop.engine import kernel, law


def pole(time_constant: ArrayLike, step: float) -> Any:
    """What is left of a lag's state after one step."""
    return np.exp(-step / np.maximum(time_constant, 1e-3 * step))


def sample_lag(delay: ArrayLike, time_constant: ArrayLike, step: float) -> Any:
    """The delay in samples at which linear interpolation gives a lag's exact response.

    With a fractional delay the lag sees the older of two held inputs first and the newer one last, so the
    newer one counts for a little more than its share of the step.
    """
    steps = np.multiply(delay, 1 / step)
    following = np.floor(steps + (1 + 1e-9))
    rate = -step / np.maximum(time_constant, 1e-3 * step)
    return np.abs(following - np.expm1(rate * (following - steps)) * (1 / np.expm1(rate)))


def lag_delay(lag: float, time_constant: float, step: float) -> float:
    """The inverse of `sample_lag`."""
    whole, rate = math.floor(lag), -step / max(time_constant, 1e-3 * step)
    remaining = max((whole + 1 - lag) * math.expm1(rate), -1 + 1e-16)
    return step * (whole + 1 - math.log1p(remaining) / rate) if lag > whole else step * whole


def ring_size(length: float) -> int:
    """A power of two that holds `length` samples and their neighbours, so that a mask wraps the index."""
    return 1 << (math.ceil(length) + 2).bit_length()


@law
def clamp(value: float, low: float, high: float) -> float:
    """Two machine instructions, where `min` and `max` spend six on ranking NaN."""
    value = low if value < low else value
    return high if value > high else value


@law
def lagged(state: float, drive: float, keep: float) -> float:
    """A lag's next state, where `keep` is its pole."""
    return drive + keep * (state - drive)


@law
def mean_delay(keep: float) -> float:
    """The steps by which a sampled lag with this pole holds its input back."""
    return keep / (1 - keep)


@law
def ring_slot(ring: Floats, index: int) -> np.uint64:
    return np.uint64(index & (ring.shape[-1] - 1))


@law
def delayed(ring: Floats, now: int, lag: float) -> float:
    """The value `lag` samples before sample `now` of a ring buffer."""
    whole = int(lag)
    newer: float = ring[ring_slot(ring, now - whole)]
    older: float = ring[ring_slot(ring, now - whole - 1)]
    return newer + (lag - whole) * (older - newer)


@kernel
def add_response(before: float, drive: Floats, poles: Floats, lags: Floats, total: Floats) -> None:
    """Add to `total` the response of a delay and a lag, from rest at `before`.

    `drive[k]` is held from sample k to k + 1. `poles` and `lags` hold one value, or one per sample.
    """
    state = before
    for k in range(len(total)):
        total[k] += state
        lag, keep = lags[min(k, len(lags) - 1)], poles[min(k, len(poles) - 1)]
        whole = int(lag)
        newer = drive[np.uint64(k - whole)] if k >= whole else before
        older = drive[np.uint64(k - whole - 1)] if k > whole else before
        state = keep * state + (1 - keep) * (newer + (lag - whole) * (older - newer))


def sampled(time_constant: Any, delay: Any, step: float) -> tuple[Floats, Floats]:
    """The poles and lags that `add_response` takes."""
    if isinstance(time_constant, np.ndarray) or isinstance(delay, np.ndarray):
        return np.atleast_1d(pole(time_constant, step), sample_lag(delay, time_constant, step))
    return _sampled_once(time_constant, delay, step)


@lru_cache(maxsize=256)
def _sampled_once(time_constant: float, delay: float, step: float) -> tuple[Floats, Floats]:
    return sampled(np.array(time_constant), np.array(delay), step)
